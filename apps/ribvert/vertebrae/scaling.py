"""From a scan's values to the network's three input channels. Beyond a picture's edge, pixels are NaN."""

from dataclasses import replace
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
CORE_PERCENTILES = (2, 98)
LARGEST_SHARE = 0.001  # the most that one value counts towards the core, as a flat mask may fill most of a picture
GAP = (0.5, 1.0)  # beyond the core, in its own widths
NEARLY_EMPTY = 0.1  # the values in a gap against those beyond it: a marker's soft edge leaves a few
NEIGHBOURHOOD_PX = 12.0
LOWEST_CONTRAST = 0.008  # keeps flat background from becoming full-strength noise
IMAGENET_MEAN, IMAGENET_SPREAD = 0.449, 0.226


def display_range(voxels: NDArray[Any]) -> tuple[float, float]:
    """The values that become black and white in a scan that is not in Hounsfield units."""
    values = _sample(voxels)
    low, high = np.percentile(values[~_strays(values)], PERCENTILES) if values.size else (0, 0)
    return float(low), float(high if high > low else low + 1)


def display_limits(scan: Scan, is_ct: bool) -> tuple[float, float]:
    return BONE_WINDOW_HU if _in_hounsfield(scan, is_ct) else display_range(scan.voxels)


def without_strays(scan: Scan, is_ct: bool) -> Scan:
    """The scan cut to its display range if it has strays, beside which its anatomy would pass for blank padding."""
    if _in_hounsfield(scan, is_ct) or not _strays(_sample(scan.voxels)).any():
        return scan
    return replace(scan, voxels=scan.voxels.clip(*np.array(display_range(scan.voxels), scan.voxels.dtype)))


def _in_hounsfield(scan: Scan, is_ct: bool) -> bool:
    return is_ct or (scan.is_picture and is_ct_slice(scan))


def _sample(voxels: NDArray[Any]) -> NDArray[Any]:
    """Steps run out from the middle, so that a mirrored picture has the same sample."""
    halves = [np.arange(size // 2, size, max(size // SAMPLES_PER_AXIS, 1)) for size in voxels.shape]
    picked = voxels[np.ix_(*(np.union1d(at, size - 1 - at) for at, size in zip(halves, voxels.shape, strict=True)))]
    return np.asarray(picked[np.isfinite(picked)])


def _strays(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which lie beyond a gap above or below the anatomy's, as those of burnt-in letters and collimator masks do."""
    strays = np.zeros(values.shape, bool)
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > 1:
        weights = np.minimum(counts, LARGEST_SHARE * values.size)
        low, high = np.percentile(levels, CORE_PERCENTILES, weights=weights, method="inverted_cdf").tolist()
        near, far = np.multiply(GAP, high - low)
        for beyond in (levels.astype(float) - high, low - levels.astype(float)):
            if counts[(beyond > near) & (beyond <= far)].sum() < NEARLY_EMPTY * counts[beyond > far].sum():
                kept = levels[beyond <= near]
                strays |= (values < kept[0]) | (values > kept[-1])
    return strays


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
