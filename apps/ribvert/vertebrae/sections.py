"""Flat pictures through a scan, in the network's range of values."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.resample import covered, resample, sample
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.vertebrae.scaling import to_unit

SAGITTAL = np.array([[0.0, 1, 0], [0, 0, -1]])  # rightwards and downwards in a picture whose patient faces left
BORDER_PX = 8
STRIDE_PX = 16


@dataclass(frozen=True, eq=False)
class Block:
    """Part of a scan from 0 to 1, with no detail much finer than will be sampled."""

    values: Tensor
    grid: Grid
    field: Grid  # the whole scan's

    @classmethod
    def around(cls, scan: Scan, limits: tuple[float, float], points: Points, finest_mm: float) -> Block:
        part = scan.grid.cropped(box := box_around(scan.grid, points, 2))
        factors = np.minimum(finest_mm / part.spacing_mm, part.shape)
        if factors.max() < 1.4:
            values = torch.from_numpy(scan.voxels[box].astype(np.float32, order="C"))
            return cls(to_unit(values, limits).nan_to_num(0), part, scan.grid)
        # Voxels that divide the part evenly, so that it is the same whichever way its axes run.
        shape = np.minimum(np.ceil(part.shape / factors), part.shape)
        grid = Grid.from_axes(shape, part.axes * (part.shape / shape), part.to_mm((part.shape / shape - 1) / 2))
        voxels = np.nan_to_num(scan.voxels[box], nan=limits[0]) if scan.voxels.dtype.kind == "f" else scan.voxels[box]
        return cls(to_unit(resample(voxels, part, grid, limits=limits), limits), grid, scan.grid)

    def at(self, places: Points | Tensor) -> Tensor:
        """The values at (..., 3) places, and NaN outside the scan."""
        points = torch.as_tensor(places).float()
        return sample(self.values[None], self.grid, points)[0].masked_fill_(~covered(self.field, points), torch.nan)


def padded_shape(extent_px: ArrayLike) -> tuple[int, int]:
    """Rows and columns that hold a picture and show the network where it ends."""
    rows, columns = (np.ceil((np.asarray(extent_px) + 2 * BORDER_PX) / STRIDE_PX) * STRIDE_PX).astype(int).tolist()
    return rows, columns
