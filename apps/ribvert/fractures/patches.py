"""A training batch: examples cropped, flipped, and given another patient's bone and another scanner's noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ribvert.fractures.examples import SPARE, Example
from ribvert.fractures.plan import FracturePlan
from ribvert.imaging.separable import filtered, gaussian

MUSCLE_HU = 50.0
EDGE_MM = 3.0  # a fracture nearer than this to a patch's end is neither asked for nor ruled out
NOISE_GRAINS, TEXTURE_GRAINS = (0.3, 0.55, 0.8), (1.3, 2.2, 4.0)  # in voxels


@dataclass(frozen=True)
class Batch:
    hu: Tensor
    boxes: list[Tensor]
    types: list[Tensor]
    seen: list[Tensor]


class PatchSampler:
    def __init__(self, plan: FracturePlan) -> None:
        self.shape = np.array([plan.length, plan.width, plan.width])
        self.voxel_mm = plan.voxel_mm
        random = np.random.default_rng(0)
        self._fields = {}
        for grain in NOISE_GRAINS + TEXTURE_GRAINS:
            white = torch.from_numpy(random.standard_normal(self.shape + 100, np.float32))
            field = filtered(white, (gaussian(size, grain) for size in white.shape))
            self._fields[grain] = field / field.std()

    def batch(self, examples: Sequence[Example], random: np.random.Generator) -> Batch:
        hu, rows = zip(*(self._patch(example, random) for example in examples), strict=True)
        half = torch.from_numpy((self.shape - 1) * self.voxel_mm / 2)
        middle, limits = half * torch.tensor([1, 0, 0]), half - torch.tensor([EDGE_MM, 1, 1])
        return Batch(
            hu=torch.stack(hu),
            boxes=[own[:, :6] for own in rows],
            types=[own[:, 6].long() for own in rows],
            seen=[((own[:, :3] - middle).abs() < limits).all(dim=1) for own in rows],
        )

    def _patch(self, example: Example, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        start = random.integers(np.add(SPARE, 1))
        rows = example.boxes.copy()
        rows[:, :3] -= (start - np.multiply(SPARE, (0, 0.5, 0.5))) * self.voxel_mm
        voxels = example.hu[tuple(map(slice, start, start + self.shape, strict=True))]
        if random.random() < 0.5:
            voxels, rows[:, 0] = voxels[::-1], (self.shape[0] - 1) * self.voxel_mm - rows[:, 0]
        if random.random() < 0.5:
            voxels, rows[:, 2] = voxels[:, :, ::-1], -rows[:, 2]
        hu = torch.from_numpy(voxels.astype(np.float32, order="C"))
        gain = self._field(TEXTURE_GRAINS, random) * (0.1 * random.random() ** 2) + np.exp(random.normal(0.03, 0.22))
        hu.addcmul_((hu - MUSCLE_HU).clamp_(min=0), gain - 1).add_(random.normal(0, 12))
        hu.add_(self._field(NOISE_GRAINS, random), alpha=100 * random.random() ** 5)
        return hu, torch.from_numpy(rows)

    def _field(self, grains: tuple[float, ...], random: np.random.Generator) -> Tensor:
        start = random.integers(10, 90, 3)
        return self._fields[grains[random.integers(len(grains))]][
            tuple(map(slice, start, start + self.shape, strict=True))
        ]
