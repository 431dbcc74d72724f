"""A simulated CT, painted from a real skeleton's label map. The shapes are a patient's; the tissue is invented."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import convex_hull_image

from ribvert.imaging.geometry import Grid, X, Z
from ribvert.imaging.reader import read_volume
from ribvert.imaging.resample import centres_mm, voxels_near
from ribvert.imaging.scan import Scan
from ribvert.ribs.names import PAIRS
from scans import SUFFIX, Case, from_totalsegmentator

PAINTED = ("s0327", "s0328")
T1, SKULL, STERNUM, CARTILAGE = 43, 91, 116, 117  # TotalSegmentator's ids; T2 is 42, and so on


def painted_case(data: Path, name: str) -> Case:
    ids, grid = read_volume(data / "chest-ct" / "labels" / f"{name}{SUFFIX}")
    ribs = _with_necks(from_totalsegmentator(ids), ids, grid)
    bone = (ids > 0) & (ids != CARTILAGE) | (ribs > 0)
    spine = (ids > 24) & (ids < 51)
    step_mm = grid.spacing_mm[0]

    def blur(mask: NDArray[np.bool_], sigma_mm: float) -> NDArray[np.float32]:
        return ndimage.gaussian_filter(mask.astype(np.float32), sigma_mm / step_mm)

    trunk = ndimage.grey_closing(_hull((ids > 0) & (ids != SKULL)), (1, 1, 121))  # closing fills the waist
    flesh = blur(trunk | bone, 12)
    hu = np.select([flesh > 0.2, flesh > 0.04], [45.0, -95.0], -1000.0)
    points, cage = centres_mm(grid).numpy(), grid.to_mm(np.argwhere(ribs))
    sideways = np.abs(points[..., X] - cage[:, X].mean())
    diaphragm = cage[:, Z].min() + 165 - ((sideways - 65) / 11) ** 2
    inside = blur(_hull((ribs > 0) | (ids >= STERNUM)), 5) > 0.97
    hu[inside & (sideways > 28) & (points[..., Z] > diaphragm) & (blur(bone, 2) < 0.06)] = -830
    hu[ids == CARTILAGE] = 110
    hu[bone] = np.where(spine, 480, 620)[bone]
    hu[ndimage.binary_erosion(bone)] = 200
    hu = ndimage.gaussian_filter(hu, 0.5) + np.random.default_rng(0).normal(0, 12, hu.shape)
    return Case(Scan(voxels=hu.astype(np.int16), grid=grid), ribs)


def _hull(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    planes = np.moveaxis(mask, -1, 0)
    return np.stack([convex_hull_image(plane) if plane.any() else plane for plane in planes], axis=-1)


def _with_necks(ribs: NDArray[np.uint8], ids: NDArray[np.uint8], grid: Grid) -> NDArray[np.uint8]:
    """TotalSegmentator's ribs stop short of the spine, so draw each on to the side of its vertebra."""
    free = ~ndimage.binary_dilation(ids > 0) | ndimage.binary_dilation(ribs > 0)
    for value in np.unique(ribs)[1:]:
        vertebra = grid.to_mm(np.argwhere(ids == T1 - (value - 1) % PAIRS))
        if len(vertebra) < 3000:  # out of view, or cut by the edge
            continue
        head = np.add(vertebra.mean(axis=0), (16 if value <= PAIRS else -16, -2, 6))
        rib = grid.to_mm(np.argwhere(ribs == value))
        end = rib[np.linalg.norm(rib - head, axis=1).argsort()[:60]].mean(axis=0)
        neck = np.linspace(end, head, 40)
        at = voxels_near(neck, 10, grid)
        at = tuple(at[(KDTree(neck).query(grid.to_mm(at))[0] < 4.5) & free[tuple(at.T)] & (ribs[tuple(at.T)] == 0)].T)
        ribs[at] = value
    return ribs
