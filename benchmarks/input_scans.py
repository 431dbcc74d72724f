"""Clean phantoms, and what a scanner or a patient changes in them."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ribvert.fractures.simulation.breaks import fracture
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Grid, Y, Z, as_box
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.resample import resample
from ribvert.imaging.scan import Scan
from ribvert.phantoms.chest import ChestPhantom, chest_phantom
from ribvert.phantoms.spine import spine_phantom
from ribvert.ribs.names import LABELS

BREAKS = {"rib_left_5": (150, "displaced"), "rib_left_6": (160, "offset"), "rib_right_8": (110, "offset")}
FILM_PIXEL_MM = 0.6
HEAD_MM = 190.0
AIR_HU, MUSCLE_HU, CONTRAST_HU, METAL_HU = -1000, 40, 1500, 3071


@dataclass(frozen=True)
class Clean:
    """The phantoms at one resolution. Fractures are simulated only where the voxels can show them.

    A `real` CT takes the place of the chest.
    """

    spacing_mm: tuple[float, float, float]
    pixel_mm: float = FILM_PIXEL_MM
    real: Scan | None = None

    def drawn(self, **anatomy: Any) -> ChestPhantom:
        return chest_phantom(seed=1, spacing_mm=self.spacing_mm, **anatomy)

    @functools.cached_property
    def chest(self) -> ChestPhantom:
        return self.drawn()

    @functools.cached_property
    def ct(self) -> Scan:
        if self.real:
            return self.real
        if max(self.spacing_mm) > 1.5:
            return self.chest.scan
        subject, random = Subject.of(self.chest.scan, self.chest.cage), np.random.default_rng(0)
        names = [rib.name for rib in self.chest.cage.ribs]
        for name, how in BREAKS.items():
            fracture(subject, names.index(name), *how, random)
        return subject.scan

    @functools.cached_property
    def film(self) -> Scan:
        """A sagittal slice of a lumbar spine, in 8 bits."""
        voxels = spine_phantom(spacing_mm=(6, self.pixel_mm, self.pixel_mm), wedges={"L2": 0.3}).scan.voxels
        return _picture(np.interp(voxels[len(voxels) // 2, :, ::-1], (-250, 1000), (0, 255)), self.pixel_mm)

    def line(self, rib: str) -> np.ndarray:
        return next(one.centerline for one in self.chest.cage.ribs if one.name == rib)


type Make = Callable[[Clean], Scan]


def ct(clean: Clean) -> Scan:
    return clean.ct


def film(clean: Clean) -> Scan:
    return clean.film


def drawn(**anatomy: Any) -> Make:
    return lambda clean: clean.drawn(**anatomy).scan


def stored_as(order: tuple[int, int, int], flips: tuple[int, ...]) -> Make:
    return lambda clean: flipped(reordered(clean.ct, order), flips)


def oblique(clean: Clean) -> Scan:
    """The same voxels, of a patient who lies a little askew."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", (4, -3, 7), degrees=True).as_matrix()
    return replace(clean.ct, grid=Grid(clean.ct.grid.shape, affine @ clean.ct.grid.index_to_lps))


def rounded(clean: Clean) -> Scan:
    grid = oblique(clean).grid
    axes = grid.directions.round(3) * grid.spacing_mm
    return replace(clean.ct, grid=Grid.from_axes(grid.shape, axes, grid.to_mm((0, 0, 0))))


def tilted(clean: Clean) -> Scan:
    """Each slice leans by 15 degrees, while the table moves straight on."""
    upright, angle = clean.ct.grid, np.radians(15)
    axes = np.array([[1, 0, 0], [0, np.cos(angle), 0], [0, np.sin(angle), 1]]) * upright.spacing_mm
    shape = np.ceil(np.array(upright.shape) / (1, np.cos(angle), 1)).astype(int)
    shape[Z] += shape[Y] * axes[Z, Y] / axes[Z, Z]
    grid = Grid.from_axes(shape, axes, upright.corners().mean(axis=0) - axes @ (shape - 1) / 2)
    to_upright = grid.index_to_index(upright)
    voxels = ndimage.affine_transform(clean.ct.voxels, to_upright, output_shape=grid.shape, order=1, cval=AIR_HU)
    return Scan(voxels=voxels, grid=grid)


def in_a_larger_box(clean: Clean) -> Scan:
    before, after = np.array([[7, 20, 0], [30, 3, 5]])
    voxels = np.pad(clean.ct.voxels, np.column_stack([before, after]), constant_values=-3024)
    return Scan(voxels=voxels, grid=clean.ct.grid.cropped(as_box(-before, clean.ct.grid.shape + after)))


