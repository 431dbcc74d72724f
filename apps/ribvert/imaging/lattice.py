"""Volumes that have the same voxels in the patient, and store them in another order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, as_box
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.scan import Scan

SAME_PLACE_MM = 0.1


def onto(voxels: NDArray[Any], grid: Grid, target: Grid, part: bool = False) -> NDArray[Any] | None:
    """The voxels as `target` indexes them, or None if they are not its own. A `part` of it is padded with zeros.

    Slicer reverses an axis when it loads a left-handed grid.
    """
    order = np.abs(grid.index_to_index(target)[:3, :3]).argmax(axis=1).tolist()
    if len(set(order)) < 3:
        return None
    turned = reordered(Scan(voxels=voxels, grid=grid), tuple(order))
    turned = flipped(turned, tuple(np.flatnonzero(turned.grid.index_to_index(target).diagonal() < 0).tolist()))
    start, shape = np.rint(target.to_index(turned.grid.to_mm((0, 0, 0)))).astype(int), turned.grid.shape
    before, after = start, target.shape - start - shape
    # A picture's thickness is made up, and differs between programs.
    ends = np.indices((2, 2, 2)).reshape(3, -1).T * np.subtract(shape, 1)
    gap_mm = np.abs(turned.grid.to_mm(ends) - target.cropped(as_box(start, start + shape)).to_mm(ends)).max()
    spare = np.column_stack([before, after])
    if gap_mm > SAME_PLACE_MM or spare.min() < 0 or (spare.any() and not part):
        return None
    return np.pad(turned.voxels, spare) if spare.any() else turned.voxels


def same_scan(first: Scan, second: Scan) -> bool:
    voxels = onto(first.voxels, first.grid, second.grid)
    return voxels is not None and np.array_equal(voxels, second.voxels, equal_nan=True)
