"""Where the network looks: strips that follow each rib's centreline, across any gap and past both ends."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from ribvert.fractures.plan import FracturePlan
from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import distances_mm, evenly, extended, headings, length_mm, nearest_place, smoothed, unit
from ribvert.imaging.strip import Strip
from ribvert.ribs.cage import Rib
from ribvert.ribs.names import Side

# The line must not follow a step or a kink in the rib, or straightening would hide it.
SMOOTHING_MM = 10.0
TRACED_STEP_MM = 3.0
SHORTEST_MM = 10.0  # a shorter trace does not say which way its rib runs
PAST_ENDS_MM = 16.0  # a rib's trace can stop at a fracture


def rib_axes(tangents: Points, side: Side) -> NDArray[np.float64]:
    """At each point, as rows: along the rib, out of the chest, and up. The two sides are mirror images."""
    turn = -1 if side == "left" else 1
    outward = unit(turn * np.cross(tangents, (0, 1e-3, 1)))
    return np.stack([tangents, outward, turn * np.cross(outward, tangents)], axis=1)


def straightened(centerline: Points, side: Side, step_mm: float, past_ends_mm: float = PAST_ENDS_MM) -> Strip:
    course = smoothed(evenly(centerline, TRACED_STEP_MM), SMOOTHING_MM / TRACED_STEP_MM)
    course = evenly(extended(course, past_ends_mm), TRACED_STEP_MM)
    along = distances_mm(course)
    centres = CubicSpline(along, course)(np.arange(0, along[-1], step_mm))
    return Strip(centres, rib_axes(headings(centres, 4), side), step_mm)


def upright_patch(centre: Points, length: int, step_mm: float) -> Strip:
    run = np.outer(np.arange(length) - (length - 1) / 2, (step_mm, 0, 0))
    return Strip(centre + run, np.tile(np.eye(3), (length, 1, 1)), step_mm)


def search_strips(centerline: Points, side: Side, plan: FracturePlan) -> list[Strip]:
    """The whole rib straightened or, as in the paper, overlapping patches on the patient's own axes."""
    if length_mm(centerline) < SHORTEST_MM:
        return []
    if plan.straighten:
        return [straightened(centerline, side, plan.voxel_mm)]
    apart_mm = min(plan.length, plan.width) * plan.voxel_mm / 2
    return [upright_patch(centre, plan.length, plan.voxel_mm) for centre in evenly(centerline, apart_mm)]


def nearest_rib(ribs: Sequence[Rib], point: Points) -> tuple[Rib, float]:
    """The rib that a point belongs to, and how far along that rib it lies."""
    places = {rib: nearest_place(rib.centerline, point) for rib in ribs}
    rib = min(places, key=places.__getitem__)
    return rib, places[rib][1]
