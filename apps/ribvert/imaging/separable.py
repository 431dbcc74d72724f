"""Filters that act on one axis at a time, as three matrices, and the sharp interpolation built from them."""

import functools
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ribvert.imaging.geometry import Box, Grid, Points, as_box
from ribvert.imaging.resample import sample

LOBES = 3
ALREADY_FINE_MM = 0.5


def filtered(volume: Tensor, matrices: Iterable[Tensor]) -> Tensor:
    """Apply an (outputs, inputs) matrix along each axis of an (i, j, k) volume."""
    for matrix in matrices:  # each moves its axis to the end
        volume = (volume.flatten(1).T @ matrix.T).view(*volume.shape[1:], -1)
    return volume


def offsets(size: int, factor: int) -> Tensor:
    """From each of `size` voxels (columns) to each of their `factor` parts (rows), in voxels."""
    return ((torch.arange(size * factor) + 0.5) / factor - 0.5)[:, None] - torch.arange(size)


@functools.lru_cache(1024)
def gaussian(size: int, sigma: float, factor: int = 1) -> Tensor:
    """Blurs by `sigma` voxels, and merges every `factor` inputs into one of `size` outputs."""
    weights = torch.exp(-0.5 * (offsets(size, factor).T / sigma).square().clamp(max=50))
    return weights / weights.sum(dim=1, keepdim=True)


@functools.lru_cache(1024)
def lanczos(size: int, factor: int, width: float, shift: float = 0) -> Tensor:
    """Splits each voxel into `factor`, and keeps the detail that voxels `width` times as large could hold.

    The picture moves by `shift` voxels.
    """
    distance = ((offsets(size, factor)[:, :1] - shift).clamp(-0.5, size - 0.5) - torch.arange(size)) / width
    weights = torch.sinc(distance) * torch.sinc(distance / LOBES) * (distance.abs() < LOBES)
    return weights / weights.sum(dim=1, keepdim=True)


def box_around(grid: Grid, points: Points, margin: int | NDArray[np.float64]) -> Box:
    """The voxels around the points, and `margin` more. It lies within the grid and is never empty."""
    ijk = grid.to_index(points.reshape(-1, 3))
    start = np.clip(np.floor(ijk.min(axis=0) - margin), 0, np.array(grid.shape) - 1)
    return as_box(start, np.clip(np.ceil(ijk.max(axis=0) + margin) + 1, start + 1, grid.shape))


def sample_sharply(
    voxels: NDArray[np.generic], grid: Grid, planes: Tensor, *, finest_mm: float, limits: tuple[float, float]
) -> Tensor:
    """Interpolate at a short stack of flat planes of points, (planes, rows, columns, 3), dropping finer detail.

    Linear interpolation blurs more between voxels than on them, which beads a thin cortex as much as a crack does.
    """
    widths = np.maximum(finest_mm / grid.spacing_mm, 1).round(2)
    factors = np.where(grid.spacing_mm > ALREADY_FINE_MM, 2, 1)
    corners = planes[:, [0, -1]][:, :, [0, -1]]
    box = box_around(grid, corners.numpy(), (LOBES - 1) * widths)
    block = torch.from_numpy(voxels[box].astype(np.float32, order="C")).clamp_(*limits)
    fine = filtered(block, map(lanczos, block.shape, factors.tolist(), widths.tolist(), strict=True))
    return sample(fine[None], grid.cropped(box).coarsened(1 / factors), planes)[0]
