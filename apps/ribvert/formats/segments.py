"""Reading segments that a client painted: onto their scan's own grid, and by their names into one task's label."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.formats.blocks import boxes_of
from ribvert.formats.dots import VALUES, bodies_of
from ribvert.formats.scene import Scene, words
from ribvert.formats.voxel_sets import Voxels, as_sets
from ribvert.imaging.geometry import Grid
from ribvert.imaging.lattice import onto
from ribvert.imaging.reader import read_volume
from ribvert.imaging.streams import read_fields
from ribvert.ribs.names import LABELS

Segments = Sequence[tuple[str, Voxels]]
LANDMARKS = {words(f"{body} {name}"): (body, name) for body, name in VALUES}
EXAMPLES = {"ribs": "rib_left_5", "fractures": "fracture_1", "vertebrae": "L1_anterior_superior"}
MAX_VALUE = 65_535
IMAGE_VALUES, IMAGE_SHARE = 100, 0.2  # a label never has more of both
NOT_RIBS = ("background", "foreground_scribbles", "background_scribbles")  # the plugin's own segments


def read_label_map(path: Path, grid: Grid, part: bool = False) -> NDArray[np.unsignedinteger[Any]]:
    """Whole numbers on `grid`. With `part`, the file may cover less than all of it."""
    voxels = onto(*read_volume(path), grid, part)
    if voxels is None:
        raise InputError("The label map is not on the grid of its scan.")
    low, high = voxels.min(), voxels.max()
    if not 0 <= low <= high <= MAX_VALUE or (voxels.dtype.kind == "f" and (voxels % 1).any()):
        raise InputError(f"A label map holds whole numbers from 0 to {MAX_VALUE}, and this has {low} to {high}.")
    return voxels.astype(np.min_scalar_type(int(high)), copy=False)


def read_segments(path: Path, grid: Grid, label_info: Any, task: str) -> Segments:
    """A voxel's value is its segment's position in `label_info`, from 1. With none listed, values are the task's."""
    in_header = _names_in_header(path)
    names = in_header or _names_by_position(label_info) or _own_names(task)
    voxels = read_label_map(path, grid, part=bool(in_header))
    at = np.unravel_index(np.flatnonzero(voxels.ravel("F") > 0), voxels.shape, "F")
    values = voxels[at]
    present = np.unique(values).tolist()
    if len(present) > IMAGE_VALUES and len(values) > IMAGE_SHARE * voxels.size:
        raise InputError(f"The file has {len(present):,} values over much of the scan, so it is an image and no label.")
    if unnamed := set(present) - names.keys():
        raise InputError(f"The label map holds the value {min(unnamed)}, but names only {len(names)} segments.")
    return [(names[value], tuple(axis[values == value] for axis in at)) for value in present]


def task_of(name: str) -> str | None:
    """The task that has a segment of this name."""
    if _plain(name) in LABELS:
        return "ribs"
    if re.fullmatch(r"fracture_\d+", _plain(name)):
        return "fractures"
    return "vertebrae" if _plain(name) in LANDMARKS else None


def painted_task(segments: Segments, expected: str) -> str | None:
    """The one task that they all belong to, or None if nothing is painted."""
    tasks = {name: task_of(name) for name, _ in _painted(segments)}
    known = sorted(set(filter(None, tasks.values())))
    if strangers := [name for name, task in tasks.items() if not task]:
        task = known[0] if known else expected or "ribs"
        kind = {"ribs": "rib", "fractures": "fracture", "vertebrae": "landmark"}[task]
        raise InputError(f"The segment {strangers[0]!r} is no {kind}: name it as {EXAMPLES[task]!r}, or delete it.")
    if len(known) > 1 or (known and expected not in ("", known[0])):
        mixed = " and ".join(sorted({*known, *filter(None, [expected])}))
        raise InputError(f"A label map holds one task, as one hides part of another, and this mixes {mixed}.")
    return known[0] if known else None


def rib_map(segments: Segments, grid: Grid) -> NDArray[np.uint8]:
    ribs = np.zeros(grid.shape, np.uint8, order="F")
    for name, voxels in _painted(segments):
        ribs[voxels] = LABELS[_plain(name)]
    return ribs


def scene_of(segments: Segments, task: str, grid: Grid, known: Sequence[Scene]) -> Scene:
    """`known` is what the segments may have been drawn from."""
    sets = as_sets({(_plain(name), at): voxels for at, (name, voxels) in enumerate(_painted(segments))})
    if task == "fractures":
        return Scene(boxes_of(sets.values(), grid, [one.boxes for one in known if one.boxes]), None)
    dots = defaultdict[tuple[str, str], frozenset[Any]](frozenset)
    for (name, _), voxels in sets.items():
        dots[LANDMARKS[name]] |= voxels
    return Scene(None, bodies_of(dots, grid, [one.bodies for one in known if one.bodies]))


def _painted(segments: Segments) -> Iterable[tuple[str, Voxels]]:
    return ((name, voxels) for name, voxels in segments if len(voxels[0]) and words(name) not in NOT_RIBS)


def _plain(name: str) -> str:
    return re.sub(r"_0(?=\d$)", "_", words(name))


def _own_names(task: str) -> Mapping[int, str]:
    if task == "fractures":
        return {value: f"fracture_{value}" for value in range(1, MAX_VALUE + 1)}
    if task == "vertebrae":
        return {value: f"{body}_{name}" for (body, name), value in VALUES.items()}
    return {value: name for name, value in LABELS.items()}


def _names_by_position(label_info: Any) -> dict[int, str]:
    """The plugin's `idx` also counts the segments that it skips, so it is not the voxels' value."""
    listed = label_info or []
    if not isinstance(listed, list) or not all(isinstance(one, dict) and "name" in one for one in listed):
        raise InputError('label_info must be a list of segments, each with a "name".')
    return {position: str(one["name"]) for position, one in enumerate(listed, start=1)}


def _names_in_header(path: Path) -> dict[int, str]:
    """Slicer's own `.seg.nrrd` names its segments."""
    if path.suffix.lower() != ".nrrd":
        return {}
    with path.open("rb") as file:
        fields = read_fields(file, separator=":=", last="")
    segments = [key.removesuffix("_name") for key in fields if re.fullmatch(r"segment\d+_name", key)]
    if any(fields.get(f"{one}_layer", "0") != "0" for one in segments):
        raise InputError("Some segments overlap, or lie in separate layers: save them as one label map.")
    values = (fields.get(f"{one}_labelvalue", "") for one in segments)
    return {int(value): fields[f"{one}_name"] for one, value in zip(segments, values, strict=True) if value.isdecimal()}
