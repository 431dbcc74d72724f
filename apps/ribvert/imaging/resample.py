"""Moving voxels between grids, without a floating-point copy of a whole scan."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ribvert.imaging.geometry import Grid, Points, as_box, as_shape

SLAB_VOXELS = 1 << 20
BAND = 32


def resample(voxels: NDArray[np.generic], source: Grid, target: Grid, *, limits: tuple[float, float]) -> Tensor:
    """Average `voxels`, clipped to `limits`, onto `target`. Beyond the source, its edge continues."""
    # Axes are taken in storage order, so that slabs are runs of memory.
    order = np.argsort(np.abs(voxels.strides))[::-1]
    stored = Grid(as_shape(np.take(source.shape, order)), source.index_to_lps[:, [*order, 3]])
    to_source = target.index_to_index(stored)
    along = np.abs(to_source[:3, :3]).argmax(axis=1)
    steps = to_source[range(3), along]
    drift = (np.abs(to_source[:3, :3]) @ target.shape) - np.abs(steps) * np.take(target.shape, along)
    if len(set(along)) == 3 and drift.max() < 0.05:
        centres = [to_source[axis, 3] + steps[axis] * np.arange(target.shape[along[axis]]) for axis in range(3)]
        result = _average(voxels.transpose(order.tolist()), centres, np.abs(steps), limits)
        return result.permute(*np.argsort(along).tolist()).contiguous()

    factors = np.maximum(0.75 * target.spacing_mm.min() / stored.spacing_mm, 1)
    blocks = stored.coarsened(factors)
    # The blocks overhang both ends alike, or they would depend on the direction in which an axis is stored.
    first = (np.subtract(stored.shape, 1) - np.subtract(blocks.shape, 1) * factors) / 2
    reduced = Grid.from_axes(blocks.shape, blocks.axes, stored.to_mm(first))
    centres = [first[axis] + factors[axis] * np.arange(size) for axis, size in enumerate(blocks.shape)]
    small = _average(voxels.transpose(order.tolist()), centres, factors, limits)[None]
    result = torch.empty(target.shape)
    rows = max(SLAB_VOXELS // (target.shape[1] * target.shape[2]), 1)
    for start in range(0, target.shape[0], rows):
        slab = target.cropped(as_box((start, 0, 0), (min(start + rows, target.shape[0]), *target.shape[1:])))
        result[start : start + rows] = sample(small, reduced, centres_mm(slab))[0]
    return result


def sample(volume: Tensor, grid: Grid, points: Points | Tensor) -> Tensor:
    """Interpolate a (channels, i, j, k) volume at points of shape (..., 3). Beyond the grid, its edge continues."""
    sizes = np.array(grid.shape)[:, None]
    to_unit = torch.from_numpy(2 * grid.lps_to_index[:3] / sizes + (1 / sizes - 1) * (0, 0, 0, 1)).float()
    places = torch.as_tensor(points).float()
    flat = torch.addmm(to_unit[:, 3:], to_unit[:, :3], places.reshape(-1, 3).T).T[None, None, None]
    values = functional.grid_sample(volume.permute(0, 3, 2, 1)[None], flat, padding_mode="border", align_corners=False)
    return values.reshape(len(volume), *places.shape[:-1])


def lookup(volume: Tensor, grid: Grid, points: Points | Tensor) -> Tensor:
    """The nearest voxel of an (i, j, k, ...) volume to each of (N, 3) points."""
    i, j, k = (
        along.round().clamp_(0, size - 1).long()
        for along, size in zip(_indices(grid, points).T, grid.shape, strict=True)
    )
    return volume.flatten(0, 2).index_select(0, (i * grid.shape[1] + j) * grid.shape[2] + k)


def covered(grid: Grid, points: Tensor) -> Tensor:
    """Whether each point lies in one of the grid's voxels."""
    i, j, k = map(_within, _indices(grid, points).unbind(-1), grid.shape, strict=True)
    return i & j & k


def coverage(source: Grid, target: Grid) -> Tensor:
    """Whether the centre of each voxel of `target` lies in `source`."""
    result = torch.ones(target.shape, dtype=torch.bool)
    for row, size in zip(target.index_to_index(source)[:3].tolist(), source.shape, strict=True):
        # Axes that do not move this index are left to broadcasting, so aligned grids cost almost nothing.
        steps = (torch.arange(n if abs(step) > 1e-7 else 1) * step for n, step in zip(target.shape, row, strict=False))
        i, j, k = steps
        result &= _within((i + row[3])[:, None, None] + j[:, None] + k, size)
    return result


