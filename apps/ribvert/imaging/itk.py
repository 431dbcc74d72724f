"""To and from SimpleITK images."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ribvert.imaging.colour import grey
from ribvert.imaging.geometry import Grid, Shape
from ribvert.imaging.scan import Scan, image_shape

MODALITY_TAG = "0008|0060"


def from_itk(image: sitk.Image) -> Scan:
    grid = itk_grid(image, image.GetNumberOfComponentsPerPixel())
    modality = image.GetMetaData(MODALITY_TAG).strip() if image.HasMetaDataKey(MODALITY_TAG) else ""
    voxels = grey(sitk.GetArrayFromImage(image).reshape(*grid.shape[::-1], -1)).T
    return Scan(voxels=voxels, grid=grid, modality=modality or None)


def to_itk(voxels: NDArray[Any], grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(grid.spacing_mm.tolist())
    image.SetDirection(grid.directions.ravel().tolist())
    image.SetOrigin(grid.to_mm((0, 0, 0)).tolist())
    return image


def itk_grid(header: sitk.Image | sitk.ImageFileReader, channels: int) -> Grid:
    directions = np.reshape(header.GetDirection(), (header.GetDimension(), -1))
    return header_grid(image_shape(header.GetSize(), channels), directions * header.GetSpacing(), header.GetOrigin())


def header_grid(shape: Shape, axes: NDArray[Any], origin: ArrayLike) -> Grid:
    """From a header of any number of dimensions. Two of them lie in the plane z = 0, as 3D Slicer lays them."""
    count = min(len(axes), 3)
    affine = np.eye(4)
    affine[:count, :count], affine[:count, 3] = axes[:count, :count], np.asarray(origin)[:count]
    return Grid(shape, affine)
