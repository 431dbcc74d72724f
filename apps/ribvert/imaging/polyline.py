"""Lines through space, as (N, 3) points in order."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ribvert.imaging.geometry import Points


def unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)), 1e-9))


def length_mm(line: Points) -> float:
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())


def headings(line: Points, reach: int = 2) -> Points:
    """The line's direction at each point, judged from `reach` points either side."""
    at = np.arange(len(line))
    return unit(line[np.minimum(at + reach, len(line) - 1)] - line[np.maximum(at - reach, 0)])


def distances_mm(line: Points) -> NDArray[np.float64]:
    """How far along the line each of its points is."""
    return np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])


def points_at(line: Points, along_mm: ArrayLike) -> Points:
    """The points at these distances along the line; beyond an end, that end."""
    distance = distances_mm(line)
    return np.stack([np.interp(np.asarray(along_mm), distance, values) for values in line.T], axis=-1)


def nearest_place(line: Points, point: Points) -> tuple[float, float]:
    """How far a point is from the line, and how far along the line it is nearest."""
    starts, steps = line[:-1], np.diff(line, axis=0)
    squares = np.maximum((steps * steps).sum(axis=1), 1e-12)
    shares = (((point - starts) * steps).sum(axis=1) / squares).clip(0, 1)
    gaps = np.linalg.norm(starts + shares[:, None] * steps - point, axis=1)
    at = gaps.argmin()
    return float(gaps[at]), float(distances_mm(line)[at] + shares[at] * np.sqrt(squares[at]))


def evenly(line: Points, step_mm: float = 3.0, trim_mm: float = 0) -> Points:
    """The same course, with points at equal steps and across any gaps, and less `trim_mm` at each end."""
    length = distances_mm(line)[-1] - 2 * trim_mm
    return points_at(line, trim_mm + np.linspace(0, length, max(round(length / step_mm), 1) + 1))


def smoothed(line: Points, sigma_points: float) -> Points:
    """A local parabola through evenly spaced points: it irons out wobbles but does not cut the corner of a bend."""
    if len(line) < 4:
        return line
    gaps = (np.arange(len(line)) - np.arange(len(line))[:, None]) / sigma_points
    powers = gaps[..., None] ** np.arange(3)
    weighted = (powers * np.exp(-0.5 * gaps**2)[..., None]).transpose(0, 2, 1)
    return np.asarray(np.linalg.solve(weighted @ powers, weighted @ line)[:, 0])


def extended(line: Points, by_mm: float) -> Points:
    """The line, running straight on at both ends."""
    first, last = headings(line)[[0, -1]]
    return np.concatenate([[line[0] - by_mm * first], line, [line[-1] + by_mm * last]])
