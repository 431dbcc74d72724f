"""Telling a body that the scan cuts off from one that has collapsed."""

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.landmarks import axes, depth
from ribvert.vertebrae.morphometry import deformity

# How far past each endplate the scan must go on, in body depths. A body that meets the edge and seems low is cut.
NORMAL_MARGIN, LOW_MARGIN = -0.02, 0.06
BEYOND = (0, 0.05, 0.15, 0.3)  # where padding must be blank, from that margin on; a gas-filled disc is thinner
AIR_HU = -850
OUTWARDS = np.array([-1, -1, -1, 1, 1, 1])[:, None]


def landmarks_in_view(bodies: Points, scan: Scan, is_ct: bool) -> NDArray[np.bool_]:
    """(bodies, 6). The scan ends at its faces, and where the padding of a turned image begins."""
    seen = []
    for at, body in enumerate(bodies):
        low = deformity(body, [bodies[other] for other in (at - 1, at + 1) if 0 <= other < len(bodies)]).grade > 0
        reach = np.add(BEYOND, LOW_MARGIN if low else NORMAL_MARGIN)[:, None, None] * depth(body)
        indices = np.rint(scan.grid.to_index(body + reach * OUTWARDS * axes(body)[1])).astype(int)
        inside = ((indices >= 0) & (indices < scan.grid.shape)).all(axis=-1)
        values = scan.voxels[tuple(np.moveaxis(indices.clip(0, np.array(scan.grid.shape) - 1), -1, 0))].astype(float)
        # Black cortex is no padding: without a Hounsfield scale, only the column's two ends are in doubt.
        blank = values < AIR_HU if is_ct else (values == 0) & ((at == len(bodies) - 1) - (at == 0) == OUTWARDS.T)
        seen.append(inside[0] & ~(blank[1] & (blank | ~inside)[2:].all(axis=0)))
    return np.array(seen)
