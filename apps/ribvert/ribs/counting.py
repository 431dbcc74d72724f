"""Number the rows of ribs from the first pair, or else from the twelfth, or not at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ribvert.ribs.cage import Numbering
from ribvert.ribs.names import PAIRS, SIDES
from ribvert.ribs.pieces import Piece, total_length_mm

Rows = Mapping[int, Sequence[Piece]]

SURE = 0.5
# Where the scan ends just below a pair, nothing shows that it is the last but its own shape.
SURE_AT_EDGE = 0.8
# The network's rough numbers can only veto an anchor, when they are this far from it on average.
PLACE_VETO, PLACE_VETO_AT_EDGE = 2.0, 0.75
# A first rib is 0.6 to 0.7 times as long as the second; from there down, each is over 0.75 times the next.
FIRST_TO_SECOND = 0.72
LONGEST_CERVICAL_MM = 100.0  # an adult's first rib is 110 to 170 mm long


@dataclass(frozen=True)
class Count:
    numbering: Numbering
    first_row: int | None  # the row of the first pair, which may be out of view
    warnings: tuple[str, ...] = ()


def count(rows: Rows) -> Count:
    first, twelfth = _first_row(rows), _twelfth_row(rows)
    if first is None:
        if twelfth is None:
            note = "Neither the first nor the twelfth pair was recognised, so the ribs are not numbered."
            return Count("unanchored", None, (note,))
        note = "The first pair was not seen: ribs are counted up from the last pair, which assumes twelve pairs."
        return Count("twelfth_pair", twelfth - PAIRS + 1, (note,))
    if first + PAIRS - 1 in rows and _score(rows, first + PAIRS - 1, "twelfth") > SURE:
        return Count("both", first)
    if twelfth is None or not _room_below(rows[twelfth]):
        return Count("first_pair", first)
    note = f"Counted from the first pair, the pair that looks like the last is number {twelfth - first + 1}, not 12."
    return Count("first_pair", first, (note,))


def _first_row(rows: Rows) -> int | None:
    candidates = [row for row in rows if _score(rows, row, "first") > SURE and _place_error(rows, row) < PLACE_VETO]
    row = max(candidates, key=lambda row: _score(rows, row, "first"), default=None)
    return row + 1 if row is not None and _is_cervical(rows, row) else row


def _is_cervical(rows: Rows, row: int) -> bool:
    """A cervical rib can look like a first rib, but it is short, and the row below looks like a first rib too."""
    own, below, second = (_whole_length_mm(rows.get(at, ())) for at in (row, row + 1, row + 2))
    if own is None or own > LONGEST_CERVICAL_MM or row + 1 not in rows:
        return False
    shaped_like_first = below is not None and second is not None and own < below < FIRST_TO_SECOND * second
    return shaped_like_first or _score(rows, row + 1, "first") > SURE


def _twelfth_row(rows: Rows) -> int | None:
    def is_last(row: int) -> bool:
        sure, veto = (SURE, PLACE_VETO) if _room_below(rows[row]) else (SURE_AT_EDGE, PLACE_VETO_AT_EDGE)
        return _score(rows, row, "twelfth") > sure and _place_error(rows, row - PAIRS + 1) < veto

    return max(filter(is_last, rows), key=lambda row: _score(rows, row, "twelfth"), default=None)


def _room_below(pieces: Sequence[Piece]) -> bool:
    return any(piece.room_below for piece in pieces)


def _place_error(rows: Rows, first_row: int) -> float:
    return abs(float(np.median([_score(rows, row, "place") - (row - first_row + 1) for row in rows])))


def _score(rows: Rows, row: int, evidence: Literal["first", "twelfth", "place"]) -> float:
    values = [getattr(piece.evidence, evidence) for piece in rows[row]]
    return float(np.average(values, weights=[piece.length_mm for piece in rows[row]]))


def _whole_length_mm(pieces: Sequence[Piece]) -> float | None:
    """The length of a row's longer rib, or None if the scan cuts either."""
    if not pieces or any(piece.cut_by_scan for piece in pieces):
        return None
    return max(total_length_mm(piece for piece in pieces if piece.side == side) for side in SIDES)
