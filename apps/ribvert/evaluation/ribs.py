"""Scoring a rib label map against a reference on the same grid, and centrelines against known ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid, Points
from ribvert.ribs.names import LABELS, UNKNOWN
from ribvert.ribs.painted import Painted

IN_VIEW_ML = 0.5  # less of a rib than this is a sliver at the scan's edge, and is not scored
RIGHT_SHARE = 0.7
KEPT_SHARE = 0.9
STRAY_MM = 10.0
ON_LINE_MM = 5.0


@dataclass(frozen=True, kw_only=True)
class RibScore:
    name: str
    dice: float
    recall: float  # share of the reference's voxels that got this rib's label
    purity: float  # the same among those that got any label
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
    invented: tuple[str, ...]  # the ribs in view that the reference has nothing of

    @property
    def numbers_kept(self) -> bool:
        return not self.invented and all(rib.purity > KEPT_SHARE for rib in self.ribs)


def score_ribs(reference: NDArray[np.uint8], found: NDArray[np.uint8], grid: Grid) -> CageScore:
    """Voxels that the reference marks UNKNOWN count neither way."""
    at = Painted.of(reference | found, grid).at
    at = at[reference[tuple(at.T)] != UNKNOWN]
    truth, given, points = reference[tuple(at.T)], found[tuple(at.T)], grid.to_mm(at)
    scores, invented = [], []
    for name, value in LABELS.items():
        wanted, got = truth == value, given == value
        if wanted.sum() * grid.voxel_ml >= IN_VIEW_ML:
            both, labelled = int((wanted & got).sum()), given[wanted & (given > 0)]
            score = RibScore(
                name=name,
                dice=2 * both / int(wanted.sum() + got.sum()),
                recall=both / int(wanted.sum()),
                purity=both / max(len(labelled), 1),
                mostly_named=int(np.bincount(labelled, minlength=1).argmax()),
                farthest_miss_mm=float(_gaps(points[wanted & ~got], points[got]).max(initial=0)),
            )
            scores.append(score)
        elif not wanted.any() and got.sum() * grid.voxel_ml >= IN_VIEW_ML:
            invented.append(name)
    stray = np.isinf(_gaps(points[truth == 0], points[truth > 0], STRAY_MM))
    return CageScore(tuple(scores), float(stray.sum() * grid.voxel_ml), tuple(invented))


def compare_lines(true: Points, found: Points) -> tuple[float, float]:
    """Chamfer distance and line Dice, of evenly spaced points."""
    there, back = _gaps(true, found), _gaps(found, true)
    return float(there.mean() + back.mean()) / 2, float(np.mean(np.append(there, back) <= ON_LINE_MM))


def _gaps(points: Points, others: Points, within_mm: float = np.inf) -> NDArray[np.float64]:
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)
    return np.asarray(tree.query(points, distance_upper_bound=within_mm)[0])