def centres_mm(grid: Grid) -> Tensor:
    """The position of every voxel, with shape (i, j, k, 3)."""
    matrix = torch.from_numpy(grid.index_to_lps[:3]).float()
    i, j, k = (torch.arange(size)[:, None] * matrix[:, axis] for axis, size in enumerate(grid.shape))
    return (i + matrix[:, 3])[:, None, None] + j[:, None] + k


def voxels_near(points: Points, side_mm: float, grid: Grid) -> NDArray[np.intp]:
    """The (N, 3) indices of every voxel in an upright cube of `side_mm` about any point, and of some around them."""
    block = np.maximum(np.round(side_mm / grid.spacing_mm), 1).astype(int)
    blocks = grid.coarsened(block)
    reach = np.abs(blocks.lps_to_index[:3, :3]).sum(axis=1) * side_mm / 2
    centres, hit = blocks.to_index(points), np.zeros(blocks.shape, dtype=bool)
    offsets = np.meshgrid(*(np.linspace(-r, r, int(np.ceil(2 * r)) + 1) for r in reach))
    for offset in np.stack(offsets, axis=-1).reshape(-1, 3):
        hit.flat[np.ravel_multi_index(tuple(np.rint(centres + offset).astype(int).T), hit.shape, mode="clip")] = True
    indices = (np.argwhere(hit)[:, None] * block + np.argwhere(np.ones(block))).reshape(-1, 3)
    i, j, k = map(np.less, indices.T, grid.shape, strict=True)
    return np.asarray(indices.compress(i & j & k, axis=0))


def _within(index: Tensor, size: int) -> Tensor:
    return (index >= -0.5 - 1e-4) & (index <= size - 0.5 + 1e-4)


def _indices(grid: Grid, points: Points | Tensor) -> Tensor:
    to_index = torch.from_numpy(grid.lps_to_index).float()
    return functional.linear(torch.as_tensor(points).float(), to_index[:3, :3], to_index[:3, 3])


def _average(
    voxels: NDArray[np.generic],
    centres: list[NDArray[np.float64]],
    steps: NDArray[np.float64],
    limits: tuple[float, float],
) -> Tensor:
    """Filter one axis at a time, a slab of the slowest axis at a time."""
    weights = [_weights(*axis) for axis in zip(centres, steps, voxels.shape, strict=True)]
    used = [matrix.any(dim=0).nonzero() for matrix in weights]
    box = as_box([int(at.min()) for at in used], [int(at.max()) + 1 for at in used])
    first, second, third = (matrix[:, part].contiguous() for matrix, part in zip(weights, box, strict=True))
    voxels, across, along = voxels[box], _banded(second), _banded(third)
    planes = torch.empty(len(voxels), len(second), len(third))
    rows = max(SLAB_VOXELS // voxels[0].size, 1)
    for start in range(0, len(voxels), rows):
        slab = torch.from_numpy(voxels[start : start + rows].astype(np.float32, order="C")).clamp_(*limits)
        planes[start : start + rows] = _weighted(_weighted(slab, along).mT.contiguous(), across).mT
    return (first @ planes.flatten(1)).view(-1, *planes.shape[1:])


def _banded(weights: Tensor) -> list[tuple[slice, Tensor]]:
    """For each band of outputs, the only inputs that it has a share of, and those shares."""
    bands = []
    for band in weights.split(BAND):
        first, last = band.any(dim=0).nonzero()[[0, -1], 0].tolist()
        bands.append((slice(first, last + 1), band[:, first : last + 1].T))
    return bands


def _weighted(values: Tensor, bands: list[tuple[slice, Tensor]]) -> Tensor:
    """Along the last axis."""
    rows = values.flatten(0, -2)
    return torch.cat([rows[:, inputs] @ shares for inputs, shares in bands], dim=1).view(*values.shape[:-1], -1)


def _weights(centres: NDArray[np.float64], step: float, size: int) -> Tensor:
    """Each output's share of each input: by overlap when shrinking, and linear interpolation when enlarging."""
    distance = np.abs(np.clip(centres, 0, size - 1)[:, None] - np.arange(size))
    weights = np.clip((max(step, 1) + 1) / 2 - distance, 0, 1)
    return torch.from_numpy(weights / weights.sum(axis=1, keepdims=True)).float()
