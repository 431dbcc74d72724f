"""The sizes of a Keypoint R-CNN, and how it is trained. Presets are data: one network class builds them all."""

from dataclasses import dataclass
from typing import Literal

from ribvert.learning.plan import Plan


@dataclass(frozen=True, kw_only=True)
class VertebraPlan(Plan):
    trunk: Literal["resnet18", "resnet50"]
    stages: int  # of the trunk's four
    pyramid_channels: int
    anchor_sizes: tuple[int, ...]  # in pixels, one for each level of the pyramid
    box_channels: int
    keypoint_channels: tuple[int, ...]
    regions: int  # sampled from each picture to train the box head
    proposals: int
    samples_per_bin: int  # on each axis, when a region is pooled
    # "range" is 0 to 255 as grey RGB. "local" adds a copy with even local contrast, and marks where the picture ends.
    scaling: Literal["range", "local"]
    body_px: float  # the depth of a lumbar body when it is sought
    window: tuple[int, ...]  # rows and columns of a training picture
    optimiser: Literal["nesterov", "muon"]
    learning_rate: float
    augmentations: int | None  # of each picture; None draws a new one every time
    upside_down: float  # the share of augmentations


PRESETS = {
    "paper": VertebraPlan(
        trunk="resnet50",
        stages=4,
        pyramid_channels=256,
        anchor_sizes=(32, 64, 128, 256, 512),
        box_channels=1024,
        keypoint_channels=(512,) * 8,
        regions=256,
        proposals=1000,
        samples_per_bin=2,
        scaling="range",
        body_px=96,  # a lumbar MR is then 800 pixels a side, and the pyramid 200 to 13
        window=(800, 800),
        optimiser="nesterov",
        learning_rate=1e-4,
        augmentations=5,
        upside_down=0.5,
    ),
    "compact": VertebraPlan(
        trunk="resnet18",
        stages=3,
        pyramid_channels=64,
        anchor_sizes=(18, 32, 54),
        box_channels=256,
        keypoint_channels=(64,) * 4,
        regions=48,
        proposals=64,
        samples_per_bin=1,
        scaling="local",
        body_px=32,
        window=(256, 144),
        optimiser="muon",
        learning_rate=1.2e-3,
        augmentations=None,
        upside_down=0.12,
    ),
}
