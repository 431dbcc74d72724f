"""Iterative tracing: follow the ridge of the centreline map from seeds, one step at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import length_mm, unit

STEP_MM = 3.0
SPHERE_MM = 4.0  # looked at in each step
OFF_COURSE_MM = 2.2  # spread of the weight across the course; it keeps a trace off a rib that touches its own
CLAIMED_MM = 7.0  # no seed starts this close to a trace
SAME_RIB_MM = 10.0  # a trace that keeps this close to a longer one runs along the rim of the same rib
FAINTEST_SEED = 0.3
FAINTEST_STEP = 0.25  # summed weight in the far half of the sphere
SHORTEST_MM = 8.0


def trace(points: Points, weights: NDArray[np.float32]) -> list[Points]:
    """Polylines along the ridges of a weighted cloud of voxels, strongest seed first."""
    points, weights = points[weights > 0.02], weights[weights > 0.02]
    tracer = _Tracer(points, weights.astype(float), KDTree(points), np.zeros(len(points), bool))
    seeded = np.zeros(len(points), bool)
    lines = []
    seeds = np.flatnonzero(weights > FAINTEST_SEED)
    for seed in seeds[np.argsort(-weights[seeds], kind="stable")]:
        if not seeded[seed]:
            line = tracer.both_ways(points[seed])
            seeded[np.concatenate(tracer.tree.query_ball_point(line, CLAIMED_MM)).astype(int)] = seeded[seed] = True
            if length_mm(line) >= SHORTEST_MM:
                tracer.taken[np.concatenate(tracer.tree.query_ball_point(line, SPHERE_MM)).astype(int)] = True
                lines.append(line)
    return _without_doubles(lines)


def _without_doubles(lines: list[Points]) -> list[Points]:
    kept: list[Points] = []
    for line in sorted(lines, key=len, reverse=True):
        if not kept or np.median(cdist(line, np.concatenate(kept)).min(axis=1)) > SAME_RIB_MM:
            kept.append(line)
    return kept


@dataclass(frozen=True)
class _Tracer:
    points: Points
    weights: NDArray[np.float64]
    tree: KDTree
    taken: NDArray[np.bool_]

    def both_ways(self, seed: Points) -> Points:
        near = self.tree.query_ball_point(seed, 2 * SPHERE_MM)
        weights = self.weights[near] ** 2
        offsets = self.points[near] - np.average(self.points[near], axis=0, weights=weights)
        tangent = np.linalg.eigh((offsets.T * weights) @ offsets)[1][:, -1]
        if (to_ridge := self._step(seed, tangent, 0)) is not None:  # a seed is a voxel's centre
            seed = seed + to_ridge
        return np.array([*self._onwards(seed, -tangent)[::-1], seed, *self._onwards(seed, tangent)])

    def _onwards(self, position: Points, tangent: Points) -> list[Points]:
        line = [position]
        while len(line) <= 200 and (step := self._step(position, tangent, STEP_MM)) is not None:  # a ring has no end
            position = position + step
            tangent = unit(tangent + 2 * unit(step))
            line.append(position)
        if len(line) > 1:
            line[-1] = self._end(position, unit(position - line[-2]))
        return line[1:]

    def _end(self, last: Points, course: Points) -> Points:
        """Where an even ridge of the same centre of weight would end. The last step alone can jump by its length."""
        _, along, _, weights = self._around(last, course, 2 * SPHERE_MM)
        weights *= (along > -2 * STEP_MM) & (along < STEP_MM)
        beyond = 2 * (np.average(along, weights=weights) + STEP_MM)
        return np.asarray(last + np.clip(beyond, -0.9 * STEP_MM, STEP_MM / 2) * course)

    def _step(self, position: Points, tangent: Points, step_mm: float) -> Points | None:
        near, along, across, weights = self._around(position + step_mm * tangent, tangent, SPHERE_MM)
        weights *= along > -STEP_MM / 2
        if weights[along > 0].sum() < FAINTEST_STEP or weights[self.taken[near]].sum() > weights.sum() / 2:
            return None
        sharpened = weights * self.weights[near]
        return np.asarray(step_mm * tangent + sharpened @ across / sharpened.sum())

    def _around(self, centre: Points, course: Points, radius_mm: float) -> tuple[NDArray[Any], ...]:
        """The voxels there, their offsets along and across the course, and their weights, which fall off across it."""
        near = np.array(self.tree.query_ball_point(centre, radius_mm), dtype=int)
        offsets = self.points[near] - centre
        along = offsets @ course
        across = offsets - along[:, None] * course
        off_course = (across * across).sum(axis=1) / OFF_COURSE_MM**2
        return near, along, across, self.weights[near] * np.exp(-0.5 * off_course)
