"""Put pieces into rows, one for each pair of ribs, leaving a row empty where a pair is missing.

Every two pieces that face each other across the spine, or run side by side, suggest how many rows apart they are.
The surest suggestions are taken first, so a doubtful space on one side is settled by the way round through the other.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ribvert.imaging.geometry import Points, Z
from ribvert.imaging.polyline import headings
from ribvert.ribs.pieces import Piece, total_length_mm
from ribvert.ribs.spine import Spine

USUAL_SPACE_MM = 25.0
WIDEST_SPACE_MM = 110.0
SAME_LEVEL_MM = 11.0
COMPARED_POINTS = 24  # spaces are most regular at the back, so only the first points side by side are used
SKIPPED_RATIO = 1.55  # a space this many times the usual one nearby has a rib missing
NETWORKS_SAY = 0.3  # the weight in that ratio of the difference between the network's rough numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class _Space:
    """The space between two pieces, at each point where they run side by side."""

    upper: int
    lower: int
    widths_mm: NDArray[np.float64]
    places: Points  # from the spine, and folded onto the left side

    @cached_property
    def width_mm(self) -> float:
        return float(np.median(self.widths_mm[:COMPARED_POINTS]))

    def nearest_to(self, place: Points) -> tuple[float, float]:
        """How far away this space is, and how wide it is there."""
        distances = np.linalg.norm(self.places - place, axis=1)
        return float(distances.min()), float(self.widths_mm[distances.argmin()])


def arrange(pieces: Sequence[Piece], spine: Spine) -> list[dict[int, int]]:
    """Groups of pieces whose rows are known relative to each other, as {piece index: row}, largest first."""
    groups = {index: {index: 0} for index in range(len(pieces))}
    for _, a, b, rows in sorted([*_across(pieces), *_side_by_side(pieces, spine)]):
        own, other = groups[a], groups[b]
        if own is other:
            continue
        moved = {index: row + own[a] + rows - other[b] for index, row in other.items()}
        if not any(own[i] == moved[j] and _overlap(pieces[i], pieces[j]) for i in own for j in moved):
            own |= moved
            groups |= dict.fromkeys(moved, own)
    distinct = {id(group): group for group in groups.values()}.values()
    return sorted(distinct, key=lambda group: -total_length_mm(pieces[index] for index in group))


def _overlap(a: Piece, b: Piece) -> bool:
    """Whether two pieces cover the same part of one side, and so cannot be one rib."""
    if a.side != b.side:
        return False
    shared = min(a.sweep.max(), b.sweep.max()) - max(a.sweep.min(), b.sweep.min())
    return (a.rooted and b.rooted) or bool(shared > min(12, np.ptp(a.sweep) / 2, np.ptp(b.sweep) / 2))


def _doubt(a: Piece, b: Piece, rows: int) -> float:
    """Short and faint pieces are placed last, so that they cannot push real ribs apart."""
    against_network = abs(b.evidence.place - a.evidence.place - rows)
    return 0.2 * against_network + max(15 / piece.length_mm + 1 - piece.evidence.rib for piece in (a, b))


def _across(pieces: Sequence[Piece]) -> Iterator[tuple[float, int, int, int]]:
    for (i, a), (j, b) in itertools.combinations(enumerate(pieces), 2):
        if a.side != b.side and a.head_level_mm is not None and b.head_level_mm is not None:
            apart = abs(a.head_level_mm - b.head_level_mm)
            if apart < SAME_LEVEL_MM:
                yield apart / USUAL_SPACE_MM + _doubt(a, b, 0), i, j, 0


def _side_by_side(pieces: Sequence[Piece], spine: Spine) -> Iterator[tuple[float, int, int, int]]:
    pairs = [(i, j) for i, j in itertools.combinations(range(len(pieces)), 2) if pieces[i].side == pieces[j].side]
    spaces = [space for i, j in pairs if (space := _space(pieces, i, j, spine))]
    # The narrowest space below each long piece is, but for a missing rib, the space between neighbours.
    widest_first = sorted(spaces, key=lambda space: -space.width_mm)
    between_neighbours = {space.upper: space for space in widest_first if len(space.places) >= 8}.values()
    for space in spaces:
        upper, lower, places = pieces[space.upper], pieces[space.lower], space.places[:COMPARED_POINTS]
        middle = places[len(places) // 2]
        nearby = sorted(other.nearest_to(middle) for other in between_neighbours if other is not space)[:5]
        usual = np.median([width for _, width in nearby] + [USUAL_SPACE_MM] * (3 - len(nearby)))
        ratio = float(space.width_mm / usual)
        if 0.45 < ratio < 4.5:
            by_network = max(lower.evidence.place - upper.evidence.place, 1)
            blended = ratio ** (1 - NETWORKS_SAY) * by_network**NETWORKS_SAY
            rows = 1 if blended < SKIPPED_RATIO else max(round(blended), 2)
            doubt = abs(np.log(ratio / rows)) + 0.5 * (rows - 1) + 1 / len(places)
            yield doubt + _doubt(upper, lower, rows), space.upper, space.lower, rows


def _space(pieces: Sequence[Piece], i: int, j: int, spine: Spine) -> _Space | None:
    """The space between two pieces where they run side by side, if they do."""
    if pieces[i].length_mm > pieces[j].length_mm:
        i, j = j, i
    short, long = pieces[i], pieces[j]
    distances = cdist(short.line, long.line)
    facing = distances.argmin(axis=1)
    gaps = long.line[facing] - short.line
    widths = distances.min(axis=1)
    course = headings(long.line)[facing]
    parallel = (headings(short.line) * course).sum(axis=1) > 0.6
    # Past the other's end the gap leans along the course. Heads need no such test, as they all start level.
    abreast = np.abs((gaps * course).sum(axis=1)) < (0.8 if short.rooted and long.rooted else 0.5) * widths
    used = np.flatnonzero(parallel & abreast & (widths < WIDEST_SPACE_MM))
    if len(used) < max(3, min(8, len(short.line) / 3)):
        return None
    ends = short.line[used], long.line[facing[used]]
    # The top ribs nest like the rings of a cone, so "higher" is also a little inwards.
    own, other = (end[:, Z] - 0.4 * np.linalg.norm(spine.offset(end), axis=1) for end in ends)
    upper, lower = (i, j) if np.mean((own - other)[:COMPARED_POINTS]) > 0 else (j, i)
    middles = (ends[0] + ends[1]) / 2
    x, y = spine.offset(middles).T
    return _Space(upper=upper, lower=lower, widths_mm=widths[used], places=np.stack([abs(x), y, middles[:, Z]], axis=1))
