"""What the vertebra model finds in one scan."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, Points
from ribvert.vertebrae.landmarks import heights
from ribvert.vertebrae.morphometry import LORDOSES, Deformity

CAVEAT = "Grades come from heights alone, and are unproven on real fractures: a normal body can be wedged."


@dataclass(frozen=True, eq=False, kw_only=True)
class Vertebra:
    level: str | None
    score: float
    landmarks: Points  # (6, 3) LPS millimetres or (6, 2) pixels, in the order of `landmarks.NAMES`
    deformity: Deformity | None  # None for S1
    spread: float = 0  # of its heatmaps along the spine, as a share of its depth

    @property
    def heights(self) -> NDArray[np.float64]:
        """Anterior, middle and posterior."""
        return heights(self.landmarks)

    @property
    def genant_grade(self) -> int | None:
        return self.deformity.grade if self.deformity else None


@dataclass(frozen=True, eq=False, kw_only=True)
class SpineFindings:
    vertebrae: tuple[Vertebra, ...] = ()  # from head to foot
    lordosis_degrees: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(LORDOSES))
    chosen_slice: Grid | None = None  # of a volume, indexed [0, row, column]
    warnings: tuple[str, ...] = ()
