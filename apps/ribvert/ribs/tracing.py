"""Iterative tracing: follow the ridge of the centreline map from seeds, then bridge the gaps between traces."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ribvert.imaging.geometry import Points, X
from ribvert.ribs.spine import Spine, length_mm

STEP_MM = 3.0
SPHERE_MM = 4.0  # looked at in each step
OFF_COURSE_MM = 2.2  # spread of the weight across the course; it keeps a trace off a rib that touches its own
CLAIMED_MM = 7.0  # no seed starts this close to a trace
SAME_RIB_MM = 10.0  # a trace that keeps this close to a longer one runs along the rim of the same rib
FAINTEST_SEED = 0.3
FAINTEST_STEP = 0.35  # summed weight in the sphere
SHORTEST_MM = 8.0

WIDEST_GAP_MM = 45.0
WIDEST_OVERLAP_MM = 25.0  # the ends of a displaced fracture can lie side by side
WIDEST_SHIFT_MM = 13.0  # less than the distance to the next rib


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
        return np.array([*self._onwards(seed, -tangent)[::-1], seed, *self._onwards(seed, tangent)])

    def _onwards(self, position: Points, tangent: Points) -> list[Points]:
        line: list[Points] = []
        while len(line) < 200:  # twice the longest rib; a ring would never end
            ahead = position + STEP_MM * tangent
            near = np.array(self.tree.query_ball_point(ahead, SPHERE_MM), dtype=int)
            offsets = self.points[near] - ahead
            along = offsets @ tangent
            across = offsets - along[:, None] * tangent
            off_course = (across * across).sum(axis=1) / OFF_COURSE_MM**2
            weights = self.weights[near] * np.exp(-0.5 * off_course) * (along > -STEP_MM / 2)
            total = weights.sum()
            if total < FAINTEST_STEP or weights[self.taken[near]].sum() > total / 2:
                break
            sharpened = weights * self.weights[near]
            step = STEP_MM * tangent + sharpened @ across / sharpened.sum()
            position = position + step
            tangent = _unit(tangent + 2 * _unit(step))
            line.append(position)
        return line


def outwards(lines: list[Points], spine: Spine) -> list[Points]:
    """Each line from the spine outwards. One that has run across the spine or the sternum is cut there."""
    result = []
    for line in lines:
        for part in np.split(line, np.flatnonzero(np.diff(spine.offset(line)[:, X] > 0)) + 1):
            if length_mm(part) >= SHORTEST_MM:
                sweep = spine.sweep_degrees(part[[0, -1]])
                inner, outer = (spine.nearest(end)[0] for end in part[[0, -1]])
                # Next to the spine a rib runs almost straight backwards, and so hardly turns.
                forwards = inner < outer if min(inner, outer) < 35 else sweep[0] < sweep[1]
                result.append(part if forwards else part[::-1])
    return result


def bridge(lines: list[Points], spine: Spine) -> list[Points]:
    """Join outward lines where one continues another, the best fit first."""
    left = [spine.offset(line)[:, X].mean() > 0 for line in lines]
    ends, starts = [_heading(line[-6:]) for line in lines], [_heading(line[:6]) for line in lines]
    links = []
    for a, b in itertools.permutations(range(len(lines)), 2):
        gap = lines[b][0] - lines[a][-1]
        if left[a] != left[b] or gap @ gap > WIDEST_GAP_MM**2 or ends[a] @ starts[b] < 0.3:
            continue
        # On an arc, the chord between two ends lies along the mean of their headings.
        course = _unit(ends[a] + starts[b])
        along = gap @ course
        shift = np.linalg.norm(gap - along * course)
        shorter = min(length_mm(lines[a]), length_mm(lines[b]))
        near_enough = -min(WIDEST_OVERLAP_MM, shorter / 2) < along < 8 + 1.5 * shorter
        if near_enough and shift < WIDEST_SHIFT_MM and spine.nearest(lines[b][0])[0] > 25:
            links.append((shift + 0.15 * abs(along) + 8 * (1 - ends[a] @ starts[b]), a, b))

    chains = {index: [index] for index in range(len(lines))}  # by first member
    for _, a, b in sorted(links):
        owner = next((first for first, chain in chains.items() if chain[-1] == a), None)
        if owner is not None and owner != b and b in chains:
            chains[owner] += chains.pop(b)
    return [np.concatenate([lines[index] for index in chain]) for chain in chains.values()]


def evenly(line: Points, step_mm: float = STEP_MM) -> Points:
    """The same course, with points at equal steps and across any gaps."""
    distance = np.concatenate([[0], np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()])
    at = np.linspace(0, distance[-1], max(round(distance[-1] / step_mm), 1) + 1)
    return np.stack([np.interp(at, distance, values) for values in line.T], axis=1)


def _heading(line: Points) -> Points:
    return _unit(line[-1] - line[0])


def _unit(vector: Points) -> Points:
    return np.asarray(vector / max(np.sqrt(vector @ vector), 1e-9))
