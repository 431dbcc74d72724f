"""Scoring fracture candidates against known fractures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.fractures.anchors import as_rows, iou
from ribvert.fractures.finding import Fracture, MarkedBox

HIT_IOU = 0.2  # RibFrac's


@dataclass(frozen=True)
class ScanScore:
    hits: tuple[Fracture | None, ...]  # the best-scoring candidate on each known fracture
    false: tuple[Fracture, ...]

    @classmethod
    def of(cls, overlaps: NDArray[np.floating[Any]], found: Sequence[Fracture]) -> ScanScore:
        """`overlaps` has a row for each candidate. As in RibFrac, a second hit on one fracture is not false."""
        owners = [int(row.argmax()) if row.max(initial=0) > HIT_IOU else None for row in overlaps]
        owned = list(zip(owners, found, strict=True))
        return cls(
            hits=tuple(
                max((one for owner, one in owned if owner == at), key=lambda one: one.score, default=None)
                for at in range(overlaps.shape[1])
            ),
            false=tuple(one for owner, one in owned if owner is None),
        )


def score_fractures(truth: Sequence[MarkedBox], found: Sequence[Fracture]) -> ScanScore:
    """By the IoU of boxes."""
    return ScanScore.of(iou(as_rows(found), as_rows(truth)).numpy(), found)
