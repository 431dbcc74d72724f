"""Where centrelines end. A rib fades into its cartilage, and how far a trace follows it turns on the least noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import evenly, extended, length_mm, points_at
from ribvert.ribs.cage import Rib

BEYOND_MM = 8  # looked at past each end of the trace
ACROSS_MM, ALONG_MM = 3.0, 2.0  # spreads, within which voxels count towards a point
FULL = 0.3  # of a rib's median strength; thick slices can halve that of a real end
ROUND_TIP_MM = 3.7  # by which the ridge outruns the centreline
SHORTEST_MM = 3.0


def with_steady_ends(ribs: Sequence[Rib], points: Points, ridge: NDArray[np.float32]) -> Iterator[Rib]:
    """Each millimetre of a fading end counts by its strength. `ridge` is the centreline map's value at `points`."""
    lines = [evenly(extended(rib.centerline, BEYOND_MM), 1) for rib in ribs]
    distance, at = KDTree(np.concatenate(lines)).query(points, distance_upper_bound=2 * ACROSS_MM)
    starts = np.cumsum([len(line) for line in lines])
    sums = np.bincount(at, ridge * np.exp(-0.5 * (distance / ACROSS_MM) ** 2), starts[-1] + 1)
    for rib, line, own in zip(ribs, lines, np.split(sums, starts), strict=False):
        strength = gaussian_filter1d(own, ALONG_MM, mode="constant")
        shares = np.minimum(strength / (FULL * np.median(strength[BEYOND_MM:-BEYOND_MM]) + 1e-6), 1)
        # The running maximum keeps a gap within the rib from shortening it.
        inner, outer = (np.trapezoid(1 - np.maximum.accumulate(one)) + ROUND_TIP_MM for one in (shares, shares[::-1]))
        if (whole := length_mm(line)) - inner - outer < SHORTEST_MM:
            yield rib
        else:
            yield replace(rib, centerline=evenly(points_at(line, np.linspace(inner, whole - outer, len(line)))))
