"""Landmarks as dots in a label image, which ITK-SNAP can show and edit."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.atomic import store
from ribvert.errors import InputError
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.formats.scene import Bodies, whole_bodies
from ribvert.formats.segments import read_label_map
from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.landmarks import NAMES, depth
from ribvert.vertebrae.levels import LEVELS

IMAGE, DOTS, DESCRIPTIONS, EXACT = "image.nii.gz", "landmarks.nii.gz", "labels.txt", "exported.mrk.json"
BODIES = (*LEVELS, *(f"body{count}" for count in range(1, 41)))
VALUES = {key: value for value, key in enumerate(((body, name) for body in BODIES for name in NAMES), start=1)}
COLOURS = ("255 64 64", "255 200 0", "64 220 64", "0 200 255", "120 120 255", "255 96 255")  # in the order of NAMES
DOT_RADIUS = 0.035  # of the body's depth


def export_landmarks(scan: Scan, bodies: Mapping[str, Points], folder: Path) -> None:
    """The scan, its dots, a name and colour for each value, and the landmarks finer than a voxel."""
    folder.mkdir(parents=True, exist_ok=True)
    write_label_map(scan.voxels, scan.grid, folder / IMAGE)
    write_label_map(_painted(bodies, scan.grid), scan.grid, folder / DOTS)
    write_bodies(bodies, folder / EXACT)
    rows = (f'{value} {COLOURS[NAMES.index(name)]} 1 1 1 "{body} {name}"\n' for (body, name), value in VALUES.items())
    store(folder / DESCRIPTIONS, "".join(['0 0 0 0 0 0 0 "Clear Label"\n', *rows]).encode())


def read_landmarks(path: Path, grid: Grid, exported: Mapping[str, Points]) -> Bodies:
    """Each is the centre of its dot. A dot that is still as it was `exported` gives back its exact place."""
    dots, before, keys = _dots(read_label_map(path, grid)), _dots(_painted(exported, grid)), list(VALUES)
    points = {}
    for value, voxels in dots.items():
        if value > len(keys):
            raise InputError(f"The label image holds the value {value}, which {DESCRIPTIONS} does not list.")
        body, name = keys[value - 1]
        # In thick or oblique slices a brush leaves gaps of a voxel, so only a wider gap parts two dots.
        if np.diff(np.sort(voxels, axis=0), axis=0).max(initial=0) > 2:
            raise InputError(f"{body} has its {name} landmark in more than one place: erase the wrong dot.")
        same = np.array_equal(voxels, before.get(value, ()))
        points[body, name] = exported[body][NAMES.index(name)] if same else grid.to_mm(voxels.mean(axis=0))
    return whole_bodies(points)


def _dots(labels: NDArray[np.generic]) -> dict[int, NDArray[np.int_]]:
    found = ndimage.value_indices(labels, ignore_value=0)
    return {int(value): np.column_stack(at) for value, at in found.items()}


def _painted(bodies: Mapping[str, Points], grid: Grid) -> NDArray[np.uint16]:
    """Round dots about each landmark's nearest voxel. Those voxels come last, so that no dot hides another."""
    labels, last, middles = np.zeros(grid.shape, np.uint16, order="F"), np.subtract(grid.shape, 1), {}
    for body, points in bodies.items():
        if body not in BODIES:
            raise InputError(f"ITK-SNAP label images have values for {BODIES[-1]} at most, and none for {body}.")
        reach = (DOT_RADIUS * depth(points) // grid.spacing_mm).astype(int)
        offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        offsets = offsets[np.linalg.norm(offsets * grid.spacing_mm, axis=1) <= DOT_RADIUS * depth(points)]
        for name, point in zip(NAMES, points, strict=True):
            middle = np.floor(grid.to_index(point) + 0.5).astype(int).clip(0, last)
            labels[tuple((middle + offsets).clip(0, last).T)] = middles[tuple(middle)] = VALUES[body, name]
    for voxel, value in middles.items():
        labels[voxel] = value
    return labels
