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
from ribvert.vertebrae.levels import LEVELS, places

MATCH_IOU = 0.7
IDENTIFIED_MM = 20.0
PICTURE = np.eye(2)


@dataclass(frozen=True, eq=False)
class Match:
    """A true body, and what was found in its place."""

    level: str
    landmarks: Points
    found: Vertebra | None
    iou: float

    @property
    def named(self) -> bool:
        return self.found is not None and self.found.level == self.level


def match_bodies(
    truth: Mapping[str, Points], found: Sequence[Vertebra], iou: float = MATCH_IOU, plane: Points = PICTURE
) -> list[Match]:
    """A body is found if the box around some vertebra's landmarks overlaps its own by `iou`, on the axes of `plane`."""
    true_boxes, found_boxes = (
        torch.from_numpy(boxes(np.reshape(bodies, (-1, 6, plane.shape[1])) @ plane.T))
        for bodies in (list(truth.values()), [one.landmarks for one in found])
    )
    overlaps = box_iou(true_boxes, found_boxes).numpy()
    return [
        Match(level, body, found[own.argmax()] if best >= iou else None, best)
        for (level, body), own in zip(truth.items(), overlaps, strict=True)
        for best in [float(own.max(initial=0))]
    ]


def height_errors(matches: Sequence[Match]) -> NDArray[np.float64]:
    """(bodies found, 3): each height's error, as a share of the true one."""
    return np.array([one.found.heights / heights(one.landmarks) - 1 for one in matches if one.found])


def landmark_gaps(true: Points, found: Points) -> NDArray[np.float64]:
    """In the body's own plane, as the choice between two slices is no error."""
    return np.asarray(np.linalg.norm((found - true) @ axes(true).T, axis=1))


def landmark_errors(truth: Mapping[str, Points], found: Sequence[Vertebra]) -> NDArray[np.float64]:
    """For each true body, its landmarks' mean distance from those found at its level, in body depths and at most 1.

    So a body that is missed or misnamed counts as 1. One that has no level is compared with the nearest.
    """

    def error(level: str, body: Points) -> float:
        others = [one.landmarks for one in found if one.level == level or level not in LEVELS]
        gaps = [landmark_gaps(body, other) / depth(body) for other in others]
        return min((float(gap.clip(max=1).mean()) for gap in gaps), default=1.0)

    return np.array([error(*pair) for pair in truth.items()])


def count_invented(truth: Mapping[str, Points], found: Sequence[Vertebra]) -> int:
    """Those found between the first and last true bodies, beyond one for each. The truth need not cover the spine."""
    return max(len(_between(np.array(list(truth.values())), found)) - len(truth), 0)


def false_bodies(matches: Sequence[Match], found: Sequence[Vertebra]) -> list[Vertebra]:
    """Those that match nothing, and lie along an unbroken run of true bodies."""
    bodies = np.array([one.landmarks for one in matches])
    runs = np.split(bodies, np.flatnonzero(np.diff(places(bodies)) > 1) + 1)
    judged = {one for run in runs for one in _between(run, found)} - {one.found for one in matches}
    return [one for one in found if one in judged]


def identified_mm(level: str, centroid: Points, found: Sequence[Vertebra]) -> float | None:
    """VerSe's rule: the nearest centre must have this level and lie within 20 mm. If so, its distance."""
    gaps = {one: float(np.linalg.norm(centre(one.landmarks) - centroid)) for one in found}
    nearest = min(gaps, key=gaps.__getitem__, default=None)
    return gaps[nearest] if nearest and nearest.level == level and gaps[nearest] < IDENTIFIED_MM else None


def _between(bodies: Points, found: Sequence[Vertebra]) -> list[Vertebra]:
    along = centre(bodies) @ (down := axes(bodies)[:, 1].mean(axis=0))
    spare = depth(bodies).mean() / 3
    return [one for one in found if along.min() - spare < centre(one.landmarks) @ down < along.max() + spare]
