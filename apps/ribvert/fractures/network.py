"""The 3D region proposal network: Conv3d-BN-ReLU blocks, then a score and a box for every anchor."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ribvert.fractures.anchors import SIZES_MM
from ribvert.fractures.finding import TYPES
from ribvert.fractures.plan import FracturePlan

HU_LIMITS = (-1024.0, 2500.0)
WINDOWS = 2
PRIOR = 0.001  # an untrained anchor's score; focal loss needs it low


class Proposals(NamedTuple):
    """Cells are in the order of `anchors.anchor_boxes`."""

    logits: Tensor  # (batch, cells * anchors)
    offsets: Tensor  # (batch, cells * anchors, 6)
    types: Tensor  # (batch, cells, 1 + types): logits of no fracture here, then of each type


def windows(hu: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn (batch, i, j, k) Hounsfield units into channels-last inputs: bone, and all tissues compressed."""
    channels = (hu.clamp(-100, 2000) / 400, hu / (hu.abs() + 250) * 2)
    return torch.stack([channel.to(dtype) for channel in channels], dim=-1).movedim(-1, 1)


class ProposalNet(nn.Module):
    def __init__(self, plan: FracturePlan) -> None:
        super().__init__()
        self.plan = plan
        layers: list[nn.Module] = []
        for inputs, outputs, stride in zip((WINDOWS, *plan.channels), plan.channels, plan.strides, strict=False):
            # An even kernel at stride 2 keeps each cell centred on its voxels, so a flipped patch gives flipped boxes.
            convolution = nn.Conv3d(inputs, outputs, 2 + stride, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm3d(outputs, momentum=0.02), nn.ReLU(inplace=True)]
        self.blocks = nn.Sequential(*layers)
        self.score = nn.Linear(plan.channels[-1], len(SIZES_MM))
        self.box = nn.Linear(plan.channels[-1], 6 * len(SIZES_MM))
        self.kind = nn.Linear(plan.channels[-1], 1 + len(TYPES))
        nn.init.normal_(self.box.weight, std=0.01)
        nn.init.normal_(self.score.weight, std=0.01)
        nn.init.constant_(self.score.bias, math.log(PRIOR))
        nn.init.constant_(self.kind.bias[1:], math.log(PRIOR))
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, image: Tensor) -> Proposals:
        cells = self.blocks(image).movedim(1, -1).flatten(1, 3).to(self.score.weight.dtype)
        return Proposals(
            self.score(cells).flatten(1).float(), self.box(cells).view(len(cells), -1, 6), self.kind(cells).float()
        )
