"""Each rib's mask on the scan's own grid."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import lookup, sample, voxels_near
from ribvert.ribs.cage import Rib
from ribvert.ribs.painted import WIDEST_MM
from ribvert.ribs.pieces import Piece
from ribvert.ribs.predict import RibMap


def paint(label_map: NDArray[np.uint8], grid: Grid, found: RibMap, ribs: Mapping[Rib, Sequence[Piece]]) -> None:
    """Give each rib voxel to the nearest centreline, and draw the masks' edges at the scan's own resolution."""
    lines = [(rib.value, piece.line) for rib, pieces in ribs.items() for piece in pieces]
    values = np.concatenate([*(np.full(len(line), value, np.uint8) for value, line in lines), np.zeros(1, np.uint8)])
    _, nearest = KDTree(np.concatenate([line for _, line in lines])).query(found.points, distance_upper_bound=WIDEST_MM)
    at = np.rint(found.grid.to_index(found.points)).astype(int)
    owners = np.zeros(found.grid.shape, np.uint8)
    # The voxel nearest to a point inside a mask can itself be just outside, so owners reach one voxel further.
    for shift in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int), 0):
        owners.flat[np.ravel_multi_index(tuple((at + shift).T), owners.shape, mode="clip")] = values[nearest]

    voxels = voxels_near(found.points, found.grid.spacing_mm.max(), grid)
    points = torch.from_numpy(grid.to_mm(voxels)).float()
    inside = sample(found.probability, found.grid, points)[0] > 0.5
    label_map[tuple(voxels[inside.numpy()].T)] = lookup(torch.from_numpy(owners), found.grid, points[inside]).numpy()
