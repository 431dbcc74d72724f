"""From traces to ribs: point them outwards, bridge their gaps, and part the ribs that were traced as one."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist

from ribvert.imaging.geometry import Points, X
from ribvert.imaging.polyline import headings, length_mm, unit
from ribvert.ribs.spine import HEAD_REACH_MM, Spine
from ribvert.ribs.tracing import SHORTEST_MM

WIDEST_GAP_MM = 45.0
WIDEST_OVERLAP_MM = 25.0  # the ends of a displaced fracture can lie side by side
WIDEST_SHIFT_MM = 13.0  # less than the distance to the next rib

TOUCHING_MM = 13.0
LONGEST_DEAD_END_MM = 45.0
LONGEST_CONTACT = 60  # points
LANE_MM = 4.0  # from the middle of two fused ribs to the middle of either


def join(lines: list[Points], spine: Spine) -> list[Points]:
    # Contacts go first, or a bridge could cross the rib that runs through. Bridging can then complete another.
    lines = _part_contacts(_bridge(_part_contacts(_outwards(lines, spine)), spine))
    for _ in ("inwards", "outwards"):
        lines = _take_longer_forks([line[::-1] for line in lines], spine)
    return lines


def _outwards(lines: list[Points], spine: Spine) -> list[Points]:
    """Each line from the spine outwards. One that has run across the spine or the sternum is cut there."""
    result = []
    for line in lines:
        for part in np.split(line, np.flatnonzero(np.diff(spine.offset(line)[:, X] > 0)) + 1):
            if length_mm(part) >= SHORTEST_MM:
                sweep = spine.sweep_degrees(part[[0, -1]])
                inner, outer = (spine.nearest(end)[0] for end in part[[0, -1]])
                # Next to the spine a rib runs almost straight backwards, and so hardly turns.
                forwards = inner < outer if min(inner, outer) < HEAD_REACH_MM else sweep[0] < sweep[1]
                result.append(part if forwards else part[::-1])
    return result


def _bridge(lines: list[Points], spine: Spine) -> list[Points]:
    """Join outward lines where one continues another, the best fit first."""
    sides = [spine.side(line) for line in lines]
    ends, starts = ([headings(line, 5)[at] for line in lines] for at in (-1, 0))
    links = []
    for a, b in itertools.permutations(range(len(lines)), 2):
        gap = lines[b][0] - lines[a][-1]
        if sides[a] != sides[b] or gap @ gap > WIDEST_GAP_MM**2 or ends[a] @ starts[b] < 0.3:
            continue
        # On an arc, the chord between two ends lies along the mean of their headings.
        course = unit(ends[a] + starts[b])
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


def _part_contacts(lines: list[Points]) -> list[Points]:
    """Where two ribs merge and part again, one trace runs through and the other stops at either end of the contact.

    Ribs do not cross, so the one that comes in above also leaves above, whichever way the through trace went.
    """
    long = [index for index, line in enumerate(lines) if length_mm(line) > 30]
    for through in long:
        arrivals, departures = (
            [
                (index, *met)
                for index in long
                if index != through and (met := _contact(lines[through], lines[index], end))
            ]
            for end in (-1, 0)
        )
        for (before, start, side_in), (after, stop, side_out) in itertools.product(arrivals, departures):
            if before == after or not -3 <= stop - start <= LONGEST_CONTACT:
                continue
            line, stop_at = lines[through], max(start, stop)
            crossed = side_in @ side_out < 0
            lane = LANE_MM * np.linspace(side_in, -side_out if crossed else side_out, stop_at - start)
            shared = line[start:stop_at]
            tails = (line[stop_at:], lines[after])[:: -1 if crossed else 1]
            parted = [
                np.concatenate([line[:start], shared - lane, tails[0]]),
                np.concatenate([lines[before], (shared + lane)[1:], tails[1]]),
            ]
            return _part_contacts(parted + [x for at, x in enumerate(lines) if at not in (through, before, after)])
    return lines


def _take_longer_forks(lines: list[Points], spine: Spine) -> list[Points]:
    """A trace can turn off into something that lies on its rib, such as an artery, and end there."""
    for a, b in itertools.permutations(range(len(lines)), 2):
        distances = np.linalg.norm(lines[a] - lines[b][0], axis=1)
        at = int(distances.argmin())
        if at >= 10 and distances[at] < TOUCHING_MM and spine.nearest(lines[a][-1])[0] > HEAD_REACH_MM:
            dead_end = length_mm(lines[a][at:])
            if dead_end < min(LONGEST_DEAD_END_MM, length_mm(lines[b]) - 20) and _follows(lines[a][:at], lines[b]):
                others = [line for index, line in enumerate(lines) if index not in (a, b)]
                return _take_longer_forks([np.concatenate([lines[a][:at], lines[b]]), *others], spine)
    return lines


def _follows(first: Points, second: Points) -> bool:
    return bool(headings(first, 6)[-1] @ headings(second, 10)[0] > 0.3)


def _contact(through: Points, other: Points, end: int) -> tuple[int, Points] | None:
    """Where an end of `other` runs alongside the middle of `through`, and the direction in which it lies from it."""
    distances = np.linalg.norm(through - other[end], axis=1)
    at = int(distances.argmin())
    if distances[at] > TOUCHING_MM or not 5 <= at < len(through) - 5:
        return None
    if headings(through, 4)[at] @ headings(other, 8)[end] < 0.6:
        return None
    stretch = other[-10:] if end else other[:10]
    return at, unit((stretch - through[cdist(stretch, through).argmin(axis=1)]).mean(axis=0))
