import itertools

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import centres_mm, coverage, covered, lookup, resample, sample, voxels_near

SLOPE = np.array([2.0, -3.0, 5.0])
NO_LIMITS = (-1e9, 1e9)


def grids():
    """All 48 axis orders and flips, then oblique and sheared grids."""
    random = np.random.default_rng(0)
    signs = list(itertools.product((1, -1), repeat=3))
    directions = [np.eye(3)[:, order] * sign for order in itertools.permutations(range(3)) for sign in signs]
    directions += [*Rotation.random(4, random_state=0).as_matrix(), np.array([[1, 0, 0], [0, 1, 0.26], [0, 0, 1]])]
    for direction in directions:
        spacing = random.uniform(0.6, 2.5, 3)
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = direction * spacing, random.uniform(-200, 200, 3)
        yield Grid(tuple((random.uniform(25, 40, 3) / spacing).astype(int).tolist()), affine)


def ramp(grid):
    return centres_mm(grid).numpy() @ SLOPE


@pytest.mark.parametrize("order", "CF")
def test_a_ramp_stays_where_it_is_in_the_patient(order):
    for source in grids():
        target = source.upright_cover(1.5)
        result = resample(np.asarray(ramp(source), order=order), source, target, limits=NO_LIMITS).numpy()
        inner = source.depth_mm(centres_mm(target).numpy()) > 4
        assert np.abs(result - ramp(target))[inner].max() < 0.15 * np.linalg.norm(SLOPE)


def test_shrinking_averages_after_clipping_so_that_padding_does_not_leak():
    source = Grid.upright((12, 12, 12), 0.5)
    voxels = np.full(source.shape, 100, np.int16)
    voxels[::3] = -32768
    result = resample(voxels, source, source.upright_cover(1.5), limits=(-1100, 3000))
    torch.testing.assert_close(result, torch.full((4, 4, 4), -300.0))


def test_points_read_the_voxels_that_they_lie_in():
    random = np.random.default_rng(1)
    for grid in grids():
        volume = torch.from_numpy(ramp(grid)).float()
        at = random.uniform(0, np.array(grid.shape) - 1, (20, 3))
        points = grid.to_mm(at)
        np.testing.assert_allclose(sample(volume[None], grid, points)[0], points @ SLOPE, atol=0.01)
        np.testing.assert_array_equal(lookup(volume, grid, points), volume[tuple(np.rint(at).astype(int).T)])


def test_coverage_is_where_depth_is_positive():
    for source in grids():
        target = source.upright_cover(3).grown(2)
        depth = source.depth_mm(centres_mm(target).numpy())
        clear = np.abs(depth) > 0.01
        for inside in (coverage(source, target), covered(source, centres_mm(target))):
            np.testing.assert_array_equal(inside.numpy()[clear], depth[clear] > 0)


def test_no_voxel_near_a_point_is_left_out():
    random = np.random.default_rng(2)
    for grid in grids():
        points = grid.to_mm(random.uniform(0, grid.shape, (5, 3)))
        wanted = (np.abs(centres_mm(grid).numpy()[..., None, :] - points).max(axis=-1) < 1.5).any(axis=-1)
        found = np.zeros(grid.shape, bool)
        found[tuple(voxels_near(points, 3, grid).T)] = True
        assert found[wanted].all()
        assert found.mean() < 0.5