def misheaded(axis: int) -> Make:
    return lambda clean: replace(clean.ct, grid=clean.ct.grid.mirrored(axis))


def thick(clean: Clean) -> Scan:
    grid = clean.ct.grid.coarsened((1, 1, 5 / clean.ct.grid.spacing_mm[Z]))
    voxels = resample(clean.ct.voxels, clean.ct.grid, grid, limits=(-1024, METAL_HU))
    return Scan(voxels=voxels.round().numpy().astype(np.int16), grid=grid)


def between(lowest: int | None, highest: int | None) -> Make:
    """From just below the head of one rib to just above that of another, or else to the end of the scan."""

    def make(clean: Clean) -> Scan:
        low = clean.line(f"rib_left_{lowest}")[0, Z] - 12 if lowest else -np.inf
        return _cropped(clean.ct, low, clean.line(f"rib_left_{highest}")[0, Z] + 12 if highest else np.inf)

    return make


def head(clean: Clean) -> Scan:
    """From the crown to the base of the skull."""
    scan = clean.drawn(head=True).scan
    return _cropped(scan, scan.grid.corners()[:, Z].max() - HEAD_MM, np.inf)


def air(clean: Clean) -> Scan:
    return replace(clean.ct, voxels=np.full_like(clean.ct.voxels, AIR_HU))


def resected(clean: Clean) -> Scan:
    gone = ndimage.binary_dilation(clean.chest.cage.label_map == LABELS["rib_right_6"], iterations=2)
    return replace(clean.ct, voxels=np.where(gone, np.minimum(clean.ct.voxels, MUSCLE_HU), clean.ct.voxels))


def metal_and_contrast(clean: Clean) -> Scan:
    """A pacemaker in front of the third rib, and a bright vein that crosses the first and runs down to the heart."""
    scan, first, third = clean.ct, clean.line("rib_right_1")[-1], clean.line("rib_left_3")[-1]
    course = np.add(first, [(-80, 15, 12), (-10, 5, 16), (15, 20, 0), (18, 30, -90)])
    vein = np.concatenate([np.linspace(*ends, 30) for ends in itertools.pairwise(course)])
    can = third + np.mgrid[15:45:4, -20:-19, -15:15:4].reshape(3, -1).T
    voxels = scan.voxels.copy()
    for points, radius_mm, value in ((vein, 5, CONTRAST_HU), (can, 4, METAL_HU)):
        ball = np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T
        at = scan.grid.to_index(points[:, None] + ball[np.linalg.norm(ball, axis=1) <= radius_mm]).reshape(-1, 3)
        voxels[tuple(np.rint(at).astype(int).clip(0, np.subtract(voxels.shape, 1)).T)] = value
    return replace(scan, voxels=voxels)


def mr(clean: Clean) -> Scan:
    """Fat is bright, bone dark, and all of it fades away from the coil."""
    signal = np.interp(clean.ct.voxels, (-800, -100, 40, 250, 700), (10, 1400, 450, 700, 40))
    return replace(clean.ct, voxels=(signal * np.linspace(0.4, 1.3, signal.shape[Y])[:, None]).astype(np.int16))


def axial_mr(clean: Clean) -> Scan:
    scan = mr(clean)
    return Scan(voxels=scan.voxels[:, :, ::4], grid=scan.grid.coarsened((1, 1, 4)))


def facing_the_other_way(clean: Clean) -> Scan:
    return replace(clean.film, voxels=clean.film.voxels[::-1])


def frontal(clean: Clean) -> Scan:
    shadow = (clean.ct.voxels[:, :, ::-1] + 1000.0).clip(0).sum(axis=Y)
    return _picture(255 * shadow / shadow.max(), clean.spacing_mm[0])


def _picture(values: np.ndarray, pixel_mm: float) -> Scan:
    pixels = values.astype(np.uint8)[:, :, None]
    return Scan(voxels=pixels, grid=Grid.from_axes(pixels.shape, np.diag([pixel_mm, pixel_mm, 1]), (0, 0, 0)))


def _cropped(scan: Scan, low_mm: float, high_mm: float) -> Scan:
    heights = scan.grid.to_mm(np.outer(range(scan.grid.shape[Z]), (0, 0, 1)))[:, Z]
    start, stop = np.searchsorted(heights, (low_mm, high_mm))
    box = as_box((0, 0, start), (*scan.grid.shape[:2], stop))
    return Scan(voxels=scan.voxels[box], grid=scan.grid.cropped(box))
