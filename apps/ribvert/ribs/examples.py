"""A labelled scan, laid out for quick sampling of training patches."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from ribvert.imaging.geometry import Grid, Points, Z
from ribvert.imaging.resample import resample, sample
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.ribs.names import LABELS, PAIRS, UNKNOWN
from ribvert.ribs.network import HU_LIMITS
from ribvert.ribs.painted import centrelines_of

# Columns of Example.marks.
OWNER = 0  # the label of the rib within two voxels, or UNKNOWN
NEAR = 1  # 1 within one voxel of a rib
CENTRALITY = 2  # 255 on a centreline, falling off to the sides
AIR = 3
LUNG, AROUND_BODY = 1, 2  # values of AIR

CORE_SIGMA_MM = 2.2
HEADS_APART_MM = 55.0  # the heads of a pair are closer than this, and its front ends are not


@dataclass(frozen=True, eq=False, kw_only=True)
class Example:
    field: Grid  # what the scan covers
    grid: Grid
    hu: Tensor  # (1, i, j, k)
    half_hu: Tensor  # the same at half the resolution
    rib: Tensor  # (1, i, j, k): the share of each voxel that is rib
    marks: Tensor  # (i, j, k, 4) bytes
    centrelines: dict[int, Points]  # by label value; the pieces of a broken rib follow each other
    spine: Points  # midpoints between the heads of each pair, from foot to head
    other_bone: Points  # bright voxels that are known not to be rib

    def read(self, volume: Tensor, points: Tensor) -> Tensor:
        """Interpolate `hu` or `rib`. They may lie on the disk at half precision, so only what is needed is touched."""
        if not len(points):
            return torch.zeros(0)
        box = box_around(self.grid, torch.stack(points.T.contiguous().aminmax(dim=1)).numpy(), 1)
        return sample(volume[:, *box].float(), self.grid.cropped(box), points)[0]


def prepare(scan: Scan, labels: NDArray[np.uint8], spacing_mm: float) -> Example:
    """`labels` is on the scan's grid and holds our label values, or UNKNOWN."""
    grid = scan.grid.upright_cover(spacing_mm, multiple=2)
    hu = resample(scan.voxels, scan.grid, grid, limits=HU_LIMITS)
    labelled = (labels > 0) & (labels != UNKNOWN)
    rib = resample(labelled, scan.grid, grid, limits=(0, 1))
    unknown = resample(labels == UNKNOWN, scan.grid, grid, limits=(0, 1)).numpy() > 0.3

    given = np.argwhere(labelled)
    inside = np.argwhere(rib.numpy() >= 0.5)
    inside = inside[scan.grid.depth_mm(grid.to_mm(inside)) > 0]
    values = np.zeros(grid.shape, np.uint8)
    marks = np.zeros((*grid.shape, 4), np.uint8)
    centrelines = {}
    if len(given):
        owners = labels[tuple(given[KDTree(scan.grid.to_mm(given)).query(grid.to_mm(inside))[1]].T)]
        values[tuple(inside.T)] = owners
        pieces = {int(v): [*centrelines_of(grid.to_mm(inside[owners == v]), spacing_mm)] for v in np.unique(owners)}
        centrelines = {value: np.concatenate(own) for value, own in pieces.items() if own}
        close = _spread(values)
        marks[..., OWNER] = _spread(close)
        marks[..., NEAR] = close > 0
        lines = np.concatenate([np.empty((0, 3)), *centrelines.values()])  # a rib's tip alone has none
        distance, _ = KDTree(lines).query(grid.to_mm(np.argwhere(close)))
        marks[close > 0, CENTRALITY] = 255 * np.exp(-0.5 * (distance / CORE_SIGMA_MM) ** 2)
    marks[unknown & (values == 0), OWNER] = UNKNOWN
    marks[..., AIR] = _air(hu.numpy())
    return Example(
        field=scan.grid,
        grid=grid,
        hu=hu[None],
        half_hu=functional.avg_pool3d(hu[None], 2),
        rib=rib[None],
        marks=torch.from_numpy(marks),
        centrelines=centrelines,
        spine=_spine(centrelines),
        other_bone=grid.to_mm(np.argwhere((hu.numpy() > 180) & (marks[..., OWNER] == 0))[::7]),
    )


def _spread(values: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.where(values > 0, values, ndimage.maximum_filter(values, 3))


def _air(hu: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Air that the body encloses in its axial slice is lung (or bowel); the rest is around the body."""
    air = hu < -300
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[:, 1, 1] = in_plane[1, :, 1] = True
    regions, count = ndimage.label(air, in_plane)
    kinds = np.full(count + 1, LUNG, np.uint8)
    kinds[regions[[0, -1]]] = kinds[regions[:, [0, -1]]] = AROUND_BODY
    kinds[0] = 0
    # The rim, where air and tissue share a voxel, belongs to the air.
    return np.asarray(ndimage.maximum_filter(kinds[regions], 3))


def _spine(centrelines: dict[int, Points]) -> Points:
    middles = [np.empty((0, 3))]
    for number in range(1, PAIRS + 1):
        left, right = (centrelines.get(LABELS[f"rib_{side}_{number}"]) for side in ("left", "right"))
        if left is not None and right is not None:
            distance, nearest = KDTree(right).query(left)
            if distance.min() < HEADS_APART_MM:
                middles.append((left[distance.argmin()] + right[nearest[distance.argmin()]])[None] / 2)
    spine = np.concatenate(middles)
    return np.asarray(spine[spine[:, Z].argsort()])
