"""A traced stretch of rib, with what the network and its position say about it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.polyline import length_mm
from ribvert.ribs.names import Side
from ribvert.ribs.spine import HEAD_REACH_MM, Spine

AT_EDGE_MM = 6.0
NEXT_HEAD_MM = 36.0  # the lowest heads are 27 to 33 mm apart


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Means over the voxels on a piece's centreline."""

    rib: float = 1.0
    first: float = 0.0
    twelfth: float = 0.0
    place: float = 6.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece:
    line: Points  # evenly spaced, from the spine outwards
    side: Side
    sweep: NDArray[np.float64]  # degrees round the chest, for each point
    length_mm: float
    head_level_mm: float | None  # how far up the spine it starts; None if it starts elsewhere
    enters_view: bool  # it starts at the edge of the scan
    leaves_view: bool
    room_below: bool  # the scan goes on far enough to show whether another rib starts below this one
    evidence: Evidence

    @property
    def rooted(self) -> bool:
        return self.head_level_mm is not None

    @property
    def cut_by_scan(self) -> bool:
        return self.enters_view or self.leaves_view


def total_length_mm(pieces: Iterable[Piece]) -> float:
    return sum(piece.length_mm for piece in pieces)


def describe(line: Points, evidence: Evidence, spine: Spine, field: Grid) -> Piece:
    distance, level = spine.nearest(line[0])
    depth = field.depth_mm(line)
    return Piece(
        line=line,
        side=spine.side(line),
        sweep=spine.sweep_degrees(line),
        length_mm=length_mm(line),
        head_level_mm=level if distance < HEAD_REACH_MM else None,
        enters_view=bool(depth[0] < AT_EDGE_MM),
        leaves_view=bool(depth[-1] < AT_EDGE_MM),
        room_below=distance < HEAD_REACH_MM and bool(field.depth_mm(np.subtract(line[0], (0, 0, NEXT_HEAD_MM))) > 0),
        evidence=evidence,
    )
