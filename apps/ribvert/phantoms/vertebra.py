"""One vertebra: its body, arch and processes, and the six landmarks of its body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ribvert.imaging.geometry import Points
from ribvert.phantoms.canvas import FLUID, Canvas, Field, curve

CANAL_MM = 8.0
DISC_HU = 85.0


@dataclass(frozen=True, kw_only=True)
class Vertebra:
    y: float
    z: float
    half_width: float
    half_depth: float
    heights: tuple[float, float, float]  # anterior, middle and posterior
    tilt: float  # radians; positive when the front is lower than the back
    transverse_tip: tuple[float, float]  # from the midline, and behind the body's back wall
    spinous_tip: tuple[float, float]  # behind the body's back wall, and below its centre

    def at(self, offsets: ArrayLike) -> Points:
        """Points given sideways, backwards and upwards from the body's centre, in the vertebra's own frame."""
        cos, sin = np.cos(self.tilt), np.sin(self.tilt)
        return np.asarray(np.asarray(offsets) @ [[1, 0, 0], [0, cos, sin], [0, -sin, cos]] + (0, self.y, self.z))

    def landmarks(self) -> dict[str, Points]:
        places = zip(("anterior", "middle", "posterior"), (-1, 0, 1), self.heights, strict=True)
        return {
            f"{place}_{plate}": self.at((0, back * self.half_depth, up * height / 2))
            for place, back, height in places
            for plate, up in (("superior", 1), ("inferior", -1))
        }

    def draw_disc(self, canvas: Canvas) -> None:
        """The disc below, and the spinal canal at this level."""
        drop = max(self.heights) / 2 + 2
        canvas.paint(canvas.ellipsoid(self.at((0, 0, -drop)), (self.half_width + 1, self.half_depth + 1, 10)), DISC_HU)
        canal = self.at([(0, self.half_depth + CANAL_MM, up) for up in (drop, -drop)])
        canvas.paint(canvas.tube(curve(*canal), CANAL_MM), FLUID)

    def draw(self, canvas: Canvas, cortex_hu: float, marrow_hu: float, label: int = 0) -> None:
        wall, height = self.half_depth, self.heights[2]
        lamina = wall + 2 * CANAL_MM + 2.5
        spinous = [(0, lamina, -0.2 * height), (0, wall + self.spinous_tip[0], -self.spinous_tip[1])]
        parts = [canvas.tube(curve(*self.at(spinous)), np.multiply(height, (0.35, 0.3, 0.35)), (4, 2.5, 4), (1, 0, 0))]
        for side in (1, -1):
            root = (side * (CANAL_MM + 4), wall + CANAL_MM, 0.15 * height)
            arch = curve(*self.at([(side * (CANAL_MM + 2), wall - 4, 0.2 * height), root, spinous[0]]))
            tip = (side * self.transverse_tip[0], wall + self.transverse_tip[1], 0.25 * height)
            joint = [(side * (CANAL_MM + 4), wall + CANAL_MM + 4, up * height) for up in (0.6, -0.6)]
            parts += [
                canvas.tube(
                    arch, np.multiply(height, (0.3, 0.3, 0.45)), 3.2, np.cross(np.gradient(arch, axis=0), (0, 0, 1))
                ),
                canvas.tube(curve(*self.at([root, tip])), (6, 4.5, 5.5), (4.5, 3.5, 4)),
                canvas.tube(curve(*self.at(joint)), 5, 3.5),
            ]
        for part in parts:
            canvas.bone(part, cortex_hu, 1.5 * marrow_hu, label=label)
        centre, reach = self.at((0, 0, 0)), max(self.half_width, self.half_depth + height / 2)
        body = canvas.solid(self._body_distance, centre - reach, centre + reach)
        canvas.bone(body, 0.7 * cortex_hu, marrow_hu, cortex_mm=1.1, label=label)

    def _body_distance(self, x: Field, y: Field, z: Field) -> Field:
        cos, sin = np.cos(self.tilt), np.sin(self.tilt)
        back, up = (y - self.y) * cos + (z - self.z) * sin, (z - self.z) * cos - (y - self.y) * sin
        front, middle, rear = self.heights
        u = np.clip(back / self.half_depth, -1, 1)
        half_height = (middle + u * (rear - front) / 2 + u**2 * ((rear + front) / 2 - middle)) / 2
        waist = 1.5 * np.clip(1 - (up / half_height) ** 2, 0, 1)
        radius = (np.abs(x / self.half_width) ** 2.5 + np.abs(back / self.half_depth) ** 2.5) ** 0.4
        return np.asarray(np.maximum((radius - 1) * self.half_depth + waist, np.abs(up) - half_height))
