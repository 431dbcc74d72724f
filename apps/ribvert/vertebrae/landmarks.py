"""The six landmarks of a body, as (..., 6, 2) pixels or (..., 6, 3) millimetres, and what their layout gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import unit

PLACES = ("anterior", "middle", "posterior")
NAMES = tuple(f"{place}_{plate}" for plate in ("superior", "inferior") for place in PLACES)
CORNERS = [0, 2, 5, 3]  # round the body: along the upper endplate from the front, and back along the lower
MIDDLES = [1, 4]


def heights(landmarks: Points) -> NDArray[np.float64]:
    """Anterior, middle and posterior: each from a superior landmark to its inferior partner."""
    return np.asarray(np.linalg.norm(landmarks[..., :3, :] - landmarks[..., 3:, :], axis=-1))


def centre(landmarks: Points) -> Points:
    return np.asarray(landmarks[..., CORNERS, :].mean(axis=-2))


def backwards(landmarks: Points) -> Points:
    """From the middle of the front wall to the middle of the back wall."""
    return np.asarray((landmarks[..., [2, 5], :] - landmarks[..., [0, 3], :]).mean(axis=-2))


def depth(landmarks: Points) -> NDArray[np.float64]:
    """A body's size. Unlike its height, it survives a collapse."""
    return np.asarray(np.linalg.norm(backwards(landmarks), axis=-1))


def axes(landmarks: Points) -> Points:
    """Unit vectors backwards and, square to that, downwards, as (..., 2, dimensions)."""
    back = unit(backwards(landmarks))
    down = (landmarks[..., 3:, :] - landmarks[..., :3, :]).mean(axis=-2)
    return np.stack([back, unit(down - back * (down * back).sum(axis=-1, keepdims=True))], axis=-2)


def boxes(points: NDArray[Any]) -> NDArray[np.float64]:
    """(left, top, right, bottom) around each body's points in a picture."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)
