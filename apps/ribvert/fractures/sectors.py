"""Which part of the chest wall a point is in."""

import numpy as np

from ribvert.fractures.finding import SECTORS, Sector
from ribvert.imaging.geometry import Points
from ribvert.ribs.spine import Spine

# The posterior and anterior axillary lines are taken to lie 25 degrees either side of straight out to the flank.
AXILLARY_LINES_DEGREES = (65.0, 115.0)


def sector_at(point: Points, spine: Spine) -> Sector:
    return SECTORS[int(np.digitize(spine.sweep_degrees(point[None])[0], AXILLARY_LINES_DEGREES))]
