"""Landmarks from the outlines of bodies in a sagittal label picture."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage.measure import find_contours

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import unit

SMOOTHING_PX = 0.7
PLATE_REACH = 0.11  # of its length
CORNER_REACH = 0.4  # pixels that a corner could move outwards and still be a candidate


def landmarks_from_masks(masks: list[NDArray[np.bool_]]) -> Points:
    """(bodies, 6, 2) from two or more masks, head to foot, in a picture whose patient faces left."""
    return landmarks_from_outlines([outline_of(mask) for mask in masks])


def landmarks_from_outlines(outlines: list[Points]) -> Points:
    downs = unit(np.gradient([outline.mean(axis=0) for outline in outlines], axis=0))
    return np.array([_landmarks(outline, down) for outline, down in zip(outlines, downs, strict=True)])


def outline_of(mask: NDArray[np.bool_]) -> Points:
    soft = ndimage.gaussian_filter(np.pad(mask, 3).astype(float), SMOOTHING_PX)
    return np.asarray(max(find_contours(soft, 0.5), key=len)[:, ::-1] - 3)


def _cross(first: Points, second: Points) -> NDArray[np.float64]:
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def _corners(outline: Points) -> Points:
    """The largest quadrilateral in the outline, clockwise. It suits wedges and S1 as well as it suits a square."""
    hull = outline[ConvexHull(outline).vertices]
    # Twice the area of the triangle from each diagonal (i, j) to each third point.
    areas = _cross((hull - hull[:, None])[:, :, None], (hull - hull[:, None])[:, None])
    i, j = np.unravel_index(np.ptp(areas, axis=2).argmax(), areas.shape[:2])
    corners = hull[[i, areas[i, j].argmin(), j, areas[i, j].argmax()]]
    # A rounded corner has many points nearly as good, and their mean is steadier than the best.
    diagonals = unit(np.roll(corners, 1, axis=0) - np.roll(corners, -1, axis=0))
    gains = _cross(diagonals[:, None], outline - corners[:, None])  # positive outwards
    weights = np.exp((gains - gains.max(axis=1, keepdims=True)) / CORNER_REACH)
    return np.asarray(weights @ outline / weights.sum(axis=1, keepdims=True))


def _landmarks(outline: Points, down: Points) -> Points:
    corners = _corners(outline)
    turns = [np.roll(corners, -turn, axis=0) for turn in range(4)]
    front_top, back_top, back_bottom, front_bottom = max(
        turns, key=lambda c: _cross(unit(c[1] - c[0]) + unit(c[2] - c[3]), down)
    )
    return np.concatenate([_endplate(outline, front_top, back_top), _endplate(outline, front_bottom, back_bottom)])


def _endplate(outline: Points, front: Points, back: Points) -> Points:
    """Three points at the plate's mean level about its ends and its middle, as single pixels of a mask are noisy."""
    start, stop = (int(np.linalg.norm(outline - corner, axis=1).argmin()) for corner in (front, back))
    plate = min(np.split(np.roll(outline, -start, axis=0), [(stop - start) % len(outline)]), key=len) - front
    chord, shares = back - front, np.array([[0], [0.5], [1]])
    along, level = plate @ chord / (chord @ chord), _cross(chord, plate) / (chord @ chord)
    weights = np.exp(-0.5 * ((along - shares) / PLATE_REACH) ** 2)
    return np.asarray(front + shares * chord + np.outer(weights @ level / weights.sum(axis=1), (-chord[1], chord[0])))
