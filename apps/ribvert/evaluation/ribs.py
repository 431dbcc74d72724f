"""Scoring a rib label map against a reference on the same grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid
from ribvert.ribs.names import LABELS, UNKNOWN

IN_VIEW_ML = 0.5  # less of a rib than this is a sliver at the scan's edge, and is not scored
RIGHT_SHARE = 0.7
STRAY_MM = 10.0


@dataclass(frozen=True, kw_only=True)
class RibScore:
    name: str
    dice: float
    recall: float  # share of the reference's voxels that got this rib's label
    mostly_named: int  # the label that the reference's voxels got most often, background aside; 0 if none
    farthest_miss_mm: float  # from a reference voxel to this rib's label; large when an end is missing

    @property
    def named_right(self) -> bool:
        return self.mostly_named == LABELS[self.name]

    @property
    def right(self) -> bool:
        """RibSeg's label accuracy counts a rib when over 70% of its voxels have the right label."""
        return self.recall > RIGHT_SHARE


@dataclass(frozen=True)
class CageScore:
    ribs: tuple[RibScore, ...]
    stray_ml: float  # labelled as rib, but over 10 mm from every reference rib


def score_ribs(reference: NDArray[np.uint8], found: NDArray[np.uint8], grid: Grid) -> CageScore:
    """Voxels that the reference marks UNKNOWN count neither way."""
    at = np.argwhere((reference | found).astype(bool) & (reference != UNKNOWN))
    truth, given, points = reference[tuple(at.T)], found[tuple(at.T)], grid.to_mm(at)
    scores = []
    for name, value in LABELS.items():
        wanted, got = truth == value, given == value
        if wanted.sum() * grid.voxel_ml >= IN_VIEW_ML:
            both = int((wanted & got).sum())
            misses, _ = KDTree(points[got]).query(points[wanted & ~got])
            dice, recall = 2 * both / int(wanted.sum() + got.sum()), both / int(wanted.sum())
            named, miss = int(np.bincount(given[wanted & (given > 0)], minlength=1).argmax()), misses.max(initial=0)
            scores.append(RibScore(name=name, dice=dice, recall=recall, mostly_named=named, farthest_miss_mm=miss))
    distances, _ = KDTree(points[truth > 0]).query(points[truth == 0], distance_upper_bound=STRAY_MM)
    return CageScore(tuple(scores), float(np.isinf(distances).sum() * grid.voxel_ml))
