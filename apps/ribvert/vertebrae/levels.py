"""Naming bodies: up from the sacrum, or from the rib that each one carries."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import distances_mm, extended, nearest_place
from ribvert.ribs.cage import Rib
from ribvert.vertebrae.landmarks import centre, depth, heights

LEVELS = (*(f"C{n}" for n in range(2, 8)), *(f"T{n}" for n in range(1, 13)), *(f"L{n}" for n in range(1, 6)), "S1")
T1, L1, S1 = map(LEVELS.index, ("T1", "L1", "S1"))
DISC, WIDEST_DISC = 0.22, 0.62  # in body depths
LONGEST_COUNTED_GAP = 1  # bodies
RIB_REACH_MM = 45.0
RIB_RISE = 0.3  # how far above the middle of its own body a rib's head lies, in levels
RIBS_AGREEING = 0.7


def places(landmarks: Points) -> NDArray[np.int_]:
    """Each body's place in the column, from 0 at the top, leaving room for any that were not found."""
    tall, deep = ((values[:-1] + values[1:]) / 2 for values in (heights(landmarks)[:, 1], depth(landmarks)))
    free = np.diff(distances_mm(centre(landmarks))) - tall
    missing = np.maximum(np.round((free - DISC * deep) / (tall + DISC * deep)), 1) * (free > WIDEST_DISC * deep)
    return np.array([0, *np.cumsum(missing + 1)], dtype=int)


def name_levels(landmarks: Points, ends_in_sacrum: bool, ribs: Sequence[Rib]) -> tuple[list[str | None], list[str]]:
    """A level for each body, or None where the scan does not show it, and warnings."""
    at, warnings = places(landmarks), []
    if missing := int(at[-1] + 1 - len(at)):
        warnings.append(f"The spine has room for {missing} more than the vertebrae found, so check the levels.")
    levels: list[str | None] = []
    # No count passes a long gap, so each stretch between such gaps needs an anchor of its own.
    for part in np.split(np.arange(len(at)), np.flatnonzero(np.diff(at) > LONGEST_COUNTED_GAP + 1) + 1):
        by_sacrum = S1 - at[-1] if ends_in_sacrum and part[-1] == len(at) - 1 else None
        by_ribs = _offset_by_ribs(landmarks[part], at[part], ribs)
        if by_sacrum is not None and by_ribs is not None and abs(by_sacrum - by_ribs) > 1:
            warnings.append("What looked like the sacrum does not fit the ribs, so the levels are from the ribs alone.")
            by_sacrum = None
        elif by_sacrum is not None and by_ribs is not None and by_sacrum != by_ribs:
            warnings.append(
                f"The ribs and the sacrum leave {S1 - L1 + by_ribs - by_sacrum} lumbar vertebrae, so lumbar levels are "
                "counted from the sacrum and the others from the ribs."
            )
        levels += [_level(place, by_sacrum, by_ribs) for place in at[part]]
    if not any(levels):
        warnings.append("Neither the sacrum nor numbered ribs were recognised, so the vertebrae have no levels.")
    return levels, warnings


def shifted_level(name: str | None, by: int) -> str | None:
    """The level `by` further down the spine, or None past either end. A name that is no level stays."""
    if name not in LEVELS:
        return name
    return dict(enumerate(LEVELS)).get(LEVELS.index(name) + by)


def _level(place: int, by_sacrum: int | None, by_ribs: int | None) -> str | None:
    names = set()
    if by_sacrum is not None and (by_ribs is None or place + by_sacrum >= L1):
        names.add(place + by_sacrum)
    if by_ribs is not None and place + by_ribs < (S1 if by_sacrum is None else L1):
        names.add(place + by_ribs)
    return LEVELS[min(names)] if len(names) == 1 and min(names) >= 0 else None


def _offset_by_ribs(landmarks: Points, at: NDArray[np.int_], ribs: Sequence[Rib]) -> int | None:
    """What to add to a place to get an index into LEVELS, if most ribs agree."""
    if len(at) < 2:
        return None
    walls = landmarks[:, [2, 5]].mean(axis=1)
    pitch = distances_mm(walls)[-1] / (at[-1] - at[0])
    line, along = extended(walls, pitch), np.concatenate([[at[0] - 1], at, [at[-1] + 1]])
    votes = []
    for rib in ribs:
        gap, distance = nearest_place(line, rib.centerline[0])
        place = np.interp(distance, distances_mm(line), along) + RIB_RISE
        if rib.number and gap < RIB_REACH_MM and at[0] - 0.5 < place < at[-1] + 0.5:
            votes.append(T1 + rib.number - 1 - place)
    offset = round(np.median(votes)) if votes else 0
    return offset if votes and np.mean(np.round(votes) == offset) >= RIBS_AGREEING else None
