"""The line between the left and right rib heads, and positions in the chest measured from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Points, X, Y, Z
from ribvert.imaging.polyline import length_mm
from ribvert.ribs.names import Side

HEAD_REACH_MM = 36.0  # a rib's head lies 15 to 28 mm from the line
SAME_SPINE_MM = 30.0  # voxels closer than this belong to one stretch
SMOOTHING_MM = 7.0
# Seen from an axis this far in front of the spine, every rib, even the first, turns steadily from head to front end.
AXIS_AHEAD_MM = 45.0


@dataclass(frozen=True, eq=False)
class Spine:
    line: Points  # from foot to head, with z rising

    def offset(self, points: Points) -> NDArray[np.float64]:
        """(x, y) from the spine at each point's own height."""
        spine = [np.interp(points[:, Z], self.line[:, Z], self.line[:, axis]) for axis in (X, Y)]
        return np.asarray(points[:, :Z] - np.stack(spine, axis=1))

    def side(self, line: Points) -> Side:
        return "left" if self.offset(line)[:, X].mean() > 0 else "right"

    def sweep_degrees(self, points: Points) -> NDArray[np.float64]:
        """How far round the chest each point is, on either side: 0 at the spine and 180 at the sternum."""
        x, y = self.offset(points).T
        return np.asarray(np.degrees(np.arctan2(np.abs(x), y + AXIS_AHEAD_MM)))

    def nearest(self, point: Points) -> tuple[float, float]:
        """The distance from a point to the line, and how far up the line that is, in millimetres."""
        distances = np.linalg.norm(self.line - point, axis=1)
        return float(distances.min()), length_mm(self.line[: distances.argmin() + 1])


def fit_spine(points: Points, weights: NDArray[np.float32]) -> Spine | None:
    """The line through the largest stretch of spine voxels, and through any others that continue it."""
    if len(points) < 6:
        return None
    tree = KDTree(points)
    _, stretch = sparse.csgraph.connected_components(tree.sparse_distance_matrix(tree, SAME_SPINE_MM))
    sizes = np.bincount(stretch)
    kept = stretch == sizes.argmax()
    for index in np.argsort(-sizes)[1:]:
        own, known = points[stretch == index], points[kept]
        gaps = own[:, None] - known
        x, y, z = np.abs(gaps.reshape(-1, 3)[np.linalg.norm(gaps, axis=2).argmin()])
        if len(own) >= 6 and np.hypot(x, y) < z and not np.isin(own[:, Z], known[:, Z]).any():
            kept |= stretch == index
    points, weights = points[kept], weights[kept]

    levels = np.unique(points[:, Z])
    shares = weights * np.exp(-0.5 * ((levels[:, None] - points[:, Z]) / SMOOTHING_MM) ** 2)
    centres = shares @ points / shares.sum(axis=1, keepdims=True)
    # A rib's head may lie a little beyond the last voxel found.
    heights = np.arange(levels[0] - 12, levels[-1] + 12)
    return Spine(np.stack([*(np.interp(heights, levels, centres[:, axis]) for axis in (X, Y)), heights], axis=1))
