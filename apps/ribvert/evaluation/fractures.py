"""Scoring fracture candidates against known boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ribvert.fractures.anchors import as_rows, iou
from ribvert.fractures.finding import Fracture, MarkedBox

HIT_IOU = 0.2  # RibFrac's level, here for boxes


@dataclass(frozen=True)
class ScanScore:
    hits: tuple[Fracture | None, ...]  # the best-scoring candidate on each known fracture
    false: tuple[Fracture, ...]


def score_fractures(truth: Sequence[MarkedBox], found: Sequence[Fracture]) -> ScanScore:
    """A candidate goes to the box that it overlaps most. As in RibFrac, a second hit on one box is not false."""
    overlaps = torch.cat([iou(as_rows(found), as_rows(truth)), torch.full((len(found), 1), HIT_IOU)], dim=1)
    owners = list(zip(overlaps.argmax(dim=1).tolist(), found, strict=True))
    return ScanScore(
        hits=tuple(
            max((one for owner, one in owners if owner == at), key=lambda one: one.score, default=None)
            for at in range(len(truth))
        ),
        false=tuple(one for owner, one in owners if owner == len(truth)),
    )


def threshold_for(scans: Sequence[ScanScore], false_per_scan: float) -> float:
    """The lowest score above which the scans have, on average, no more false candidates than this."""
    scores = np.sort([one.score for scan in scans for one in scan.false])[::-1]
    allowed = int(false_per_scan * len(scans))
    return float(scores[allowed]) if allowed < len(scores) else 0.0
