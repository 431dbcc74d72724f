"""Training pictures from a CT with landmarks: sagittal slices, projected radiographs, and pictures with no bodies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points, X, Y, Z, as_box
from ribvert.imaging.resample import lookup, resample
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.closeup import pixel_places, to_pixels
from ribvert.vertebrae.examples import Example
from ribvert.vertebrae.in_volume import LUMBAR_DEPTH_MM
from ribvert.vertebrae.labelled import LEFT, PIXEL_MM, run_example, sagittal_frame, volume_examples
from ribvert.vertebrae.landmarks import centre
from ribvert.vertebrae.scaling import BONE_WINDOW_HU, blurred
from ribvert.vertebrae.sections import SAGITTAL, Block
from spine_mr import stretched

FULL_HU = (-1000.0, 2000.0)


@dataclass(frozen=True, eq=False)
class LabelledCt:
    scan: Scan
    landmarks: Points  # (bodies, 6, 3), head to foot with none left out
    has_sacrum: bool  # whether the last is S1


def _example(pixels: Tensor, landmarks: Points, has_sacrum: bool, modality: str) -> Example:
    return run_example(pixels, landmarks, has_sacrum, modality, LUMBAR_DEPTH_MM / PIXEL_MM)


def slices(ct: LabelledCt, offsets_mm: tuple[float, ...] = (-3, -1.5, 0, 1.5, 3)) -> Iterator[Example]:
    return volume_examples(ct.scan, BONE_WINDOW_HU, ct.landmarks, ct.has_sacrum, "CT", offsets_mm)


def thickened(ct: LabelledCt, slice_mm: float, random: np.random.Generator) -> LabelledCt:
    """As if scanned with thick axial slices."""
    cover = ct.scan.grid.upright_cover(1.0)
    middle = np.array([centre(ct.landmarks)[:, X].mean(), *cover.corners().mean(axis=0)[1:]])
    middle[Z] += random.uniform(-0.5, 0.5) * slice_mm
    grid = Grid.upright((70, cover.shape[Y], cover.shape[Z] / slice_mm - 1), (1, 1, slice_mm), middle)
    fine = grid.coarsened((1, 1, 0.25))
    voxels = resample(ct.scan.voxels, ct.scan.grid, fine, limits=FULL_HU).view(*grid.shape, 4).mean(dim=-1)
    return replace(ct, scan=Scan(voxels=voxels.numpy(), grid=grid))


def painted(labels: np.ndarray, grid: Grid, random: np.random.Generator) -> Scan:
    """A CT of cortex, marrow and flesh for a label map that has no image."""
    bone = grid.to_mm(np.argwhere(labels)[::20])
    fine = Grid.upright(np.add(np.ptp(bone, axis=0), (0, 90, 0)), 1, (bone.min(axis=0) + bone.max(axis=0)) / 2)
    fine = fine.cropped(as_box((fine.shape[X] // 2 - 50, 0, 0), (fine.shape[X] // 2 + 50, *fine.shape[1:])))
    solid = ndimage.gaussian_filter(resample(labels > 0, grid, fine, limits=(0, 1)).numpy(), 0.8)

    def noise(sigma: float) -> np.ndarray:
        values = ndimage.gaussian_filter(random.standard_normal(fine.shape, dtype=np.float32), sigma, truncate=2.5)
        return values / values.std()

    inside, shell = np.clip(5 * solid - 2, 0, 1), np.clip(4 - 4.2 * solid, 0, 1)
    flesh = 40 + 90 * np.tanh(3 * noise(5)) * (ndimage.uniform_filter(solid, 13) < 0.3)
    density = (
        random.uniform(50, 200) + 35 * noise(1) + shell * (random.uniform(150, 450) * (1 + 0.45 * noise(4)).clip(0.15))
    )
    return Scan(voxels=flesh + inside * (density - flesh) + 20 * noise(0.6), grid=fine)


def other_slices(ct: LabelledCt, random: np.random.Generator) -> Iterator[Example]:
    """Sagittal slices clear of the spine, and axial and coronal slices through it."""
    block = Block.around(ct.scan, BONE_WINDOW_HU, ct.scan.grid.corners(), 1.0)
    centres = centre(ct.landmarks)
    for at in random.integers(len(centres), size=3):
        side = random.choice([centres[:, X].min() - 32, centres[:, X].max() + 32]) - centres[at, X]
        planes = ((SAGITTAL, side * random.uniform(1, 2.5)), (np.eye(3)[:2], 0), (np.diag([1, 1, -1])[::2], 0))
        for directions, offset in planes:
            pixels = block.at(pixel_places(centres[at] + offset * LEFT, directions * PIXEL_MM, (400, 300)))
            if pixels.isfinite().any():
                yield _example(pixels, np.zeros((0, 6, 2)), False, "CT")
                if not offset:  # the same with soft tissue spread over the range, as MR has it
                    yield _example(((pixels - 0.08) * 4).clamp(0, 1.9).sub(1).abs(), np.zeros((0, 6, 2)), False, "MR")


def radiographs(ct: LabelledCt, random: np.random.Generator, count: int, frontal: bool = False) -> Iterator[Example]:
    """Parallel projections, a few degrees off true as real ones are. A frontal view has no body to measure."""
    block = Block.around(ct.scan, FULL_HU, ct.scan.grid.corners(), PIXEL_MM)
    hu = block.values * (FULL_HU[1] - FULL_HU[0]) + FULL_HU[0]
    middle = centre(ct.landmarks).mean(axis=0)
    middle[Z] = ct.scan.grid.corners()[:, Z].mean()
    shape = (sagittal_frame(ct.scan.grid, PIXEL_MM)[2][0], 300)
    for _ in range(count):
        turn = Rotation.from_euler("zy", (random.normal(90 * frontal, 4), random.normal(0, 2.5)), degrees=True)
        steps, ray = turn.apply(SAGITTAL) * PIXEL_MM, turn.apply((1, 0, 0))
        places = torch.from_numpy(pixel_places(middle, steps, shape)).float()
        bone, soft = torch.zeros(shape), torch.zeros(shape)
        # Fine steps through the spine, and coarse ones through the rest of the body.
        depths = np.concatenate([np.arange(-170, -35, 4), np.arange(-35, 35, 1.25), np.arange(35, 170, 4)])
        lean = random.uniform(0.2, 0.9)
        for at, step in zip(depths, np.gradient(depths), strict=True):
            points = places + torch.from_numpy(at * ray).float()
            fine = abs(at) <= 35
            plane = (
                Block(hu, block.grid, block.field).at(points).nan_to_num(-1000)
                if fine
                else lookup(hu, block.grid, points.view(-1, 3)).view(shape)
            )
            bone += (plane - 90).clamp(min=0) * step * (1 if fine else lean)
            soft += (plane.clamp(max=90) + 1000) * step
        film = bone + soft * random.uniform(0.02, 0.2)
        film = film - random.uniform(0.2, 0.85) * blurred(film, 40.0)
        pixels = stretched(film).masked_fill(block.at(places).isnan(), torch.nan)
        landmarks = np.zeros((0, 6, 2)) if frontal else to_pixels(ct.landmarks, middle, steps, shape)
        yield _example(pixels, landmarks, ct.has_sacrum, "XR")
