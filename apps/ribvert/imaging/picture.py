"""Laying one slice out as a picture. Pixels change their index here, and never their place."""

from dataclasses import replace

import numpy as np

from ribvert.imaging.geometry import Grid, Z, as_shape
from ribvert.imaging.scan import Scan

COLUMNS, ROWS = 0, 1
SWAPPED = (1, 0, 2)
NO_SIZE_MM = (
    1,
    *(25.4 / dpi for dpi in (72, 96, 120, 144, 150, 180, 240, 300, 600)),
)  # a default, or a screen's or printer's
UNPLACED = (
    "The picture has a pixel size but no place in the patient, so check that the size is not a printer's dpi "
    "or measured at the detector."
)


def slice_as_picture(scan: Scan) -> Scan:
    """The picture in a volume file or image that has one slice along some axis."""
    thin = scan.grid.shape.index(1)
    picture = reordered(scan, (*(axis for axis in range(3) if axis != thin), thin))
    if scan.grid.index_to_lps[:3, 3].any() or np.count_nonzero(scan.grid.axes) != 3:
        return head_up(picture)
    if np.isclose(picture.grid.spacing_mm[:2, None], NO_SIZE_MM, rtol=1e-4).all(axis=0).any():
        return replace(picture, units="px")
    return head_up(picture).warned(UNPLACED)


def is_placed(picture: Scan) -> bool:
    """Whether its header gives it a plane in the patient. Converters lay a picture that has none at about z = 0."""
    flat = np.abs(picture.grid.corners()[:, Z]).max() < 2 * picture.grid.spacing_mm[2]
    return picture.units == "mm" and UNPLACED not in picture.warnings and not flat


def head_up(picture: Scan) -> Scan:
    """A sagittal or coronal picture with the head on top. An axial one, or one with no orientation, stays as it is."""
    *in_plane, across = np.abs(picture.grid.axes[Z]) / picture.grid.spacing_mm.clip(np.finfo(float).tiny)
    if across >= max(in_plane):
        return picture
    if in_plane[COLUMNS] > in_plane[ROWS]:
        picture = reordered(picture, SWAPPED)
    return flipped(picture, (ROWS,)) if picture.grid.axes[Z, ROWS] > 0 else picture


def reordered(scan: Scan, order: tuple[int, ...]) -> Scan:
    voxels = scan.voxels.transpose(order)
    return replace(scan, voxels=voxels, grid=Grid(as_shape(voxels.shape), scan.grid.index_to_lps[:, [*order, 3]]))


def flipped(scan: Scan, axes: tuple[int, ...]) -> Scan:
    return replace(scan, voxels=np.flip(scan.voxels, axes), grid=flipped_grid(scan.grid, axes))


def flipped_grid(grid: Grid, axes: tuple[int, ...]) -> Grid:
    """The same places, counted from the other end of each of `axes`."""
    reverse = np.isin(range(3), axes)
    first = grid.to_mm(reverse * (np.array(grid.shape) - 1))
    return Grid.from_axes(grid.shape, grid.axes * np.where(reverse, -1, 1), first)


def in_own_units(scan: Scan) -> Scan:
    """The scan on a grid whose lengths can be reported: its own, or one of bare pixels."""
    return replace(scan, grid=Grid(scan.grid.shape, np.eye(4))) if scan.units == "px" else scan


def finite(picture: Scan) -> Scan:
    """The picture with black where it has no value."""
    if picture.voxels.dtype.kind != "f" or (known := np.isfinite(picture.voxels)).all():
        return picture
    return replace(picture, voxels=np.where(known, picture.voxels, picture.voxels[known].min() if known.any() else 0))
