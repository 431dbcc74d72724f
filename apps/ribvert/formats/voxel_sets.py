"""Small painted things as sets of voxels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid

Voxel = tuple[int, ...]
VoxelSet = frozenset[Voxel]
Voxels = tuple[NDArray[Any], ...]  # three arrays of indices
MOST_VOXELS = 5_000_000  # in all; a 30 mm box has a quarter of a million at 0.5 mm


def as_sets(segments: Mapping[Any, Voxels]) -> dict[Any, VoxelSet]:
    if sum(len(one[0]) for one in segments.values()) > MOST_VOXELS:
        raise InputError(f"The boxes or landmarks are painted on more than the limit of {MOST_VOXELS:,} voxels.")
    return {key: frozenset(zip(*(axis.tolist() for axis in one), strict=True)) for key, one in segments.items()}


def label_map_of(sets: Mapping[int, VoxelSet], grid: Grid, dtype: type[np.unsignedinteger[Any]]) -> NDArray[Any]:
    label_map = np.zeros(grid.shape, dtype, order="F")
    for value, voxels in sets.items():
        label_map[tuple(np.array(list(voxels), int).reshape(-1, 3).T)] = value
    return label_map


def pieces(voxels: VoxelSet) -> list[VoxelSet]:
    """In thick or oblique slices a brush leaves gaps of a voxel, so only a wider gap parts two."""
    at = np.array(list(voxels))
    own = tuple((at - at.min(axis=0)).T)
    painted = np.zeros(np.ptp(at, axis=0) + 1, bool)
    painted[own] = True
    numbers = ndimage.label(ndimage.maximum_filter(painted, 2), np.ones((3, 3, 3)))[0][own]
    return [frozenset(map(tuple, at[numbers == one].tolist())) for one in np.unique(numbers)]
