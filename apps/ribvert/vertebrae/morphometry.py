"""Height loss, its grade on Genant's thresholds, and lordosis."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import unit
from ribvert.vertebrae.landmarks import axes, heights

MILD, MODERATE, SEVERE = 0.20, 0.25, 0.40  # a loss of exactly 25% or 40% is moderate
LEAST_ERROR = 0.02  # of a loss, however sure the network is
PLACING_ERROR = 0.2  # what a thick slice adds to the error of a height, as a share of its thickness
LORDOSES = {"L1_S1": ("S1", slice(0, 3)), "L1_L5": ("L5", slice(3, 6))}  # where each ends


@dataclass(frozen=True, kw_only=True)
class Deformity:
    """Each loss is a share of a reference height, and is negative where the body is taller than that.

    They have the three decimals that `findings.json` keeps, so that a stored body gets the same grade.
    """

    wedge: float
    biconcave: float
    crush: float | None  # None with no neighbour to compare with
    error: float  # one standard deviation

    @property
    def losses(self) -> dict[str, float | None]:
        return {"wedge": self.wedge, "biconcave": self.biconcave, "crush": self.crush}

    @property
    def largest(self) -> float:
        return max(loss for loss in self.losses.values() if loss is not None)

    @property
    def loss(self) -> float:
        """What is graded. A deformed body's own back wall may have sunk too, and would hide part of the loss."""
        if self.largest < MILD:
            return self.largest
        return round(1 - (1 - max(self.wedge, self.biconcave, 0)) * (1 - max(self.crush or 0, 0)), 3)

    @property
    def grade(self) -> int:
        return (self.loss >= MILD) + (self.loss >= MODERATE) + (self.loss > SEVERE)

    @property
    def shape(self) -> str | None:
        return max(self.losses, key=lambda name: self.losses[name] or -1) if self.grade else None

    @property
    def borderline(self) -> bool:
        """Whether the measuring error could change the grade."""
        gaps = (self.largest - MILD, self.loss - MODERATE, self.loss - SEVERE)
        return min(map(abs, gaps)) <= self.error

    def __str__(self) -> str:
        doubt = ", within measuring error of another grade" * self.borderline
        return f"grade {self.grade}{f' {self.shape}' * bool(self.shape)}, {max(self.loss, 0):.0%} height loss{doubt}"


def deformity(
    landmarks: Points, neighbours: Sequence[Points], thickness: float = 0, height_errors: Iterable[float] = (0, 0, 0)
) -> Deformity:
    """`neighbours` are the bodies next above and below, but not S1. `thickness` is a voxel's, along the spine."""
    anterior, middle, posterior = heights(landmarks).tolist()
    *lower_errors, back_error = height_errors
    crush, error_mm = None, math.hypot(max(lower_errors), back_error, PLACING_ERROR * thickness)
    if len(neighbours):
        front, _, back = (1 - heights(landmarks) / heights(np.array(neighbours)).mean(axis=0)).tolist()
        # One neighbour is a poor guide to the back wall alone: a normal L5's is much shorter than L4's.
        crush = round(back if len(neighbours) > 1 else min(front, back), 3)
    return Deformity(
        wedge=round(1 - anterior / posterior, 3),
        biconcave=round(1 - middle / posterior, 3),
        crush=crush,
        error=round(max(error_mm / posterior, LEAST_ERROR), 3),
    )


def lordosis_degrees(bodies: Mapping[str, Points]) -> dict[str, float | None]:
    """Cobb angles from the upper endplate of L1, by level. A hollow back is positive, whichever way it faces."""
    angles: dict[str, float | None] = dict.fromkeys(LORDOSES)
    for name, (level, plate) in LORDOSES.items():
        if "L1" in bodies and level in bodies:
            top, bottom = bodies["L1"], bodies[level]
            upper, lower = (unit(plate[2] - plate[0]) for plate in (top[:3], bottom[plate]))
            if len(upper) == 3:  # bodies that turn or lean are seen from their common side
                side = unit(sum(np.cross(*axes(body)) for body in (top, bottom)))  # type: ignore[arg-type]
                upper, lower = (unit(plate - side * (plate @ side)) for plate in (upper, lower))
            down = unit(axes(top)[1] - upper * (axes(top)[1] @ upper))
            down = unit(down - side * (down @ side)) if len(upper) == 3 else down
            angles[name] = float(np.degrees(np.arctan2(-lower @ down, lower @ upper)))
    return angles
