"""The Foveal network: each level sees its own image, and what the next coarser level made of a wider one."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ribvert.ribs.plan import LevelPlan, RibPlan

HU_LIMITS = (-1024.0, 3071.0)
# Marks voxels beyond the scan. The network must tell them from air, or the last rib in view looks like the twelfth.
OUTSIDE_HU = -2048.0

# Every level's output: four class logits, then three channels that help tracing and counting.
BACKGROUND, FIRST, TWELFTH, INTERMEDIATE = range(4)
CORE = 4  # logit of lying on a rib's centreline
SPINE = 5  # logit of lying between the left and right rib heads
PLACE = 6  # the rib's number, as (number - PLACE_MIDDLE) / PLACE_SCALE
OUTPUTS = 7
RIB_CLASSES = slice(FIRST, INTERMEDIATE + 1)
PLACE_MIDDLE, PLACE_SCALE = 6.5, 3.0
WINDOWS = 4


def rib_logit(output: Tensor) -> Tensor:
    """The log-odds of any rib class against background."""
    return output[:, RIB_CLASSES].logsumexp(dim=1) - output[:, BACKGROUND]


def windows(hu: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn (batch, i, j, k) Hounsfield units into channels-last inputs that are all zero beyond the scan."""
    inside = hu > (OUTSIDE_HU + HU_LIMITS[0]) / 2
    hu = hu * inside
    channels = (inside, hu.clamp(-1000, 0) / 500, hu.clamp(-150, 350) / 200, hu.clamp(0, 1600) / 400)
    return torch.stack([channel.to(dtype) for channel in channels], dim=-1).movedim(-1, 1)


def centre_crop(volume: Tensor, shape: Sequence[int]) -> Tensor:
    for axis, size in enumerate(shape, start=-3):
        volume = volume.narrow(axis, (volume.shape[axis] - size) // 2, size)
    return volume


class _Convolution(nn.Conv3d):
    def forward(self, input: Tensor) -> Tensor:  # noqa: A002 - torch's name
        step = self.dilation[0]
        if step == 1 or not (self.training and self.padding[0]) or any(size % step for size in input.shape[2:]):
            return super().forward(input)
        # The same sums as plain convolutions of interleaved lattices, whose gradients a CPU finds 3 times faster.
        batch, channels, *shape = input.shape
        i, j, k = (size // step for size in shape)
        lattices = input.movedim(1, -1).reshape(batch, i, step, j, step, k, step, channels)
        lattices = lattices.permute(0, 2, 4, 6, 1, 3, 5, 7).reshape(-1, i, j, k, channels)
        result = functional.conv3d(lattices.movedim(-1, 1), self.weight, padding=1).movedim(1, -1)
        result = result.reshape(batch, step, step, step, i, j, k, -1).permute(0, 4, 1, 5, 2, 6, 3, 7)
        return result.reshape(batch, *shape, -1).movedim(-1, 1)


def _stack(inputs: int, plan: LevelPlan, dilations: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index, dilation in enumerate(dilations):
        width = plan.channels if index else inputs
        convolution = _Convolution(
            width, plan.channels, 3, padding=dilation * plan.padded, dilation=dilation, bias=False
        )
        layers += [convolution, nn.BatchNorm3d(plan.channels, momentum=0.02), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class Level(nn.Module):
    def __init__(self, plan: LevelPlan, coarser: LevelPlan | None) -> None:
        super().__init__()
        self.plan = plan
        self.before = _stack(WINDOWS, plan, plan.before)
        self.join = nn.Conv3d(coarser.channels, plan.channels, 1) if coarser else nn.Identity()
        self.after = _stack(plan.channels, plan, plan.after)
        self.head = nn.Conv3d(plan.channels, OUTPUTS, 1)

    def forward(self, image: Tensor, coarser: Tensor | None = None) -> Tensor:
        """Features of `image`, given the coarser level's around the same centre."""
        features: Tensor = self.before(image)
        if coarser is not None:
            spans = zip(features.shape[2:], coarser.shape[2:], strict=True)
            needed = [size // 2 + (have - size // 2) % 2 for size, have in spans]
            context = functional.interpolate(self.join(centre_crop(coarser, needed)), scale_factor=2)
            add = torch.add if torch.is_grad_enabled() else Tensor.add_
            features = add(features, centre_crop(context, features.shape[2:]))
        return cast(Tensor, self.after(features))


class FovealNet(nn.Module):
    def __init__(self, plan: RibPlan) -> None:
        super().__init__()
        self.plan = plan
        self.coarse = Level(plan.coarse, None)
        self.middle = Level(plan.middle, plan.coarse)
        self.fine = Level(plan.fine, plan.middle)
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, images: Sequence[Tensor]) -> list[Tensor]:
        """Each level's output for three concentric patches, coarsest first."""
        features, outputs = None, []
        for level, image in zip((self.coarse, self.middle, self.fine), images, strict=True):
            features = level(image, features)
            outputs.append(level.head(features))
        return outputs
