"""The painted voxels of a rib label map, which are few, and the ribs that they show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid, Points, X, Y, Z
from ribvert.imaging.polyline import evenly
from ribvert.ribs.cage import Rib
from ribvert.ribs.names import LABELS, Side
from ribvert.ribs.spine import Spine

COARSE_MM = 2.0
ON_MASK_MM = 4.0
WIDEST_MM = 14.0  # from a centreline to the rim of its mask; first ribs and front ends are broad
SPINE_AHEAD_MM = 35.0  # of the ribs' hindmost point
BESIDE_SPINE_MM, SLAB_MM = 45.0, 30.0
SLAB_PLANES = 64  # searched at a time, so that a whole-body map is not copied


@dataclass(frozen=True, eq=False)
class Painted:
    grid: Grid
    at: NDArray[np.int32]  # (voxels, 3)
    values: NDArray[np.uint8]

    @classmethod
    def of(cls, label_map: NDArray[np.uint8], grid: Grid) -> Painted:
        plane = label_map.shape[0] * label_map.shape[1]
        slabs = (
            (first, label_map[:, :, first : first + SLAB_PLANES]) for first in range(0, label_map.shape[2], SLAB_PLANES)
        )
        found = np.concatenate([np.flatnonzero((slab != 0).ravel("F")) + first * plane for first, slab in slabs])
        at = np.unravel_index(found, label_map.shape, "F")
        return cls(grid, np.stack(at, axis=1).astype(np.int32), label_map[at].astype(np.uint8))

    @cached_property
    def points(self) -> Points:
        return self.grid.to_mm(self.at)

    def label_map(self) -> NDArray[np.uint8]:
        label_map = np.zeros(self.grid.shape, np.uint8, order="F")
        label_map[tuple(self.at.T)] = self.values
        return label_map

    def renamed(self, before: Sequence[Rib], after: Sequence[Rib]) -> Painted:
        """Ribs that share a value, as unnumbered ones do, are told apart by the nearest centreline."""
        values = self.values.copy()
        for value in {old.value for old, new in zip(before, after, strict=True) if old.value != new.value}:
            ribs, own = (
                [new for old, new in zip(before, after, strict=True) if old.value == value],
                self.values == value,
            )
            owners = np.concatenate([np.full(len(rib.centerline), rib.value) for rib in ribs])
            values[own] = owners[KDTree(np.concatenate([rib.centerline for rib in ribs])).query(self.points[own])[1]]
        return replace(self, values=values)

    def rough_spine(self) -> Spine:
        """For a scan in which the model found none. It follows the backs of the ribs near the midline."""
        middle = (self.points[:, X].min() + self.points[:, X].max()) / 2
        aside = np.abs(self.points[:, X] - middle)
        near = self.points[aside < aside.min() + BESIDE_SPINE_MM]
        slabs = near[:, Z] // SLAB_MM
        backs = [(near[slabs == one, Y].max(), (one + 0.5) * SLAB_MM) for one in np.unique(slabs)]
        return Spine(np.array([[middle, y - SPINE_AHEAD_MM, z] for y, z in backs]))

    def ribs(self, traced: Sequence[Rib], spine: Spine) -> tuple[Rib, ...]:
        """Those that someone painted. Where `traced` centrelines fit a mask they are kept, as they cross its gaps."""
        ribs = []
        for name, value in LABELS.items():
            if (own := self.values == value).any():
                side: Side = "left" if "left" in name else "right"
                kind = name.rpartition("_")[2]
                number = int(kind) if kind.isdecimal() else None
                voxels = _thinned(self.points[own])
                if not (lines := _fitting(traced, voxels)):
                    pieces = _outwards(centrelines_of(voxels, max(COARSE_MM, *self.grid.spacing_mm)), spine)
                    lines = [np.concatenate(pieces)] if number and pieces else pieces
                ribs += [Rib(side=side, number=number, extra=kind == "extra", centerline=evenly(one)) for one in lines]

        def place(rib: Rib) -> tuple[str, float, float]:
            height = rib.centerline[0, Z]
            above = [
                one.number for one in ribs if one.side == rib.side and one.number and one.centerline[0, Z] > height
            ]
            return rib.side, rib.number or max(above, default=0) + 0.5, -height

        return tuple(sorted(ribs, key=place))


def centrelines_of(voxels: Points, spacing_mm: float) -> Iterator[Points]:
    """Points about 1 mm apart along the middle of each long piece of one rib's voxels."""
    tree = KDTree(voxels)
    graph = tree.sparse_distance_matrix(tree, 1.8 * spacing_mm, output_type="coo_matrix").tocsr()
    _, piece = sparse.csgraph.connected_components(graph)
    for index in np.flatnonzero(np.bincount(piece) >= 20):
        members = np.flatnonzero(piece == index)
        end = members[sparse.csgraph.dijkstra(graph, indices=members[0])[members].argmax()]
        from_end = sparse.csgraph.dijkstra(graph, indices=end)[members]
        from_other = sparse.csgraph.dijkstra(graph, indices=members[from_end.argmax()])[members]
        # Equal differences between the two distances make cuts that lie square across the rib.
        along = (from_end - from_other) / 2
        weights = np.exp(-0.5 * ((np.arange(along.min(), along.max())[:, None] - along) / 3) ** 2)
        yield weights @ voxels[members] / weights.sum(axis=1, keepdims=True)


def _thinned(points: Points) -> Points:
    """The mean of those in each small cube."""
    cubes = ((points - points.min(axis=0)) // COARSE_MM).astype(int)
    _, cube = np.unique(np.ravel_multi_index(tuple(cubes.T), cubes.max(axis=0) + 1), return_inverse=True)
    return np.stack([np.bincount(cube, values) / np.bincount(cube) for values in points.T], axis=1)


def _fitting(traced: Sequence[Rib], voxels: Points) -> list[Points]:
    """The centrelines that run in these voxels, if together they account for them."""
    tree = KDTree(voxels)
    inside = (tree.query(rib.centerline, distance_upper_bound=ON_MASK_MM)[0] < np.inf for rib in traced)
    lines = [rib.centerline for rib, own in zip(traced, inside, strict=True) if own.mean() > 0.7]
    return lines if lines and np.mean(KDTree(np.concatenate(lines)).query(voxels)[0] < WIDEST_MM) > 0.97 else []


def _outwards(pieces: Iterator[Points], spine: Spine) -> list[Points]:
    turned = [one if np.diff(spine.sweep_degrees(one[[0, -1]])) >= 0 else one[::-1] for one in pieces if len(one) > 1]
    return sorted(turned, key=lambda one: float(spine.sweep_degrees(one[:1])[0]))
