"""From traced pieces to named ribs: keep what belongs to the cage, count it, and say what is unusual."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ribvert.imaging.geometry import Points, Z
from ribvert.imaging.polyline import evenly
from ribvert.ribs.cage import Numbering, Rib
from ribvert.ribs.counting import count
from ribvert.ribs.names import PAIRS, SIDES, Side
from ribvert.ribs.ordering import arrange
from ribvert.ribs.pieces import Piece, total_length_mm
from ribvert.ribs.spine import Spine

FAINTEST = 0.62  # mean rib probability along a piece
CLEAR, CLEAR_STUB = 0.8, 0.85
SHORTEST_LOOSE_MM = 25.0  # for a piece that neither starts at the spine nor is cut by the scan
SHORTEST_SOLID_MM = 24.0  # below this, a transverse process is the likelier reading
LONG_MM = 70.0
SAME_CAGE_MM = 60.0
TIP_MM = 1.5  # a trace runs this far past its centreline, into the bone's round tip


@dataclass(frozen=True)
class Assembly:
    ribs: dict[Rib, list[Piece]]
    numbering: Numbering
    warnings: tuple[str, ...]


NO_RIBS = Assembly({}, "unanchored", ("No ribs were found. They can be found only where the spine is in view.",))


def assemble(pieces: Sequence[Piece], spine: Spine) -> Assembly:
    pieces = [piece for piece in pieces if _is_credible(piece)]
    groups = [{pieces[index]: row for index, row in group.items()} for group in arrange(pieces, spine)]
    groups = [group for group in groups if _is_cage(list(group))]
    if not groups:
        return NO_RIBS
    # The largest group is counted. The others are ribs whose rows are unknown, unless they are small and far off.
    main, *others = groups
    others = [group for group in others if _is_near(group, main) or any(map(_is_unmistakable, group))]
    rows: dict[int, list[Piece]] = defaultdict(list)
    for (_, row), parts in _slots(main).items():
        if _is_solid(parts):
            rows[row] += parts
    counted = count(rows)

    ribs: dict[Rib, list[Piece]] = {}
    for group in sorted([main, *others], key=lambda group: -_points(group)[:, Z].mean()):
        for (side, row), parts in sorted(_slots(group).items()):
            number = row - counted.first_row + 1 if group is main and counted.first_row is not None else None
            if rib := _rib(side, number, parts):
                ribs[rib] = parts
    ribs = dict(sorted(ribs.items(), key=lambda item: item[0].side))
    return Assembly(ribs, counted.numbering, counted.warnings + _remarks(ribs))


def _is_near(group: Iterable[Piece], other: Iterable[Piece]) -> bool:
    return bool(cdist(_points(group), _points(other)).min() < SAME_CAGE_MM)


def _is_unmistakable(piece: Piece) -> bool:
    return piece.rooted and piece.length_mm > LONG_MM and piece.evidence.rib > CLEAR


def _is_credible(piece: Piece) -> bool:
    explained = piece.rooted or piece.cut_by_scan
    return piece.evidence.rib > FAINTEST and (explained or piece.length_mm > SHORTEST_LOOSE_MM)


def _is_cage(pieces: Sequence[Piece]) -> bool:
    """Only what reaches the spine is rib, or what runs in a series that the edge of the scan has cut off from it."""
    clear = [piece for piece in pieces if piece.evidence.rib > CLEAR]
    if any(piece.rooted for piece in clear):
        return total_length_mm(clear) > LONG_MM
    return sum(piece.enters_view and piece.length_mm > 30 for piece in clear) >= 2


def _points(pieces: Iterable[Piece]) -> Points:
    return np.concatenate([piece.line for piece in pieces])


def _slots(rows: dict[Piece, int]) -> dict[tuple[Side, int], list[Piece]]:
    """The pieces of each rib, in order. A stray piece with a row to itself is not a rib."""
    slots = defaultdict(list)
    for piece, row in sorted(rows.items(), key=lambda item: (not item[0].rooted, item[0].sweep.mean())):
        slots[piece.side, row].append(piece)
    return {slot: parts for slot, parts in slots.items() if _is_rib(parts)}


def _is_rib(parts: Sequence[Piece]) -> bool:
    length_mm = total_length_mm(parts)
    if parts[0].enters_view:
        return True
    if parts[0].rooted:  # a faint stub is a transverse process, or the socket of a missing rib
        return length_mm > LONG_MM / 2 or parts[-1].leaves_view or parts[0].evidence.rib > CLEAR_STUB
    return length_mm > (LONG_MM / 2 if parts[-1].leaves_view else LONG_MM)


def _is_solid(parts: Sequence[Piece]) -> bool:
    """Whether a rib may decide the count. A clavicle does not reach the spine, and a transverse process is short."""
    long_enough = parts[-1].leaves_view or total_length_mm(parts) >= SHORTEST_SOLID_MM
    return long_enough and (parts[0].rooted or parts[0].enters_view)


def _rib(side: Side, number: int | None, parts: Sequence[Piece]) -> Rib | None:
    line = evenly(_points(parts), trim_mm=TIP_MM)
    if number is None or 1 <= number <= PAIRS:
        return Rib(side=side, number=number, centerline=line)
    if number in (0, PAIRS + 1) and parts[0].rooted and total_length_mm(parts) >= SHORTEST_SOLID_MM:
        return Rib(side=side, number=None, centerline=line, extra=True)
    return Rib(side=side, number=None, centerline=line) if _is_unmistakable(parts[0]) else None


def _remarks(ribs: Mapping[Rib, Sequence[Piece]]) -> tuple[str, ...]:
    numbers = {rib: rib.number for rib in ribs if rib.number}
    remarks = []
    for rib in ribs:
        if rib.extra and numbers:
            above = rib.centerline[0, Z] > np.mean([other.centerline[0, Z] for other in numbers])
            remarks.append(f"There is a {'cervical rib' if above else 'rib below the twelfth'} on the {rib.side}.")
    if numbers and (uncounted := sum(not rib.number and not rib.extra for rib in ribs)):
        remarks.append(f"Ribs that did not fit into the count and have no number: {uncounted}. Check the others.")
    last = max(numbers.values(), default=PAIRS)
    if last < PAIRS and any(ribs[rib][0].room_below for rib, number in numbers.items() if number == last):
        remarks.append(f"No rib was found below pair {last}, although the scan goes further down.")
    # A rib is expected between two that were found, and opposite one that is wholly in view.
    whole = {n for rib, n in numbers.items() if not any(part.cut_by_scan for part in ribs[rib])}
    for side in SIDES:
        found = {number for rib, number in numbers.items() if rib.side == side}
        missing = sorted((whole | set(range(min(found, default=0), max(found, default=0)))) - found)
        if found and missing:
            listed = ", ".join(map(str, missing))
            remarks.append(f"Not found on the {side}: rib {listed}. The others keep their numbers.")
    return tuple(remarks)
