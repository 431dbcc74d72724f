"""A small lumbar CT whose vertebral landmarks are known."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan
from ribvert.phantoms import flesh
from ribvert.phantoms.canvas import Build, Canvas, curve
from ribvert.phantoms.thorax import COLUMN
from ribvert.phantoms.vertebra import Vertebra
from ribvert.vertebrae.landmarks import NAMES

LEVELS = ("L1", "L2", "L3", "L4", "L5")
DISC_MM = 9.0


@dataclass(frozen=True, eq=False)
class SpinePhantom:
    scan: Scan
    label_map: NDArray[np.uint8]  # 1 to 5 for L1 to L5
    landmarks: dict[str, dict[str, Points]]  # by level, then by name, such as "anterior_superior"
    sacrum: dict[str, Points]  # those of S1

    @property
    def bodies(self) -> Points:
        """The landmarks of L1 to S1, as (6, 6, 3)."""
        return np.array([[body[name] for name in NAMES] for body in (*self.landmarks.values(), self.sacrum)])


def spine_phantom(
    seed: int = 0, *, spacing_mm: ArrayLike = 1.5, wedges: Mapping[str, float] | None = None, width_mm: float = 140
) -> SpinePhantom:
    """Draw L1 to the sacrum. `wedges` gives the share of its anterior height that a level has lost."""
    rng = np.random.default_rng(seed)
    canvas = Canvas((-width_mm / 2, -125, -470), (width_mm / 2, 105, -245), spacing_mm, Build())
    cortex_hu, marrow_hu = rng.uniform((750, 110), (1100, 230))
    tilts = np.radians(np.array([-12, -10, -4, 5, 17, 34]) * rng.uniform(0.7, 1.25))
    heights = rng.uniform(25, 28) + rng.uniform(-1, 1, len(tilts))

    vertebrae: list[Vertebra] = []
    centre = np.array([8.0, -273.0])
    for level, tilt, height in zip((*LEVELS, "S1"), tilts, heights, strict=True):
        *_, half_width, half_depth, transverse_tip, spinous_tip = COLUMN.get(level, COLUMN["L5"])
        step = np.array([np.sin(tilt), -np.cos(tilt)]) * (height + DISC_MM) / 2
        if vertebrae:
            centre += step
        loss = (wedges or {}).get(level, 0.0)
        vertebrae.append(
            Vertebra(
                y=centre[0],
                z=centre[1],
                half_width=half_width,
                half_depth=half_depth,
                heights=(height * (1 - loss), 0.92 * height * (1 - loss / 2), height),
                tilt=tilt,
                transverse_tip=transverse_tip,
                spinous_tip=spinous_tip,
            )
        )
        centre += step

    flesh.draw_trunk(canvas, fat_mm=rng.uniform(6, 18))
    *lumbar, base = vertebrae
    for vertebra in lumbar:
        vertebra.draw_disc(canvas)
    sacrum = curve(*base.at([(0, 2, -6), (0, 10, -45), (0, 8, -85)]))
    canvas.bone(canvas.tube(sacrum, (52, 40, 22), (13, 9, 6)), 0.7 * cortex_hu, marrow_hu)
    base.draw(canvas, cortex_hu, marrow_hu)
    for label, vertebra in enumerate(lumbar, start=1):
        vertebra.draw(canvas, cortex_hu, marrow_hu, label)
    scan, label_map = canvas.scanned(rng, noise_hu=rng.uniform(6, 18))
    landmarks = {level: body.landmarks() for level, body in zip(LEVELS, lumbar, strict=True)}
    return SpinePhantom(scan, label_map, landmarks, base.landmarks())
