"""Scans whose truth is simulated: MR slices with a warped body, and phantoms that lie at an angle."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.scan import Scan
from ribvert.phantoms.spine import LEVELS, spine_phantom
from ribvert.vertebrae.deformity import Collapse
from ribvert.vertebrae.views import values_at


def deformed(picture: Scan, collapse: Collapse) -> Scan:
    pixels = torch.from_numpy(picture.voxels[..., 0].T.astype(np.float32))
    places = np.indices(picture.grid.shape[:2], dtype=float).T
    return replace(picture, voxels=values_at(pixels[None], collapse.source(places))[0].numpy().T[..., None])


def turned_phantom(seed: int, spacing_mm: tuple[float, ...], degrees: tuple[float, ...]) -> tuple[Scan, Points]:
    """A phantom with one wedge, its patient turned about x, y and z and its axes stored in a random order.

    The landmarks are those of L1 to L5.
    """
    random = np.random.default_rng(seed)
    phantom = spine_phantom(seed, spacing_mm=spacing_mm, wedges={random.choice(LEVELS): random.uniform(0.1, 0.5)})
    turn, order = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), random.permutation(3)
    grid = phantom.scan.grid
    stored = Grid.from_axes(np.take(grid.shape, order), turn @ grid.axes[:, order], turn @ grid.to_mm((0, 0, 0)))
    return Scan(voxels=phantom.scan.voxels.transpose(order), grid=stored), phantom.bodies[:-1] @ turn.T
