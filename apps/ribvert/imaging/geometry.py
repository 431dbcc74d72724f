"""Voxel grids and their place in the patient. Points are LPS millimetres."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ribvert.errors import InputError

Points = NDArray[np.float64]
Shape = tuple[int, int, int]
Box = tuple[slice, slice, slice]

# Positive x is the patient's left, positive y the back and positive z the head.
X, Y, Z = 0, 1, 2
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back


def reversed_header(what: str) -> InputError:
    return InputError(f"The header has the patient's {what} the wrong way round, so left and right cannot be known.")


def as_shape(sizes: ArrayLike) -> Shape:
    i, j, k = np.asarray(sizes, dtype=int).tolist()
    return i, j, k


def as_box(start: ArrayLike, stop: ArrayLike) -> Box:
    i, j, k = map(slice, as_shape(start), as_shape(stop), strict=True)
    return i, j, k


def slice_axes(cosines: ArrayLike, pixel_spacing_mm: ArrayLike) -> NDArray[np.float64]:
    """A DICOM slice's steps to the next column and to the next row, and its unit normal, as columns."""
    along_row, down_column = np.reshape(cosines, (2, 3))
    between_rows, between_columns = np.asarray(pixel_spacing_mm)
    directions = np.column_stack([along_row, down_column, np.cross(along_row, down_column)])
    lengths = np.linalg.norm(directions, axis=0)
    if not lengths.all():
        raise ValueError(f"a slice needs two different directions, got {cosines!r}")
    return np.asarray(directions / lengths * (between_columns, between_rows, 1))


@dataclass(frozen=True, eq=False)
class Grid:
    """A block of voxels indexed [i, j, k]. Whole indices are voxel centres; axes may be oblique or sheared."""

    shape: Shape
    index_to_lps: NDArray[np.float64]

    @classmethod
    def upright(cls, shape: ArrayLike, spacing_mm: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> Grid:
        """A grid whose axes run to the patient's left, back and head."""
        steps = np.broadcast_to(np.asarray(spacing_mm, dtype=float), 3)
        affine = np.diag([*steps, 1.0])
        affine[:3, 3] = np.asarray(centre) - steps * (np.asarray(shape) - 1) / 2
        return cls(as_shape(shape), affine)

    @classmethod
    def from_axes(cls, shape: ArrayLike, axes: ArrayLike, origin: ArrayLike) -> Grid:
        """From one step along each index, as columns, and the centre of the first voxel."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = axes, origin
        return cls(as_shape(shape), affine)

    @classmethod
    def from_ras(cls, shape: ArrayLike, index_to_ras: ArrayLike) -> Grid:
        """From a NIfTI affine, whose x points to the right and y to the front."""
        return cls(as_shape(shape), RAS_TO_LPS @ np.asarray(index_to_ras, dtype=float))

    @property
    def index_to_ras(self) -> NDArray[np.float64]:
        return np.asarray(RAS_TO_LPS @ self.index_to_lps)

    @property
    def directions(self) -> NDArray[np.float64]:
        """The unit vector along each index, as columns."""
        return self.axes / self.spacing_mm

    def in_mm(self, mm_per_unit: float) -> Grid:
        """This grid, whose header measured it in another unit."""
        return Grid(self.shape, np.diag([mm_per_unit] * 3 + [1.0]) @ self.index_to_lps)

    @cached_property
    def lps_to_index(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.inv(self.index_to_lps))

    @property
    def axes(self) -> NDArray[np.float64]:
        """One step along each index, as columns."""
        return self.index_to_lps[:3, :3]

    @property
    def spacing_mm(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.norm(self.axes, axis=0))

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.axes))) / 1000

    def to_mm(self, ijk: ArrayLike) -> Points:
        return np.asarray(np.asarray(ijk) @ self.axes.T + self.index_to_lps[:3, 3])

    def to_index(self, points: ArrayLike) -> NDArray[np.float64]:
        return np.asarray((np.asarray(points) - self.index_to_lps[:3, 3]) @ self.lps_to_index[:3, :3].T)

    def depth_mm(self, points: ArrayLike) -> NDArray[np.float64]:
        """How far each point lies inside the grid's nearest face; negative outside."""
        ijk = self.to_index(points)
        voxels = np.minimum(ijk + 0.5, np.array(self.shape) - 0.5 - ijk)
        return np.asarray((voxels / np.linalg.norm(self.lps_to_index[:3, :3], axis=1)).min(axis=-1))

    def corners(self) -> Points:
        """The eight outer corners."""
        return self.to_mm(list(itertools.product(*((-0.5, size - 0.5) for size in self.shape))))

    def upright_cover(self, spacing_mm: float, multiple: int = 1) -> Grid:
        """The smallest upright grid that holds this one, with each size a multiple of `multiple`.

        It shares this grid's centre, so it does not depend on the order or direction of the stored axes.
        """
        corners = self.corners()
        blocks = np.ceil(np.ptp(corners, axis=0) / (spacing_mm * multiple) - 1e-3)
        return Grid.upright(np.maximum(blocks, 1) * multiple, spacing_mm, corners.mean(axis=0))

    def lattice_cover(self, spacing_mm: float) -> Grid:
        """The smallest upright grid that holds this one and has its voxels' faces at multiples of the spacing.

        A scan that is cropped, padded or resliced is then sampled at the same places in the patient.
        """
        corners = self.corners() / spacing_mm
        low, high = np.floor(corners.min(axis=0) + 1e-3), np.ceil(corners.max(axis=0) - 1e-3)
        return Grid.upright(high - low, spacing_mm, spacing_mm * (low + high) / 2)

    def cropped(self, box: Box) -> Grid:
        """The part inside `box`, whose ends may lie beyond this grid's."""
        affine = self.index_to_lps.copy()
        affine[:3, 3] = self.to_mm([part.start for part in box])
        return Grid(as_shape([part.stop - part.start for part in box]), affine)

    def mirrored(self, *axes: int) -> Grid:
        """The same voxels, with the patient reflected along the given axes (X, Y or Z)."""
        return Grid(self.shape, np.diag([-1.0 if axis in axes else 1.0 for axis in range(4)]) @ self.index_to_lps)

    def grown(self, voxels: int) -> Grid:
        """This grid with a border on every side."""
        return self.cropped(as_box([-voxels] * 3, np.add(self.shape, voxels)))

    def coarsened(self, factors: ArrayLike) -> Grid:
        """The grid of blocks of `factors` voxels; the last block on an axis may overhang. Below 1, it refines."""
        steps = np.broadcast_to(np.asarray(factors, dtype=float), 3)
        affine = self.index_to_lps @ np.diag([*steps, 1.0])
        affine[:3, 3] = self.to_mm((steps - 1) / 2)
        return Grid(as_shape(np.ceil(np.array(self.shape) / steps)), affine)

    def index_to_index(self, other: Grid) -> NDArray[np.float64]:
        """The 4 x 4 map from this grid's indices to those of `other`."""
        return np.asarray(other.lps_to_index @ self.index_to_lps)
