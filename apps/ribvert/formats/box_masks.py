"""A box as voxels, for formats that know only masks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.formats.rois import Roi
from ribvert.imaging.geometry import Grid, Points

Indices = NDArray[np.signedinteger[Any]]
Voxels = tuple[Indices, Indices, Indices]
ROUNDING_MM = 1e-6


def box_voxels(box: Roi, grid: Grid) -> Voxels:
    """Those whose centres lie in the box. A box that holds no centre is taken to be at least a voxel thick."""
    inside = _within(box, box.size / 2, grid)
    if len(inside[0]):
        return inside
    return _within(box, np.maximum(box.size, np.abs(box.axes.T @ grid.axes).sum(axis=1)) / 2, grid)


def _within(box: Roi, half_mm: Points, grid: Grid) -> Voxels:
    half_mm = half_mm + ROUNDING_MM
    centre, reach = grid.to_index(box.center), np.abs(grid.lps_to_index[:3, :3] @ box.axes) @ half_mm
    start, stop = (np.clip(end, 0, grid.shape).astype(int) for end in (centre - reach, centre + reach + 1))
    offsets = np.ix_(*(np.arange(first, last) - at for first, last, at in zip(start, stop, centre, strict=True)))
    inside = np.ones(stop - start, bool)
    for steps_mm, limit_mm in zip(box.axes.T @ grid.axes, half_mm, strict=True):
        inside &= np.abs(sum(offset * step for offset, step in zip(offsets, steps_mm, strict=True))) <= limit_mm
    i, j, k = (np.argwhere(inside) + start).T
    return i, j, k
