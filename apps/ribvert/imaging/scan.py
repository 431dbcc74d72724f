"""A volume that has been read and checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid, Shape, as_shape

MAX_SLICES = 6_000
MAX_VOXELS = 2_000_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """Voxels indexed [i, j, k] in the file's own order, with their place in the patient."""

    voxels: NDArray[np.generic]
    grid: Grid
    modality: str | None = None  # DICOM's code, where the source states one
    warnings: tuple[str, ...] = ()


def volume_shape(sizes: Sequence[int]) -> Shape:
    """The three sizes of the one volume that a header describes. Readers ask before they allocate it."""
    text = " x ".join(map(str, sizes))
    if len(sizes) < 3 or min(sizes) < 1:
        raise InputError(f"The image has {text} pixels, where a three-dimensional volume is needed.")
    if math.prod(sizes[3:]) > 1:
        raise InputError(f"The image has several time points or channels ({text}), where one volume is needed.")
    if max(sizes) > MAX_SLICES or math.prod(sizes) > MAX_VOXELS:
        raise InputError(f"The image has {text} voxels, past the limit of {MAX_SLICES:,} a side and {MAX_VOXELS:,} in all.")
    return as_shape(sizes[:3])
