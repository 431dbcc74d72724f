"""To and from SimpleITK images."""

from __future__ import annotations

from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan, volume_shape

MODALITY_TAG = "0008|0060"


def from_itk(image: sitk.Image) -> Scan:
    grid = itk_grid(image, image.GetNumberOfComponentsPerPixel())
    modality = image.GetMetaData(MODALITY_TAG).strip() if image.HasMetaDataKey(MODALITY_TAG) else ""
    return Scan(voxels=sitk.GetArrayFromImage(image).reshape(grid.shape[::-1]).T, grid=grid, modality=modality or None)


def to_itk(voxels: NDArray[Any], grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(grid.spacing_mm.tolist())
    image.SetDirection(grid.directions.ravel().tolist())
    image.SetOrigin(grid.to_mm((0, 0, 0)).tolist())
    return image


def itk_grid(header: sitk.Image | sitk.ImageFileReader, channels: int) -> Grid:
    shape = volume_shape(header.GetSize(), channels)
    directions = np.reshape(header.GetDirection(), (header.GetDimension(), -1))[:3, :3]
    return Grid.from_axes(shape, directions * header.GetSpacing()[:3], header.GetOrigin()[:3])
