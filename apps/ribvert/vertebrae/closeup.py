"""The frame in which one body is measured: upright, facing left and always the same size."""

import numpy as np

from ribvert.imaging.geometry import Points
from ribvert.vertebrae.landmarks import axes, depth
from ribvert.vertebrae.plan import VertebraPlan

ZOOM = 1.375  # from the size at which a lumbar body is sought
SIDE = 3  # in those sizes


def side_px(plan: VertebraPlan) -> int:
    return round(SIDE * plan.body_px)


def steps(landmarks: Points, plan: VertebraPlan) -> Points:
    """One pixel to the right and one down, as (..., 2, dimensions)."""
    return np.asarray(axes(landmarks) * (depth(landmarks) / (ZOOM * plan.body_px))[..., None, None])


def pixel_places(middle: Points, steps: Points, shape: tuple[int, ...]) -> Points:
    """(rows, columns, dimensions): where each pixel of a picture about `middle` lies."""
    down, across = (np.arange(size) - (size - 1) / 2 for size in shape)
    return np.asarray((middle + down[:, None] * steps[1])[:, None] + across[:, None] * steps[0])


def to_pixels(points: Points, middle: Points, steps: Points, shape: tuple[int, ...]) -> Points:
    return np.asarray((points - middle) @ np.linalg.pinv(steps) + (np.array(shape[::-1]) - 1) / 2)


def from_pixels(pixels: Points, middle: Points, steps: Points, shape: tuple[int, ...]) -> Points:
    return np.asarray(middle + (pixels - (np.array(shape[::-1]) - 1) / 2) @ steps)
