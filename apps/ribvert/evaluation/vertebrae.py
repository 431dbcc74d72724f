"""Scoring landmarks against a reference: in pictures by the paper's rule, and anywhere by their distance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import box_iou

from ribvert.imaging.geometry import Points
from ribvert.vertebrae.finding import Vertebra
from ribvert.vertebrae.landmarks import axes, boxes, centre, depth, heights
from ribvert.vertebrae.levels import LEVELS

MATCH_IOU = 0.7


@dataclass(frozen=True, eq=False)
class Match:
    """A true body, and what was found in its place."""

    level: str
    landmarks: Points
    found: Vertebra | None

    @property
    def named(self) -> bool:
        return self.found is not None and self.found.level == self.level


def match_bodies(truth: Mapping[str, Points], found: Sequence[Vertebra], iou: float = MATCH_IOU) -> list[Match]:
    """A body is found if the box around some vertebra's landmarks overlaps its own by `iou`."""
    true_boxes, found_boxes = (
        torch.from_numpy(boxes(np.reshape(bodies, (-1, 6, 2))))
        for bodies in (list(truth.values()), [one.landmarks for one in found])
    )
    overlaps = box_iou(true_boxes, found_boxes).numpy()
    return [
        Match(level, body, found[own.argmax()] if own.max(initial=0) >= iou else None)
        for (level, body), own in zip(truth.items(), overlaps, strict=True)
    ]


def height_errors(matches: Sequence[Match]) -> NDArray[np.float64]:
    """(bodies found, 3): each height's error, as a share of the true one."""
    return np.array([one.found.heights / heights(one.landmarks) - 1 for one in matches if one.found])


def landmark_errors(truth: Mapping[str, Points], found: Sequence[Vertebra]) -> NDArray[np.float64]:
    """For each true body, its landmarks' mean distance from those found at its level, in body depths and at most 1.

    So a body that is missed or misnamed counts as 1. One that has no level is compared with the nearest. Distances
    are in the body's own plane, as the choice between two slices is no error.
    """

    def error(level: str, body: Points) -> float:
        others = [one.landmarks for one in found if one.level == level or level not in LEVELS]
        gaps = [np.linalg.norm((other - body) @ axes(body).T, axis=1) / depth(body) for other in others]
        return min((float(gap.clip(max=1).mean()) for gap in gaps), default=1.0)

    return np.array([error(*pair) for pair in truth.items()])


def count_invented(truth: Mapping[str, Points], found: Sequence[Vertebra]) -> int:
    """Those found between the first and last true bodies, beyond one for each. The truth need not cover the spine."""
    bodies = np.array(list(truth.values()))
    along = centre(bodies) @ (down := axes(bodies)[:, 1].mean(axis=0))
    spare = depth(bodies).mean() / 3
    between = [one for one in found if along.min() - spare < centre(one.landmarks) @ down < along.max() + spare]
    return max(len(between) - len(bodies), 0)
