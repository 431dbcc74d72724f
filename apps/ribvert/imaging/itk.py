"""From SimpleITK's images and headers."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ribvert.errors import InputError
from ribvert.imaging.colour import grey
from ribvert.imaging.geometry import Grid, Shape
from ribvert.imaging.scan import Scan, image_shape

MODALITY_TAG = "0008|0060"


@contextmanager
def itk_name(path: Path) -> Iterator[str]:
    """A name by which ITK can read or write `path`. One that is not UTF-8 would abort the process."""
    if _is_utf8(path):
        yield str(path)
        return
    with tempfile.TemporaryDirectory(prefix="ribvert-") as folder:
        if not _is_utf8(link := Path(folder, "link" + path.suffix.lower())):
            raise InputError("The temporary folder's name is not UTF-8; set TMPDIR to another.")
        # A writer may replace the file, and so a link to it.
        link.symlink_to((path.parent if _is_utf8(path.name) else path).absolute())
        yield str(link / path.name if _is_utf8(path.name) else link)


def _is_utf8(name: str | Path) -> bool:
    return os.fsencode(name) == str(name).encode(errors="replace")


def from_itk(image: sitk.Image) -> Scan:
    channels = image.GetNumberOfComponentsPerPixel()
    grid = itk_grid(image.GetSize(), channels, image.GetDirection(), image.GetSpacing(), image.GetOrigin())
    modality = image.GetMetaData(MODALITY_TAG).strip() if image.HasMetaDataKey(MODALITY_TAG) else ""
    return Scan(voxels=itk_voxels(sitk.GetArrayFromImage(image), grid), grid=grid, modality=modality or None)


def itk_voxels(array: NDArray[Any], grid: Grid) -> NDArray[Any]:
    return grey(array.reshape(*grid.shape[::-1], -1)).T


def itk_grid(size: Sequence[int], channels: int, direction: ArrayLike, spacing: ArrayLike, origin: ArrayLike) -> Grid:
    axes = np.reshape(direction, (len(size), -1)) * np.asarray(spacing)
    return header_grid(image_shape(size, channels), axes, origin)


def header_grid(shape: Shape, axes: NDArray[Any], origin: ArrayLike) -> Grid:
    """From a header of any number of dimensions. Two of them lie in the plane z = 0, as 3D Slicer lays them."""
    count = min(len(axes), 3)
    affine = np.eye(4)
    affine[:count, :count], affine[:count, 3] = axes[:count, :count], np.asarray(origin)[:count]
    return Grid(shape, affine)
