"""RibFrac's IoU, which compares masks, and masks for our boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.fractures.finding import Box
from ribvert.imaging.geometry import Grid
from ribvert.imaging.separable import box_around

TOUCHING = np.ones((3, 3, 3), bool)
MOST_IDS = 255


def mask_overlaps(truth: NDArray[Any], found: NDArray[Any]) -> NDArray[np.float64]:
    """By found id and true id, each from 1: a piece of their overlap, as a share of all that is connected to it."""
    overlaps = np.zeros((int(found.max()), int(truth.max())))
    if not overlaps.size:
        return overlaps
    either = (truth > 0) | (found > 0)
    used = np.ix_(*(np.flatnonzero(ndimage.binary_dilation(either.any(axis=own))) for own in ((1, 2), (0, 2), (0, 1))))
    truth, found = truth[used], found[used]  # without the empty planes, but for those that keep things apart
    unions, _ = ndimage.label(either[used], TOUCHING)
    for union, box in enumerate(ndimage.find_objects(unions), start=1):
        inside = unions[box] == union
        pieces, _ = ndimage.label(inside & (truth[box] > 0) & (found[box] > 0), TOUCHING)
        for at in map(np.transpose, ndimage.value_indices(pieces, ignore_value=0).values()):
            middle = tuple(at[np.linalg.norm(at - at.mean(axis=0), axis=1).argmin()])
            pair = found[box][middle] - 1, truth[box][middle] - 1
            overlaps[pair] = max(overlaps[pair], len(at) / inside.sum())
    return overlaps


def instance_map[Found: Box](best_first: Sequence[Found], grid: Grid) -> tuple[NDArray[np.uint8], list[Found]]:
    """The ellipsoid in each box, and the boxes that got an id. Masks that touch would share a divisor, so none do."""
    ids, drawn = np.zeros(grid.shape, np.uint8, order="F"), list[Found]()
    for one in best_first[:MOST_IDS]:
        radii = np.maximum(one.size, np.abs(grid.axes).sum(axis=1) * 3**0.5) / 2  # so that it holds a voxel
        box = box_around(grid, Grid.upright((1, 1, 1), 2 * radii, one.center).corners(), 1)
        points = grid.cropped(box).to_mm(np.moveaxis(np.indices(ids[box].shape), 0, -1))
        own = (np.linalg.norm((points - one.center) / radii, axis=-1) <= 1) & ~ndimage.maximum_filter(ids[box] > 0, 3)
        if own.any():
            drawn.append(one)
            ids[box][own] = len(drawn)
    return ids, drawn
