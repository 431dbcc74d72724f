"""Drawing soft-edged shapes, given in a standard body's millimetres, into one patient's CT."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid, Points, as_box
from ribvert.imaging.polyline import unit
from ribvert.imaging.scan import Scan

Field = NDArray[Any]
Distance = Callable[[Field, Field, Field], Field]  # of x, y and z; negative inside a shape

AIR, FAT, FLUID, MUSCLE = -1000.0, -100.0, 12.0, 48.0
THICK_MM = 2.5  # coarser axes are drawn three times finer and averaged, as a scanner would


@dataclass(frozen=True, kw_only=True)
class Build:
    """How a patient differs from the standard body."""

    scale: tuple[float, float, float] = (1.0, 1.0, 1.0)
    sway_mm: tuple[float, float] = (0.0, 0.0)  # sideways (scoliosis) and front to back
    sway_length_mm: float = 500.0
    sway_phase: float = 0.0

    def sway(self, z: Field) -> Field:
        return np.asarray(np.sin(2 * np.pi * z / self.sway_length_mm + self.sway_phase))

    def to_patient(self, points: ArrayLike) -> Points:
        standard = np.asarray(points, dtype=float)
        return np.asarray((standard + self.sway(standard[..., 2:]) * (*self.sway_mm, 0)) * self.scale)

    def to_standard(self, x: Field, y: Field, z: Field) -> tuple[Field, Field, Field]:
        z = z / self.scale[2]
        return (
            x / self.scale[0] - self.sway_mm[0] * self.sway(z),
            y / self.scale[1] - self.sway_mm[1] * self.sway(z),
            z,
        )


@dataclass(frozen=True, eq=False)
class Region:
    """Some voxels, and how far each lies outside a shape."""

    index: Any
    distance_mm: Field

    def grown(self, mm: float) -> Region:
        return Region(self.index, self.distance_mm - mm)


class Canvas:
    """A CT and its label map, covering the standard body's box from `low` to `high`."""

    def __init__(self, low: ArrayLike, high: ArrayLike, spacing_mm: ArrayLike, build: Build) -> None:
        spacing = np.broadcast_to(np.asarray(spacing_mm, dtype=float), 3)
        start, stop = (np.asarray(end, float) * build.scale for end in (low, high))
        self.build = build
        self._factors = np.where(spacing > THICK_MM, 3, 1)
        shape = np.ceil((stop - start) / spacing)
        self.grid = Grid.upright(shape, spacing, (start + stop) / 2)
        self._fine = Grid.upright(shape * self._factors, spacing / self._factors, (start + stop) / 2)
        self._edge_mm = float(self._fine.spacing_mm.mean())
        self._centres = [
            self._fine.to_mm(np.outer(np.arange(size), np.eye(3)[axis]))[:, axis].astype(np.float32)
            for axis, size in enumerate(self._fine.shape)
        ]
        self._hu = np.full(self._fine.shape, AIR, dtype=np.float32)
        self._labels = np.zeros(self._fine.shape, dtype=np.uint8)

    def solid(self, distance: Distance, low: ArrayLike = (-999,) * 3, high: ArrayLike = (999,) * 3) -> Region:
        """A shape that lies between the corners `low` and `high`."""
        corners = np.array([low, high], dtype=float)
        edges = corners * (1, 1, 0) + np.linspace(corners[0], corners[1], 9)[:, None] * (0, 0, 1)
        ends = self._fine.to_index(self.build.to_patient(edges))
        start, stop = np.floor(ends.min(axis=(0, 1))) - 2, np.ceil(ends.max(axis=(0, 1))) + 3
        box = as_box(np.clip(start, 0, self._fine.shape), np.clip(stop, 0, self._fine.shape))
        axes = np.ix_(*(centres[part] for centres, part in zip(self._centres, box, strict=True)))
        return Region(box, distance(*self.build.to_standard(*axes)).astype(np.float32, copy=False))

    def ellipsoid(self, centre: ArrayLike, radii: ArrayLike) -> Region:
        middle, reach = np.asarray(centre, float), np.asarray(radii, float)
        return self.solid(ellipsoid(centre, radii), middle - reach, middle + reach)

    def tube(self, path: Points, wide: ArrayLike, thin: ArrayLike | None = None, face: ArrayLike = (0, 1, 0)) -> Region:
        """A rod along a dense path with half-axes `wide` and `thin`, given once or at even steps along it.

        Its flat side looks towards `face`, given once or for each point.
        """
        major, minor = (along(path, wide if radii is None else radii) for radii in (wide, thin))
        reach = np.ceil((max(major.max(), minor.max()) * 1.2 + self._edge_mm) / self._fine.spacing_mm).astype(int)
        centres = np.rint(self._fine.to_index(self.build.to_patient(path))).astype(int)
        corner = centres.min(axis=0) - reach
        near = np.zeros(centres.max(axis=0) + reach + 1 - corner, dtype=bool)
        for centre in centres[:: max(int(major.min()), 1)].tolist() + centres[-1:].tolist():
            near[as_box(centre - corner - reach, centre - corner + reach + 1)] = True
        voxels = np.argwhere(near) + corner
        voxels = voxels[((voxels >= 0) & (voxels < self._fine.shape)).all(axis=1)]
        points = np.stack(self.build.to_standard(*self._fine.to_mm(voxels).T), axis=-1)
        nearest = KDTree(path).query(points)[1]

        tangent = unit(np.gradient(path, axis=0))
        across = unit(np.cross(tangent, np.asarray(face) + 1e-3))
        frame = np.stack([across, np.cross(across, tangent), tangent], axis=1)[nearest]
        offset = np.einsum("nab,nb->na", frame, points - path[nearest])
        radii = np.stack([major, minor, minor], axis=-1)[nearest]
        level = np.linalg.norm(offset / radii, axis=1) + 1e-6
        slope = np.linalg.norm(offset / radii**2, axis=1) + 1e-6 / radii[:, 1]
        return Region(tuple(voxels.T), level * (level - 1) / slope)

    def paint(self, region: Region, hu: float, label: int | None = None) -> None:
        cover = np.clip(0.5 - region.distance_mm / self._edge_mm, 0, 1)
        cover *= hu - self._hu[region.index]
        self._hu[region.index] += cover
        if label is not None:
            self._labels[region.index] = np.where(region.distance_mm < 0.3, label, self._labels[region.index])

    def bone(self, region: Region, cortex_hu: float, marrow_hu: float, cortex_mm: float = 1.4, label: int = 0) -> None:
        self.paint(region, cortex_hu, label)
        self.paint(region.grown(-cortex_mm), marrow_hu)

    def scanned(self, rng: np.random.Generator, noise_hu: float) -> tuple[Scan, NDArray[np.uint8]]:
        """The drawing as a scanner would give it, and the label map on the same grid."""
        blocks = np.stack([self.grid.shape, self._factors], axis=1).ravel()
        hu = self._hu.reshape(blocks.tolist()).mean(axis=(1, 3, 5)) if self._factors.max() > 1 else self._hu
        hu = ndimage.gaussian_filter(hu, 0.7 / self.grid.spacing_mm, truncate=2.5)
        hu += noise_hu * rng.standard_normal(hu.shape, dtype=np.float32)
        voxels = np.rint(hu.clip(-1024, 3071)).astype(np.int16)
        labels = self._labels[tuple(slice(factor // 2, None, factor) for factor in self._factors)]
        return Scan(voxels=np.asfortranarray(voxels), grid=self.grid, modality="CT"), np.asfortranarray(labels)


def ellipsoid(centre: ArrayLike, radii: ArrayLike) -> Distance:
    (cx, cy, cz), (rx, ry, rz) = np.asarray(centre).tolist(), np.asarray(radii).tolist()
    return lambda x, y, z: (
        (np.sqrt(((x - cx) / rx) ** 2 + (((y - cy) / ry) ** 2 + ((z - cz) / rz) ** 2)) - 1) * min(rx, ry, rz)
    )


def curve(*points: ArrayLike) -> Points:
    """A smooth path through the points, sampled about every millimetre."""
    knots = np.asarray(points, dtype=float)
    lengths = np.append(0, np.linalg.norm(np.diff(knots, axis=0), axis=1).cumsum())
    spline = CubicSpline(lengths, knots, bc_type="natural")
    return np.asarray(spline(np.linspace(0, lengths[-1], int(lengths[-1]) + 2)))


def along(path: Points, values: ArrayLike) -> Field:
    """Spread `values` evenly over the points of a path."""
    steps = np.atleast_1d(np.asarray(values, dtype=float))
    return np.asarray(np.interp(np.linspace(0, len(steps) - 1, len(path)), np.arange(len(steps)), steps))


def profile(z: Field, table: ArrayLike) -> list[Field]:
    """The columns of a table at heights `z`. Its first column is the height, from head to foot."""
    heights, *columns = np.asarray(table, dtype=float)[::-1].T
    return [np.interp(z, heights, column).astype(np.float32) for column in columns]
