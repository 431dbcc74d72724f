"""NRRD and MetaImage files, and SimpleITK images in memory."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan, volume_shape


def read_nrrd(path: Path) -> Scan:
    return from_itk(sitk.ReadImage(str(path), imageIO="NrrdImageIO"))


def read_metaimage(path: Path) -> Scan:
    return from_itk(sitk.ReadImage(str(path), imageIO="MetaImageIO"))


def from_itk(image: sitk.Image) -> Scan:
    shape = volume_shape(image.GetSize())
    size = image.GetDimension()
    direction = np.reshape(image.GetDirection(), (size, size))[:3, :3]
    grid = Grid.from_axes(shape, direction * image.GetSpacing()[:3], image.GetOrigin()[:3])
    return Scan(voxels=sitk.GetArrayFromImage(image).reshape(shape[::-1]).T, grid=grid)


def to_itk(voxels: NDArray[Any], grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(grid.spacing_mm.tolist())
    image.SetDirection(grid.directions.ravel().tolist())
    image.SetOrigin(grid.to_mm((0, 0, 0)).tolist())
    return image
