from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ribvert.fractures.simulation.scanner import Scanner
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import centres_mm
from ribvert.ribs.cage import Rib


@pytest.fixture(scope="session")
def clean_tube():
    """A left rib that runs 120 mm towards the front along x = z = 0, 7 mm thick and 12 mm high, with lung inside it."""
    grid = Grid.upright((50, 150, 50), (0.8, 0.8, 1.0))
    x, _, z = centres_mm(grid.coarsened(1 / 2)).numpy().transpose(3, 0, 1, 2)
    bone, marrow = np.hypot(x / 3.5, z / 6) < 1, np.hypot(x / 2.4, z / 4.9) < 1
    fine = ndimage.gaussian_filter(np.select([marrow, bone, x < -6], [150.0, 1300, -850], 40), 0.9)
    voxels, share = (part.reshape(50, 2, 150, 2, 50, 2).mean(axis=(1, 3, 5)) for part in (fine, bone))
    rib = Rib(side="left", number=5, centerline=np.outer(np.arange(60, -61, -3), (0, 1.0, 0)))
    labels = np.uint8(rib.value) * (share > 0.3)
    return Subject(
        voxels=voxels.astype(np.int16), labels=labels, grid=grid, ribs=[rib], scanner=Scanner((0.55,) * 3, 0)
    )


@pytest.fixture(scope="session")
def tube(clean_tube):
    """The same with a scanner's noise."""
    scanner = replace(clean_tube.scanner, noise_hu=20)
    noise = scanner.noise(clean_tube.grid.shape, np.random.default_rng(0)).numpy()
    return replace(clean_tube, voxels=(clean_tube.voxels + noise).astype(np.int16), scanner=scanner)
