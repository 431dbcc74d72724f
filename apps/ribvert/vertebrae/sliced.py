"""Landmarks from the masks of whole vertebrae in a volume. In the midline the canal parts each body from its arch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.imaging.geometry import Grid, Points, X, Y
from ribvert.vertebrae.closeup import from_pixels, to_pixels
from ribvert.vertebrae.labelled import LEFT, sagittal_frame
from ribvert.vertebrae.outlines import landmarks_from_outlines, outline_of

PIXEL_MM = 0.5
FRONT_PERCENT = 45  # of a vertebra's voxels, which are all in its body


@dataclass(frozen=True, eq=False)
class Section:
    """The middle of one body."""

    outline: Points  # in the pixels of the grid's sagittal frame
    offset_mm: float  # to the left of that


def landmarks_from_vertebrae(labels: NDArray[Any], grid: Grid, values: Sequence[int]) -> Points:
    """(bodies, 6, 3) from two or more values, head to foot."""
    return landmarks_of([one for value in values if (one := section_of(np.argwhere(labels == value), grid))], grid)


def landmarks_of(sections: Sequence[Section], grid: Grid) -> Points:
    flat = from_pixels(landmarks_from_outlines([one.outline for one in sections]), *sagittal_frame(grid, PIXEL_MM))
    return np.asarray(flat + np.outer([one.offset_mm for one in sections], LEFT)[:, None])


def front_of(points: Points) -> Points:
    return np.asarray(points[points[:, Y] < np.percentile(points[:, Y], FRONT_PERCENT)])


def section_of(voxels: NDArray[np.integer], grid: Grid) -> Section | None:
    """From the (N, 3) indices of one vertebra. None if too little of it lies in its midline."""
    middle, steps, shape = sagittal_frame(grid, PIXEL_MM)
    if not len(front := front_of(points := grid.to_mm(voxels))):
        return None
    offset_mm, corner = float(front[:, X].mean() - middle[X]), voxels.min(axis=0) - 1
    solid = np.zeros(voxels.max(axis=0) - corner + 2, np.float32)
    solid[tuple((voxels - corner).T)] = 1
    flat, spare = to_pixels(points, middle, steps, shape), grid.spacing_mm.max() / PIXEL_MM + 3
    first, last = np.floor(flat.min(axis=0) - spare), flat.max(axis=0) + spare
    pixels = np.stack(
        np.meshgrid(np.arange(first[0], last[0], dtype=float), np.arange(first[1], last[1], dtype=float)), axis=-1
    )
    places = grid.to_index(from_pixels(pixels, middle + offset_mm * LEFT, steps, shape)) - corner
    soft = ndimage.map_coordinates(solid, np.moveaxis(places, -1, 0), order=1)
    parts, count = ndimage.label(ndimage.binary_opening(soft > 0.5, iterations=2))
    if not count:
        return None
    sizes = np.bincount(parts.ravel())[1:]
    body = min(np.flatnonzero(sizes > 0.3 * sizes.max()) + 1, key=lambda part: np.nonzero(parts == part)[1].mean())
    return Section(outline_of(parts == body) + first, offset_mm)
