"""From traced pieces to named ribs: keep what belongs to the cage, count it, and say what is unusual."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ribvert.imaging.geometry import Z
from ribvert.ribs.cage import Numbering, Rib
from ribvert.ribs.counting import count
from ribvert.ribs.names import PAIRS, SIDES, Side
from ribvert.ribs.ordering import arrange
from ribvert.ribs.pieces import Piece
from ribvert.ribs.spine import Spine
from ribvert.ribs.tracing import evenly

NO_RIBS = "No ribs were found."
FAINTEST = 0.62  # mean rib probability along a piece
SHORTEST_LOOSE_MM = 25.0  # for a piece that neither starts at the spine nor is cut by the scan
SHORTEST_EXTRA_MM = 24.0  # below this, a transverse process is the likelier reading
LONG_MM = 70.0


@dataclass(frozen=True)
class Assembly:
    ribs: dict[Rib, list[Piece]]
    numbering: Numbering
    warnings: tuple[str, ...]


def assemble(pieces: Sequence[Piece], spine: Spine) -> Assembly:
    pieces = [piece for piece in pieces if _is_credible(piece)]
    groups = [group for group in arrange(pieces, spine) if _is_cage([pieces[index] for index in group])]
    slots = [_slots({pieces[index]: row for index, row in group.items()}) for group in groups]
    slots = [group for group in slots if group]
    if not slots:
        return Assembly({}, "unanchored", (NO_RIBS,))

    rows = defaultdict(list)
    for (_, row), parts in slots[0].items():
        rows[row] += parts
    counted = count(rows)
    ribs: dict[Rib, list[Piece]] = {}
    for side in SIDES:
        for group in slots:
            for (_, row), parts in sorted(item for item in group.items() if item[0][0] == side):
                number = row - counted.first_row + 1 if group is slots[0] and counted.first_row is not None else None
                if rib := _rib(side, number, parts):
                    ribs[rib] = parts
    return Assembly(ribs, counted.numbering, counted.warnings + _remarks(list(ribs)))


def _is_credible(piece: Piece) -> bool:
    explained = piece.rooted or piece.enters_view or piece.leaves_view
    return piece.evidence.rib > FAINTEST and (explained or piece.length_mm > SHORTEST_LOOSE_MM)


def _is_cage(pieces: Sequence[Piece]) -> bool:
    """Only what reaches the spine is rib, or what runs in a series that the edge of the scan has cut off from it."""
    if any(piece.rooted for piece in pieces):
        return sum(piece.length_mm for piece in pieces) > LONG_MM
    return sum(piece.enters_view and piece.length_mm > 30 for piece in pieces) >= 2


def _slots(rows: dict[Piece, int]) -> dict[tuple[Side, int], list[Piece]]:
    """The pieces of each rib, in order. A stray piece with a row to itself is not a rib."""
    slots = defaultdict(list)
    for piece, row in sorted(rows.items(), key=lambda item: (not item[0].rooted, item[0].sweep.mean())):
        slots[piece.side, row].append(piece)
    return {
        slot: parts
        for slot, parts in slots.items()
        if parts[0].rooted or parts[0].enters_view or sum(part.length_mm for part in parts) > LONG_MM
    }


def _rib(side: Side, number: int | None, parts: Sequence[Piece]) -> Rib | None:
    line = evenly(np.concatenate([part.line for part in parts]))
    if number is None or 1 <= number <= PAIRS:
        return Rib(side=side, number=number, centerline=line)
    if number in (0, PAIRS + 1) and parts[0].rooted and sum(part.length_mm for part in parts) >= SHORTEST_EXTRA_MM:
        return Rib(side=side, number=None, centerline=line, extra=True)
    return None


def _remarks(ribs: Sequence[Rib]) -> tuple[str, ...]:
    numbered = [rib for rib in ribs if rib.number]
    remarks = []
    for rib in ribs:
        if rib.extra:
            above = rib.centerline[0, Z] > np.mean([other.centerline[0, Z] for other in numbered])
            remarks.append(f"There is a {'cervical rib' if above else 'rib below the twelfth'} on the {rib.side}.")
    for side in SIDES:
        found = {rib.number for rib in numbered if rib.side == side and rib.number}
        missing = [str(number) for number in range(min(found, default=0), max(found, default=0)) if number not in found]
        if missing:
            remarks.append(f"Not found on the {side}: rib {', '.join(missing)}. The others keep their numbers.")
    return tuple(remarks)
