"""Voxels packed in Python, and unpacked by the page's own script in Chromium."""

import base64
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ribvert.imaging.geometry import Grid
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.scan import Scan
from ribvert.review import voxels
from ribvert.review.page import page
from ribvert.review.skeleton import Skeleton

READ = """async ([packed, points]) => {
  const [{ unpackScan }, { mapped }] = window.modules, volume = await unpackScan(packed);
  return points.map((point) => ["linear", "cubic"].map((kind) => volume[kind](...mapped(volume.toIndex, point))));
}"""
SLOPE = np.array([5.0, -3.0, 2.0])  # HU a millimetre


@pytest.fixture(scope="module")
def read(browser):
    """A function from packed voxels and points to the values that the page finds there."""
    own = browser.new_page()
    imports = 'import * as a from "ribvert/volume.js"; import * as b from "ribvert/vector.js"; window.modules = [a, b];'
    own.set_content(page("reader").replace('import "ribvert/reader.js";', imports))
    own.wait_for_function("() => window.modules")
    return lambda packed, points: np.array(own.evaluate(READ, [json.loads(json.dumps(packed)), points.tolist()]))


def ramp(shape=(43, 30, 21)):
    """On an oblique and sheared grid."""
    axes = Rotation.from_euler("xyz", (10, 20, 30), degrees=True).as_matrix() @ [[0.8, 0, 0], [0, 1.1, 0.4], [0, 0, 2]]
    grid = Grid.from_axes(shape, axes, (5, -8, 3))
    values = grid.to_mm(np.moveaxis(np.indices(shape), 0, -1)) @ SLOPE
    return Scan(voxels=values.round().astype(np.int16), grid=grid)


def inner_points(scan, random):
    return scan.grid.to_mm(random.uniform(4, np.array(scan.grid.shape) - 5, (40, 3)))


def slab_of(scan):
    """A skeleton that takes in one end of the scan."""
    grid = scan.grid.upright_cover(3)
    return Skeleton(grid, 3.0 * np.indices(grid.shape)[0] - grid.shape[0], 300, 10)


def test_values_stay_in_their_places_however_the_axes_are_stored(read, monkeypatch):
    monkeypatch.setattr(voxels, "SLAB_VOXELS", 5000)
    scan, random = ramp(), np.random.default_rng(0)
    for order, flips in itertools.product(itertools.permutations(range(3)), itertools.product((0, 1), repeat=3)):
        stored = flipped(reordered(scan, order), tuple(np.flatnonzero(flips).tolist()))
        points = inner_points(scan, random)
        errors = read(voxels.packed(stored, True, slab_of(scan), 10**6), points) - (points @ SLOPE)[:, None]
        assert np.abs(errors).max() < 12
        assert abs(errors.mean()) < 1.5


def test_a_scan_too_large_for_a_browser_is_averaged_in_place(read, monkeypatch):
    monkeypatch.setattr(voxels, "MOST_VOXELS", 5000)
    scan = ramp()
    scan = replace(scan, voxels=scan.voxels.astype(np.float32) / 1000)
    packed, points = voxels.packed(scan, False, None, 10**6), inner_points(scan, np.random.default_rng(0))
    assert packed["isReduced"]
    assert np.prod(packed["shape"]) <= 5000
    assert read(packed, points)[:, 0] == pytest.approx(points @ SLOPE / 1000, abs=0.004)


def test_noise_fits_the_allowance_and_loses_least_near_bone(read):
    scan, random = ramp((96, 96, 30)), np.random.default_rng(0)
    scan = replace(scan, voxels=random.normal(50, 60, scan.grid.shape).astype(np.int16))
    skeleton = slab_of(scan)
    packed = voxels.packed(scan, True, skeleton, allowance := scan.voxels.size // 3)
    assert sum(len(base64.b64decode(part)) for slab in packed["slabs"] for part in slab.values()) <= allowance
    at = random.integers(0, scan.grid.shape, (1500, 3))
    errors = read(packed, points := scan.grid.to_mm(at))[:, 0] - scan.voxels[tuple(at.T)]
    near = skeleton.grid.to_index(points)[:, 0] < skeleton.grid.shape[0] / 3
    assert errors[near].std() < 0.5 * errors[~near].std()
