"""The standard body's spine and rib cage, in life-size millimetres from the first thoracic vertebra."""

from dataclasses import dataclass

import numpy as np

from ribvert.imaging.geometry import Points
from ribvert.phantoms.canvas import Field, curve
from ribvert.phantoms.vertebra import Vertebra

# The body's centre (y, z), half-width and half-depth; then the tips of the transverse and spinous processes.
COLUMN = {
    "C2": (-32, 92, 10, 8, (24, -6), (34, 6)),
    "C3": (-32, 76, 11, 8, (25, -7), (28, 6)),
    "C4": (-31, 60, 11, 8, (26, -7), (28, 6)),
    "C5": (-29, 44, 12, 8, (27, -6), (30, 6)),
    "C6": (-25, 28, 13, 8.5, (28, -5), (37, 8)),
    "C7": (-19, 12, 14, 8.5, (32, 3), (46, 12)),
    "T1": (-11, -4, 15, 9, (35, 11), (47, 15)),
    "T2": (0, -21, 15, 10, (33, 15), (46, 18)),
    "T3": (12, -39, 14, 11, (31, 18), (45, 22)),
    "T4": (23, -58, 14, 11.5, (30, 20), (44, 25)),
    "T5": (31, -79, 14, 12, (30, 22), (43, 29)),
    "T6": (36, -100, 15, 13, (30, 23), (42, 32)),
    "T7": (39, -122, 15.5, 13.5, (30, 24), (42, 33)),
    "T8": (38, -144, 16, 14, (29, 25), (42, 31)),
    "T9": (35, -167, 17, 14.5, (28, 26), (42, 26)),
    "T10": (31, -191, 18, 15, (27, 26), (42, 20)),
    "T11": (25, -216, 19, 15, (24, 24), (43, 15)),
    "T12": (17, -243, 20, 15.5, (22, 22), (45, 13)),
    "L1": (10, -273, 21, 16, (35, 15), (49, 13)),
    "L2": (3, -305, 22, 17, (40, 14), (52, 13)),
    "L3": (-3, -338, 23, 17, (45, 12), (53, 13)),
    "L4": (-7, -371, 24, 17, (42, 10), (50, 12)),
    "L5": (-5, -404, 25, 17, (45, 6), (44, 10)),
}

# Each pair lies on a ring round the chest: the ring's back (y), half-width and front (y); how far round it the bone
# reaches, in degrees; how much it drops for each millimetre outwards; and the shaft's two half-axes.
RINGS = (
    (2, 66, -76, 142, 0.00, 8.5, 3.0),
    (21, 92, -88, 150, 0.05, 6.5, 3.3),
    (39, 107, -98, 148, 0.08, 6.0, 3.6),
    (54, 117, -106, 146, 0.10, 6.2, 3.8),
    (66, 123, -112, 142, 0.12, 6.6, 4.0),
    (75, 128, -116, 136, 0.14, 7.0, 4.1),
    (80, 133, -118, 128, 0.16, 7.2, 4.1),
    (82, 136, -118, 120, 0.18, 7.2, 4.0),
    (81, 137, -116, 111, 0.20, 7.2, 3.8),
    (77, 136, -113, 101, 0.24, 6.8, 3.6),
    (70, 133, -110, 80, 0.32, 5.8, 3.3),
    (61, 130, -106, 42, 0.48, 4.8, 2.9),
)
AXIS_Y = -28.0  # a vertical line on the midline that lies inside every ring


def column() -> dict[str, Vertebra]:
    y, z = np.array([row[:2] for row in COLUMN.values()], dtype=float).T
    tilts = 0.7 * np.arctan(np.gradient(y) / -np.gradient(z))
    heights = 0.78 * np.hypot(np.gradient(y), np.gradient(z))
    return {
        level: Vertebra(
            y=row[0],
            z=row[1],
            half_width=row[2],
            half_depth=row[3],
            heights=(0.96 * height, 0.9 * height, height),
            tilt=tilt,
            transverse_tip=row[4],
            spinous_tip=row[5],
        )
        for (level, row), tilt, height in zip(COLUMN.items(), tilts, heights, strict=True)
    }


@dataclass(frozen=True, kw_only=True)
class Ring:
    """The course of a left rib, continued to the front midline."""

    vertebra: Vertebra
    back: float
    half_width: float
    front: float
    droop: float
    slope: float  # the drop for each millimetre forwards

    @property
    def head(self) -> Points:
        body = self.vertebra
        return body.at((body.half_width + 3.5, 0.55 * body.half_depth, 0.3 * body.heights[2]))

    def at(self, degrees: Field) -> Points:
        """Points from the rib's angle (0) by the flank (90) to the front midline (180)."""
        sin, cos = np.abs(np.sin(np.radians(degrees))), np.cos(np.radians(degrees))
        angle_x, flank_y = 20 + 0.3 * self.half_width, 0.55 * self.back + 0.45 * self.front
        x = np.where(cos > 0, angle_x + (self.half_width - angle_x) * sin, self.half_width * sin**0.9)
        y = flank_y + cos * np.where(cos > 0, self.back - flank_y, flank_y - self.front)
        outwards = np.where(cos > 0, x, self.half_width) - 25
        return np.stack([x, y, self.head[2] + 2 - self.slope * (self.back - y) - self.droop * outwards], axis=-1)

    def rib(self, end_degrees: float) -> Points:
        shaft = self.at(np.linspace(0, end_degrees, int(end_degrees / 18) + 2))
        neck = self.head + (shaft[0] - self.head) * (0.48, 0.68, 0.2)
        return curve(self.head, neck, *shaft)


def depth_mm(rings: list[Ring], x: Field, y: Field, z: Field) -> Field:
    """How far inside the ribs a point lies, measured towards the axis. It is negative above the first ring."""
    bearings, heights = np.linspace(0, np.pi, 361), z.ravel()
    samples = []
    for ring in rings:
        points = ring.at(np.linspace(0, 180, 61))
        bearing = np.arctan2(points[:, 0], points[:, 1] - AXIS_Y)
        radius = np.hypot(points[:, 0], points[:, 1] - AXIS_Y)
        # Behind the spine, the wall runs straight across.
        straight = (ring.back - AXIS_Y) / np.cos(np.minimum(bearings, bearing[0]))
        curved = np.interp(bearings, bearing, radius)
        reach = np.where(bearings < bearing[0], straight, curved)
        samples.append([np.interp(bearings, bearing, points[:, 2]), reach])
    apex = [samples[0][0] + 14, np.zeros_like(bearings)]
    walls = np.array([apex, *samples])[::-1].transpose(2, 1, 0)
    table = np.array([np.interp(heights, *wall) for wall in walls], dtype=np.float32)
    row = (np.arctan2(np.abs(x), y - AXIS_Y) * (360 / np.pi) + 0.5).astype(np.intp)
    return np.asarray(table[row, np.arange(len(heights))] - np.sqrt(x**2 + (y - AXIS_Y) ** 2))
