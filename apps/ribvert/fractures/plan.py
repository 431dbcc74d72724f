"""The sizes of a region proposal network. Presets are data: one network class builds them all."""

import math
from dataclasses import dataclass
from typing import Literal

from ribvert.learning.plan import Plan


@dataclass(frozen=True, kw_only=True)
class FracturePlan(Plan):
    """`channels` and `strides` have one entry for each Conv3d-BN-ReLU block."""

    channels: tuple[int, ...]
    strides: tuple[int, ...]
    length: int  # of a training patch, in voxels
    width: int
    straighten: bool  # whether patches follow the rib or the patient's axes
    optimiser: Literal["adam", "muon"]
    voxel_mm: float = 0.8
    threshold: float = 0.65  # the lowest score that is reported by default

    def __post_init__(self) -> None:
        if len(self.channels) != len(self.strides) or self.length % self.stride or self.width % self.stride:
            msg = f"each block needs one stride, and a patch must be whole cells of {self.stride} voxels: got {self}"
            raise ValueError(msg)

    @property
    def stride(self) -> int:
        """Voxels from one cell of anchors to the next."""
        return math.prod(self.strides)


PRESETS = {
    # The paper fixes the patch, the kind of block, the anchors, the loss and Adam. The widths are ours.
    "paper": FracturePlan(
        channels=(24, 32, 32, 64, 64, 128, 128),
        strides=(1, 2, 1, 2, 1, 1, 1),
        length=80,
        width=80,
        straighten=False,
        optimiser="adam",
    ),
    "compact": FracturePlan(
        channels=(32, 32, 32, 64, 64, 64, 64),
        strides=(2, 1, 1, 2, 1, 1, 1),
        length=56,
        width=28,
        straighten=True,
        optimiser="muon",
    ),
}
