import numpy as np
import pytest


@pytest.fixture(scope="session")
def body():
    """A function that gives a body's landmarks in LPS. A positive tilt lowers its front."""

    def build(z=0.0, heights=(25, 25, 25), tilt=0.0, depth=34.0, y=0.0):
        flat = [
            (depth / 2 * back, up * height / 2)
            for up in (1, -1)
            for back, height in zip((-1, 0, 1), heights, strict=True)
        ]
        cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
        return np.pad(np.array(flat) @ [[cos, sin], [-sin, cos]] + (y, z), ((0, 0), (1, 0)))

    return build
