"""The blur and noise of a scan, measured from the scan itself."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from torch import Tensor

from ribvert.imaging.separable import filtered, gaussian

BLUR_VOXELS = (0.42, 0.85)  # what real kernels and slice profiles span
RINGING = 0.01  # regularises the sharpening, so that it boosts no detail more than about threefold


@dataclass(frozen=True)
class Scanner:
    blur: tuple[float, ...]  # the sigma along each axis, in voxels
    noise_hu: float

    @classmethod
    def measure(cls, voxels: NDArray[np.generic]) -> Scanner:
        """Blur from the steepest edges between air and tissue, and noise from neighbouring voxels of tissue."""
        hu = voxels.astype(np.float32)
        lung_to_muscle = hu.clip(-900, 0) / 900
        blur, spreads = [], []
        for axis in range(3):
            rises = np.abs(np.diff(lung_to_muscle, axis=axis))
            steepest = np.percentile(np.append(rises[rises > 0.25], np.float64(0.25)), 98)
            sigma = 1 / (np.sqrt(8) * special.erfinv(min(steepest, 0.99)))
            blur.append(round(float(np.clip(sigma, *BLUR_VOXELS)), 2))
            near, far = np.moveaxis(hu, axis, 0)[:-2, ::2, ::2], np.moveaxis(hu, axis, 0)[2:, ::2, ::2]
            differences = np.abs(near - far)[np.abs(near + far - 80) < 80]
            spreads.append(np.sort(differences)[: len(differences) * 9 // 10].mean() / 0.93)
        return cls(tuple(blur), float(min(spreads)))

    def sharpen(self, block: Tensor, factors: tuple[int, ...]) -> Tensor:
        """A fine image of which `block` could be the scan."""
        return filtered(block, map(_undo_blur, block.shape, self.blur, factors, strict=True))

    def scan(self, fine: Tensor, factors: tuple[int, ...]) -> Tensor:
        """What this scanner would make of a fine image, without its noise."""
        sizes = (size // factor for size, factor in zip(fine.shape, factors, strict=True))
        return filtered(fine, map(gaussian, sizes, self.blur, factors, strict=True))

    def noise(self, shape: tuple[int, ...], random: np.random.Generator) -> Tensor:
        white = torch.from_numpy(random.standard_normal(shape, np.float32))
        grain = filtered(white, map(gaussian, shape, self.blur, strict=True))
        return grain * (self.noise_hu / grain.std())


@functools.lru_cache(1024)
def _undo_blur(size: int, sigma: float, factor: int) -> Tensor:
    blur = gaussian(size, sigma, factor).double()
    inverse = factor * blur.T @ torch.linalg.inv(factor * blur @ blur.T + RINGING * torch.eye(size))
    return torch.as_tensor(inverse / inverse.sum(dim=1, keepdim=True)).float()
