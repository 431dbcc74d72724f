import numpy as np
import pytest

from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan


@pytest.fixture(scope="session")
def air():
    """A function from a number to a small CT of its own, with nothing in it."""

    def make(number=0):
        voxels = np.full((20, 24, 16), -1000 - number, np.int16, order="F")
        return Scan(voxels=voxels, grid=Grid.upright(voxels.shape, 3))

    return make


@pytest.fixture(scope="session")
def save(air):
    def write(path, number=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_label_map(air(number).voxels, air().grid, path)
        return path

    return write
