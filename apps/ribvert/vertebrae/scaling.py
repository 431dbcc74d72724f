"""From a scan's values to the network's three input channels. Beyond a picture's edge, pixels are NaN."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ribvert.imaging.hounsfield import is_ct_slice
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import gaussian

BONE_WINDOW_HU = (-250.0, 1000.0)
PERCENTILES = (0.2, 99.8)
SAMPLES_PER_AXIS = 256
NEIGHBOURHOOD_PX = 12.0
LOWEST_CONTRAST = 0.008  # keeps flat background from becoming full-strength noise
IMAGENET_MEAN, IMAGENET_SPREAD = 0.449, 0.226


def display_range(voxels: NDArray[Any]) -> tuple[float, float]:
    """The values that become black and white in a scan that is not in Hounsfield units."""
    # Steps run out from the middle, so that a mirrored picture has the same sample.
    halves = [np.arange(size // 2, size, max(size // SAMPLES_PER_AXIS, 1)) for size in voxels.shape]
    picked = voxels[np.ix_(*(np.union1d(at, size - 1 - at) for at, size in zip(halves, voxels.shape, strict=True)))]
    values = picked[np.isfinite(picked)]
    low, high = np.percentile(values, PERCENTILES) if values.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def display_limits(scan: Scan, is_ct: bool) -> tuple[float, float]:
    return BONE_WINDOW_HU if is_ct or (scan.is_picture and is_ct_slice(scan)) else display_range(scan.voxels)


def to_unit(values: Tensor, limits: tuple[float, float]) -> Tensor:
    return ((values - limits[0]) / (limits[1] - limits[0])).clamp(0, 1)


def blurred(pictures: Tensor, sigma_down: float, sigma_across: float | None = None) -> Tensor:
    rows, columns = pictures.shape[-2:]
    down, across = gaussian(rows, sigma_down), gaussian(columns, sigma_across or sigma_down)
    return down.to(pictures.device) @ pictures @ across.T.to(pictures.device)


def channels(pictures: Tensor, scaling: str) -> Tensor:
    """(pictures, 3, rows, columns) from (pictures, rows, columns) in 0 to 1."""
    inside, values = pictures.isfinite().float(), pictures.nan_to_num(0)
    plain = (values - IMAGENET_MEAN) / IMAGENET_SPREAD
    if scaling == "range":
        return torch.stack([plain] * 3, dim=-1).permute(0, 3, 1, 2)
    share = blurred(inside, NEIGHBOURHOOD_PX).clamp(min=1e-3)
    detail = (values - blurred(values, NEIGHBOURHOOD_PX) / share) * inside
    local = detail / (1.25 * blurred(detail.abs(), NEIGHBOURHOOD_PX) / share + LOWEST_CONTRAST)
    return torch.stack([plain * inside, local.clamp(-4, 4), 1 - inside], dim=-1).permute(0, 3, 1, 2)
