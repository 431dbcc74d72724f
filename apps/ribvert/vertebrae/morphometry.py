"""Height loss, its grade on Genant's thresholds, and lordosis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import unit
from ribvert.vertebrae.landmarks import axes, heights

MILD, MODERATE, SEVERE = 0.20, 0.25, 0.40  # a loss of exactly 25% or 40% is moderate
LOSS_ERROR = 0.04  # the spread of a measured loss on fine pixels; the model card has the measurement
PLACING_ERROR = 0.2  # what a thick slice adds to the error of a height, as a share of its thickness
LORDOSES = {"L1_S1": ("S1", slice(0, 3)), "L1_L5": ("L5", slice(3, 6))}  # where each ends


@dataclass(frozen=True, kw_only=True)
class Deformity:
    """Each loss is a share of a reference height, and is negative where the body is taller than that."""

    wedge: float
    biconcave: float
    crush: float | None  # None with no neighbour to compare with
    error: float

    @property
    def losses(self) -> dict[str, float | None]:
        return {"wedge": self.wedge, "biconcave": self.biconcave, "crush": self.crush}

    @property
    def largest(self) -> float:
        return round(max(loss for loss in self.losses.values() if loss is not None), 3)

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


def deformity(landmarks: Points, neighbours: Sequence[Points], thickness: float = 0) -> Deformity:
    """`neighbours` are the bodies next above and below, but not S1. `thickness` is a voxel's, along the spine."""
    anterior, middle, posterior = heights(landmarks).tolist()
    usual = [float(heights(other)[2]) for other in neighbours]
    return Deformity(
        wedge=1 - anterior / posterior,
        biconcave=1 - middle / posterior,
        crush=1 - posterior * len(usual) / sum(usual) if usual else None,
        error=float(np.hypot(LOSS_ERROR, PLACING_ERROR * thickness / posterior)),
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
