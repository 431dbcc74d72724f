"""Smooth steps and random textures, at points in millimetres."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from ribvert.imaging.separable import filtered, gaussian

TABLE = 96
SAMPLES_PER_GRAIN = 3


def ramp(values: Tensor, start: float | Tensor, stop: float | Tensor) -> Tensor:
    """Rises smoothly from 0 at `start` to 1 at `stop`, which may be the lower."""
    share = ((values - start) / (stop - start)).clamp_(0, 1)
    return share * share * (3 - 2 * share)


def bell(values: Tensor, sigma: float) -> Tensor:
    return torch.exp(-0.5 * (values / sigma).square().clamp_(max=40))


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def coin(random: np.random.Generator, heads: float = 0.5) -> int:
    """1 or -1."""
    return 1 if random.random() < heads else -1


def waves(random: np.random.Generator, points: Tensor, wavelengths_mm: tuple[float, ...], count: int = 4) -> Tensor:
    """A smooth random field of unit variance at (axes, N) points, with a typical wavelength along each axis."""
    rates = torch.from_numpy(2 * np.pi * random.normal(0, 0.8, (count, len(points))) / wavelengths_mm).float()
    phases = torch.from_numpy(random.uniform(0, 2 * np.pi, (count, 1))).float()
    return torch.addmm(phases, rates, points).sin_().sum(dim=0) * math.sqrt(2 / count)


def mottle(random: np.random.Generator, points: Tensor, grain_mm: tuple[float, float, float]) -> Tensor:
    """Blotches of unit variance at (3, N) points; `grain_mm` is their sigma along each axis."""
    rates = torch.tensor([SAMPLES_PER_GRAIN / grain for grain in grain_mm])[:, None]
    i, j, k = (points * rates + torch.from_numpy(random.uniform(1, 2, (3, 1)) * 10 * TABLE).float()).int() % TABLE
    return _blotches().index_select(0, (i * TABLE + j) * TABLE + k)


@functools.cache
def _blotches() -> Tensor:
    """A table that repeats seamlessly."""
    white = torch.from_numpy(np.random.default_rng(0).standard_normal((TABLE,) * 3, np.float32))
    kernel = gaussian(TABLE, SAMPLES_PER_GRAIN)[TABLE // 2]
    table = filtered(white, [torch.stack([kernel.roll(shift) for shift in range(TABLE)])] * 3).flatten()
    return (table - table.mean()) / table.std()
