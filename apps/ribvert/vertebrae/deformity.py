"""Simulated wedge, biconcave and crush deformities, as warps of a picture whose landmarks follow exactly."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Points
from ribvert.vertebrae.landmarks import axes, centre, depth, heights

Shape = Literal["wedge", "biconcave", "crush"]
# Of the full loss, the lowest and highest share that the front, middle and back of the body take.
SHARES: dict[Shape, tuple[tuple[float, float], ...]] = {
    "wedge": ((1, 1), (0.45, 1), (0, 0.25)),
    "biconcave": ((0, 0.5), (1, 1), (0, 0.2)),
    "crush": ((0.8, 1), (0.9, 1), (1, 1)),
}
DISC = 0.22  # of a body's depth


@dataclass(frozen=True, eq=False, kw_only=True)
class Collapse:
    """Squeezes one body along its own axis. The discs widen into part of the room, and the spine sinks."""

    landmarks: Points  # of the body as it was
    losses: NDArray[np.float64]  # the share of the anterior, middle and posterior height that goes
    upper_share: float  # of the movement that is the upper endplate's
    sinking: float  # how far the neighbours follow, from 0 to 1
    sharpness: float  # of the hollow: 1 is a V, 2 a bowl

    @classmethod
    def draw(cls, landmarks: Points, shape: Shape, loss: float, random: np.random.Generator) -> Collapse:
        return cls(
            landmarks=landmarks,
            losses=loss * random.uniform(*np.transpose(SHARES[shape])),
            upper_share=random.uniform(0.3, 1),
            sinking=random.uniform(0.55, 1),
            sharpness=random.uniform(1.3, 2.6),
        )

    def moved(self, points: Points) -> Points:
        """Where points of the picture go."""
        return self._warp(points, forwards=True)

    def source(self, points: Points) -> Points:
        """Where points of the deformed picture came from."""
        return self._warp(points, forwards=False)

    def within(self, points: Points) -> Points:
        """1 inside the body as it was, falling softly to 0 at its outline."""
        half_sizes = np.array([depth(self.landmarks), heights(self.landmarks).mean()]) / 2
        squares = np.square((points - centre(self.landmarks)) @ axes(self.landmarks).T / half_sizes).sum(axis=-1)
        return np.asarray((2.5 - 1.6 * squares).clip(0, 1))

    def _warp(self, points: Points, forwards: bool) -> Points:
        frame, half = axes(self.landmarks) * 2 / depth(self.landmarks), depth(self.landmarks) / 2
        back, down = np.moveaxis((points - centre(self.landmarks)) @ frame.T, -1, 0)
        before, after = self._levels(back)[:: 1 if forwards else -1]
        shift = after[0] - before[0]
        for at in range(3):
            passed = np.clip((down - before[at]) / (before[at + 1] - before[at]), 0, 1)
            shift = shift + passed * (after[at + 1] - before[at + 1] - after[at] + before[at])
        return np.asarray(points + shift[..., None] * frame[1] * half**2)

    def _levels(self, back: Points) -> tuple[list[Points], list[Points]]:
        """At each distance back, the far side of the upper disc, both endplates and that of the lower: then and now."""
        own = (self.landmarks - centre(self.landmarks)) @ axes(self.landmarks).T * 2 / depth(self.landmarks)
        top, bottom = (np.interp(back, [-1, 0, 1], plate[:, 1]) for plate in (own[:3], own[3:]))
        front, middle, rear = self.losses
        straight = (front + rear) / 2 + (rear - front) / 2 * back.clip(-1.4, 1.4)
        hollow = (middle - (front + rear) / 2) * (1 - np.abs(back).clip(0, 1) ** self.sharpness)
        lost = (bottom - top) * (straight + hollow).clip(0, 0.85)
        sunk = np.minimum(self.sinking * (own[3:, 1] - own[:3, 1]).mean() * straight.clip(0), lost + 0.2)
        up, low = self.upper_share, 1 - self.upper_share
        before = [top - 2 * DISC, top, bottom, bottom + 2 * DISC]
        return before, [
            level + by for level, by in zip(before, (up * sunk, up * lost, -low * lost, -low * sunk), strict=True)
        ]
