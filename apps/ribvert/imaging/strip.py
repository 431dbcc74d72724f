"""A straightened view of a curved structure: flat sections at equal steps along a line."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.separable import sample_sharply

PLANES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Strip:
    """Its own coordinates are millimetres: along the line from the first section, then two across from the line."""

    centres: Points
    axes: NDArray[np.float64]  # (sections, 3, 3): the three directions at each section, as rows
    step_mm: float

    def read(self, voxels: NDArray[np.generic], grid: Grid, width: int, limits: tuple[float, float]) -> Tensor:
        """The straightened image, of shape (sections, width, width), in cubes of `step_mm`."""
        across = (torch.arange(width) - (width - 1) / 2)[:, None] * self.step_mm
        centres, axes = torch.from_numpy(self.centres).float(), torch.from_numpy(self.axes).float()
        points = (centres[:, None] + across * axes[:, None, 1])[:, :, None] + (across * axes[:, None, 2])[:, None]
        parts = points.tensor_split(-(-len(points) // PLANES_AT_ONCE))
        return torch.cat([sample_sharply(voxels, grid, part, finest_mm=self.step_mm, limits=limits) for part in parts])

    def boxes_to_mm(self, centres: Points, sizes: Points) -> tuple[Points, Points]:
        """Boxes on the strip's axes as boxes on the patient's. A box stands for the ellipsoid inside it."""
        at = np.clip(np.rint(centres[:, 0] / self.step_mm).astype(int), 0, len(self.centres) - 1)
        within = centres - np.outer(at * self.step_mm, (1, 0, 0))
        axes = self.axes[at]
        return self.centres[at] + np.einsum("na,nax->nx", within, axes), _turned(sizes, axes.transpose(0, 2, 1))

    def boxes_from_mm(self, centres: Points, sizes: Points) -> tuple[Points, Points]:
        """The other way round."""
        at = np.linalg.norm(centres[:, None] - self.centres, axis=2).argmin(axis=1)
        to_strip = np.linalg.inv(self.axes[at]).transpose(0, 2, 1)
        offsets = centres - self.centres[at]
        within = np.einsum("nax,nx->na", to_strip, offsets)
        return within + np.outer(at * self.step_mm, (1, 0, 0)), _turned(sizes, to_strip)


def _turned(sizes: Points, matrices: NDArray[np.float64]) -> Points:
    return np.asarray(np.linalg.norm(matrices * sizes[:, None], axis=2))
