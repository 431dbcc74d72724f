"""Number the rows of ribs from the first pair, or else from the twelfth, or not at all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ribvert.ribs.cage import Numbering
from ribvert.ribs.names import PAIRS, SIDES
from ribvert.ribs.pieces import Evidence, Piece

Rows = Mapping[int, Sequence[Piece]]

SURE = 0.5
# A first rib is about 0.6 times as long as the second; from there down, each is over 0.75 times the next.
FIRST_TO_SECOND = 0.72
# The network's rough numbers can only veto an anchor, when they are this far from it on average.
PLACE_VETO = 2.0


@dataclass(frozen=True)
class Count:
    numbering: Numbering
    first_row: int | None  # the row of the first pair, which may be out of view
    warnings: tuple[str, ...] = ()


def count(rows: Rows) -> Count:
    first, twelfth = _first_row(rows), _twelfth_row(rows)
    if first is None and twelfth is None:
        return Count(
            "unanchored", None, ("Neither the first nor the twelfth pair was seen, so ribs are not numbered.",)
        )
    if first is None:
        assert twelfth is not None
        note = "The first pair was not seen: ribs are counted up from the last pair, which assumes twelve pairs."
        return Count("twelfth_pair", twelfth - PAIRS + 1, (note,))
    if twelfth is None:
        return Count("first_pair", first)
    if twelfth - first + 1 == PAIRS:
        return Count("both", first)
    note = f"Counted from the first pair, the pair that looks like the last is number {twelfth - first + 1}, not 12."
    return Count("first_pair", first, (note,))


def _first_row(rows: Rows) -> int | None:
    scores = {row: _mean(pieces, lambda evidence: evidence.first) for row, pieces in rows.items()}
    candidates = [row for row in rows if scores[row] > SURE and _plausible(rows, row)]
    if not candidates:
        return None
    row = max(candidates, key=scores.__getitem__)
    # A cervical rib can look like a first rib. The real one is the row below, which then has a first rib's proportions.
    below = _length_ratio(rows, row + 1)
    if below is not None and below < FIRST_TO_SECOND and (_length_ratio(rows, row) or 1) < FIRST_TO_SECOND:
        return row + 1
    return row


def _twelfth_row(rows: Rows) -> int | None:
    scores = {row: _mean(pieces, lambda evidence: evidence.twelfth) for row, pieces in rows.items()}
    candidates = [row for row in rows if scores[row] > SURE and _plausible(rows, row - PAIRS + 1)]
    return max(candidates, key=scores.__getitem__, default=None)


def _plausible(rows: Rows, first_row: int) -> bool:
    errors = [_mean(pieces, lambda evidence: evidence.place) - (row - first_row + 1) for row, pieces in rows.items()]
    return bool(abs(np.median(errors)) < PLACE_VETO)


def _mean(pieces: Sequence[Piece], value: Callable[[Evidence], float]) -> float:
    return float(np.average([value(piece.evidence) for piece in pieces], weights=[p.length_mm for p in pieces]))


def _length_ratio(rows: Rows, row: int) -> float | None:
    """A row's length over that of the row below, on the side where it is greater. Ribs cut by the scan do not count."""
    ratios = []
    for side in SIDES:
        own, below = ([piece for piece in rows.get(at, ()) if piece.side == side] for at in (row, row + 1))
        if own and below and not any(piece.leaves_view for piece in own):
            ratios.append(sum(piece.length_mm for piece in own) / sum(piece.length_mm for piece in below))
    return max(ratios, default=None)
