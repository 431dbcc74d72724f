"""Lines through space, as (N, 3) points in order."""

import numpy as np

from ribvert.imaging.geometry import Points


def unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)), 1e-9))


def length_mm(line: Points) -> float:
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())


def headings(line: Points, reach: int = 2) -> Points:
    """The line's direction at each point, judged from `reach` points either side."""
    at = np.arange(len(line))
    return unit(line[np.minimum(at + reach, len(line) - 1)] - line[np.maximum(at - reach, 0)])


def evenly(line: Points, step_mm: float = 3.0) -> Points:
    """The same course, with points at equal steps and across any gaps."""
    distance = np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])
    at = np.linspace(0, distance[-1], max(round(distance[-1] / step_mm), 1) + 1)
    return np.stack([np.interp(at, distance, values) for values in line.T], axis=1)
