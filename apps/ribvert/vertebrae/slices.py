"""The sagittal slices of a volume, which of them are tried, and the paper's rule for choosing one."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points, X, Y
from ribvert.imaging.polyline import unit
from ribvert.imaging.resample import coverage, resample
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.vertebrae.column import SURE
from ribvert.vertebrae.model import Sighting
from ribvert.vertebrae.scaling import to_unit
from ribvert.vertebrae.sections import BORDER_PX, SAGITTAL, STRIDE_PX, padded_shape

STEP_MM = 4.0
OWN_SLICES_FROM_MM = 2.5
REACH_MM = 120.0  # either side of the middle of the skeleton
BONE_HU = 200
BATCH = 2


def sagittal_stack(scan: Scan, pixel_mm: float, is_ct: bool) -> Grid:
    """Indexed [slice, row, column], with the patient upright and facing left. Thick sagittal slices are kept."""
    grid = scan.grid
    across = int(np.abs(grid.directions[X]).argmax())
    own = grid.spacing_mm[across] >= OWN_SLICES_FROM_MM
    normal = unit(grid.lps_to_index[across, :3] * np.sign(grid.axes[X, across])) if own else np.eye(3)[X]
    step = abs(grid.axes[:, across] @ normal) if own else STEP_MM
    back = unit(SAGITTAL[0] - normal * normal[Y])
    axes = np.column_stack([normal * step, np.cross(back, normal) * pixel_mm, back * pixel_mm])
    middle, corners = grid.corners().mean(axis=0), grid.corners() @ np.linalg.inv(axes).T
    if is_ct and not own:
        stack = _on_lattice(axes, corners)
    else:
        extent = np.ptp(corners, axis=0)
        shape = np.array([grid.shape[across] if own else max(round(extent[0]), 1), *padded_shape(extent[1:])])
        stack = Grid.from_axes(shape, axes, middle - axes @ (shape - 1) / 2)
    spine = stack.to_index(_skeleton_middle(scan) if is_ct else middle)[0]
    first, last = np.clip(np.round(spine + np.array([-1, 1]) * REACH_MM / step), 0, stack.shape[0] - 1).astype(int)
    return stack.cropped((slice(first, last + 1), slice(0, stack.shape[1]), slice(0, stack.shape[2])))


def _on_lattice(axes: Points, corners: Points) -> Grid:
    """The network's cells lie at fixed places in the patient, so that a crop or padding moves no landmark."""
    cell, border = np.array([1, STRIDE_PX, STRIDE_PX]), np.array([-0.5, BORDER_PX, BORDER_PX])
    low, high = np.floor((corners.min(axis=0) - border) / cell), np.ceil((corners.max(axis=0) + border) / cell)
    return Grid.from_axes(np.maximum(high - low, 1) * cell, axes, axes @ (low * cell + 0.5))


def _skeleton_middle(scan: Scan) -> Points:
    steps = np.maximum(6 // scan.grid.spacing_mm, 1).astype(int)
    bone = np.argwhere(scan.voxels[:: steps[0], :: steps[1], :: steps[2]] > BONE_HU) * steps
    return np.asarray(np.median(scan.grid.to_mm(bone) if len(bone) else scan.grid.corners(), axis=0))


def read_stack(scan: Scan, limits: tuple[float, float], stack: Grid) -> Tensor:
    box = box_around(scan.grid, stack.corners(), 1)
    values = resample(scan.voxels[box], scan.grid.cropped(box), stack, limits=limits)
    return to_unit(values, limits).masked_fill_(~coverage(scan.grid, stack), torch.nan)


def sweep(pictures: Tensor, look: Callable[[Tensor], list[list[Sighting]]]) -> list[list[Sighting]]:
    """Look from the middle outwards, and on each side until the spine has been passed. Other slices stay empty."""
    found: list[list[Sighting]] = [[] for _ in pictures]
    middle = len(pictures) // 2
    sides = [list(range(middle, len(pictures))), list(range(middle - 1, -1, -1))]
    latest = [0, 0]
    while any(sides):
        for side, waiting in enumerate(sides):
            if waiting:
                batch, waiting[:] = waiting[:BATCH], waiting[BATCH:]
                for index, own in zip(batch, look(pictures[batch]), strict=True):
                    found[index] = own
                latest[side] = max(len(sure(found[index])) for index in batch)
        if max(len(sure(own)) for own in found) >= 3:
            sides = [waiting if count else [] for waiting, count in zip(sides, latest, strict=True)]
    return found


def sure(sightings: Sequence[Sighting]) -> list[Sighting]:
    return [one for one in sightings if one.score > SURE]


def choose_slice(boxes: Sequence[Sequence[Points]], middle: float) -> int:
    """The most vertebrae; of those, the largest summed box area; of those, the nearest to the series' `middle`."""

    def merit(index: int) -> tuple[int, float, float]:
        area = sum(float(np.prod(box[2:] - box[:2])) for box in boxes[index])
        return len(boxes[index]), area, -abs(index - middle)

    return max(range(len(boxes)), key=merit)
