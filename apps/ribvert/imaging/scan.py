"""A volume or a picture that has been read and checked."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid, Shape, as_shape

MAX_SLICES = 6_000
MAX_VOXELS = 2_000_000_000
MIN_PICTURE_SIDE = 32
MAX_PIXELS = 150_000_000
MAX_PICTURE_CHANNELS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """Voxels indexed [i, j, k] in the file's own order, with their place in the patient.

    A picture is indexed [column, row, 0] as it is displayed, with row 0 on top and white highest.
    """

    voxels: NDArray[Any]
    grid: Grid
    modality: str | None = None  # DICOM's code, where the source states one
    units: Literal["mm", "px"] = "mm"  # with "px", the grid places the pixels for a viewer but measures nothing
    view: str | None = None  # a radiograph's ViewPosition, where that is a standard code
    padding: tuple[float, float] | None = None  # the range of values that a CT's header marks as outside its field
    slice_gap_mm: float = 0  # if slices were interpolated, how far apart they lay in the scan's coarsest part
    warnings: tuple[str, ...] = ()

    @property
    def is_picture(self) -> bool:
        return self.grid.shape[2] == 1

    @property
    def coarsest_mm(self) -> float:
        return max(float(self.grid.spacing_mm.max()), self.slice_gap_mm)

    def warned(self, warning: str) -> Scan:
        return replace(self, warnings=(*self.warnings, warning))

    def fingerprint(self) -> str:
        """A short digest of every voxel and the grid, which tells one scan from another."""
        checksums = [
            isal_zlib.crc32(np.ravel(plane, order="K").view(np.uint8).data) for (plane,) in planes(self.voxels)
        ]
        numbers = np.concatenate([self.grid.shape, self.grid.index_to_lps.ravel().round(3) + 0.0, checksums])
        return hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()[:16]


def image_shape(sizes: Sequence[int], channels: int = 1) -> Shape:
    """The three sizes of the volume or the one slice that a header describes. Only a slice may be in colour."""
    shape = as_shape((*sizes, 1, 1, 1)[:3])
    if 1 not in shape:
        return volume_shape(sizes, channels)
    picture_shape(*sorted(shape, key=lambda size: size == 1)[:2])
    if (count := math.prod(sizes[3:])) != 1 or not 1 <= channels <= MAX_PICTURE_CHANNELS:
        raise InputError(f"The image has {count * channels} time points or channels, where one picture is needed.")
    return shape


def picture_shape(columns: int, rows: int) -> Shape:
    if min(columns, rows) < MIN_PICTURE_SIDE:
        raise InputError(f"The picture has {columns} x {rows} pixels, under the {MIN_PICTURE_SIDE} a side it needs.")
    if columns * rows > MAX_PIXELS:
        raise InputError(f"The picture has {columns} x {rows} pixels, past the limit of {MAX_PIXELS:,}.")
    return columns, rows, 1


def volume_shape(sizes: Sequence[int], channels: int = 1) -> Shape:
    """The three sizes of the one volume that a header describes. Readers ask before they allocate it."""
    text = " x ".join(map(str, sizes))
    if len(sizes) < 3 or min(sizes) < 1 or min(sizes[:3]) < 2:
        raise InputError(f"The image has {text} pixels, where a three-dimensional volume is needed.")
    if (volumes := math.prod(sizes[3:]) * channels) != 1:
        raise InputError(f"The image has {volumes} time points or channels, where one volume is needed.")
    if excess := volume_excess(sizes):
        raise InputError(excess)
    return as_shape(sizes[:3])


def volume_excess(sizes: Sequence[int]) -> str | None:
    """Why a volume is too large, if it is."""
    if max(sizes) <= MAX_SLICES and math.prod(sizes) <= MAX_VOXELS:
        return None
    text = " x ".join(map(str, sizes))
    return f"The image has {text} voxels, past the limit of {MAX_SLICES:,} a side and {MAX_VOXELS:,} in all."


def planes(*volumes: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
    """Matching planes of the volumes, cut so that each plane of the first is one run of memory."""
    axis = int(np.argmax(np.abs(volumes[0].strides)))
    return zip(*(np.moveaxis(volume, axis, 0) for volume in volumes), strict=True)
