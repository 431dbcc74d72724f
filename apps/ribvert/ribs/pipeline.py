"""From a CT in Hounsfield units to named ribs."""

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import lookup, sample, voxels_near
from ribvert.imaging.scan import Scan
from ribvert.learning.store import SHIPPED
from ribvert.ribs import tracing
from ribvert.ribs.assembly import NO_RIBS, assemble
from ribvert.ribs.cage import Rib, RibCage
from ribvert.ribs.pieces import Evidence, Piece, describe
from ribvert.ribs.predict import RibMap, RibModel

WIDEST_MM = 14.0  # from a centreline to the rim of its mask; first ribs and front ends are broad


@functools.cache
def shipped_model() -> RibModel:
    return RibModel(SHIPPED / "ribs")


def find_ribs(scan: Scan, progress: Callable[[float], None] | None = None, model: RibModel | None = None) -> RibCage:
    """Segment, trace and count. `progress` is told the fraction done."""
    report = progress or (lambda _: None)
    found = (model or shipped_model()).predict(scan, lambda done: report(0.7 * done))
    label_map = np.zeros_like(scan.voxels, dtype=np.uint8)
    if found is None:
        report(1.0)
        return RibCage(ribs=(), numbering="unanchored", label_map=label_map, grid=scan.grid, warnings=(NO_RIBS,))
    pieces = trace_pieces(found, scan.grid)
    cage = assemble(pieces, found.spine)
    report(0.85)
    if cage.ribs:
        _paint(label_map, scan.grid, found, cage.ribs)
    report(1.0)
    return RibCage(
        ribs=tuple(cage.ribs), numbering=cage.numbering, label_map=label_map, grid=scan.grid, warnings=cage.warnings
    )


def trace_pieces(found: RibMap, field: Grid) -> list[Piece]:
    lines = tracing.outwards(tracing.trace(found.points, found.rib * found.core), found.spine)
    tree = KDTree(found.points, balanced_tree=False)
    pieces = []
    for line in tracing.bridge(lines, found.spine):
        _, at = tree.query(line)
        evidence = Evidence(**{name: float(getattr(found, name)[at].mean()) for name in vars(Evidence())})
        pieces.append(describe(tracing.evenly(line), evidence, found.spine, field))
    return pieces


def _paint(label_map: NDArray[np.uint8], grid: Grid, found: RibMap, ribs: Mapping[Rib, Sequence[Piece]]) -> None:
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
