import itertools

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from input_files import to_itk
from ribvert.imaging.geometry import Grid, as_box, slice_axes


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def grid(rng):
    """Oblique, sheared, anisotropic, and of either handedness."""
    shear = np.eye(3) + np.triu(rng.uniform(-0.3, 0.3, (3, 3)), 1)
    axes = Rotation.random(random_state=rng).as_matrix() @ shear * rng.uniform(0.5, 5, 3) * rng.choice([-1, 1], 3)
    return Grid.from_axes(rng.integers(4, 20, 3), axes, rng.uniform(-500, 500, 3))


def test_points_agree_with_itk_both_ways(grid, rng):
    image = to_itk(np.zeros(grid.shape, np.uint8), grid)
    indices = rng.uniform(-5, 25, (10, 3))
    points = [image.TransformContinuousIndexToPhysicalPoint(index) for index in indices.tolist()]
    np.testing.assert_allclose(grid.to_mm(indices), points, atol=1e-9)
    np.testing.assert_allclose(grid.to_index(points), indices, atol=1e-9)


def test_an_upright_grid_runs_left_back_and_up():
    grid = Grid.upright((3, 5, 7), (1, 2, 3), centre=(10, 20, 30))
    assert nibabel.aff2axcodes(grid.index_to_ras) == ("L", "P", "S")
    assert grid.to_mm((1, 2, 3)).tolist() == [10, 20, 30]
    assert Grid.from_ras(grid.shape, grid.index_to_ras).to_mm((0, 0, 0)).tolist() == [9, 16, 21]


def test_the_upright_cover_holds_the_grid_however_it_is_stored(grid):
    cover = grid.upright_cover(3.0, multiple=4)
    assert cover.depth_mm(grid.corners()).min() > -0.01
    assert not np.remainder(cover.shape, 4).any()
    image = nibabel.Nifti1Image(np.zeros(grid.shape, np.uint8), grid.index_to_ras)
    for order, flips in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        stored = image.as_reoriented(np.column_stack([order, flips]))
        other = Grid.from_ras(stored.shape, stored.affine).upright_cover(3.0, multiple=4)
        assert other.shape == cover.shape
        np.testing.assert_allclose(other.index_to_lps, cover.index_to_lps, atol=1e-6)


def test_a_crop_has_its_lattice_cover_at_the_same_places(grid):
    whole, part = grid.lattice_cover(3), grid.cropped(as_box((1, 2, 1), (4, 3, 4))).lattice_cover(3)
    assert whole.depth_mm(grid.corners()).min() > -0.01
    np.testing.assert_allclose(mapping := part.index_to_index(whole), mapping.round(), atol=1e-9)


def test_depth_is_the_distance_to_the_nearest_face(grid):
    normal = np.cross(grid.axes[:, 0], grid.axes[:, 1])
    inwards = normal / np.linalg.norm(normal) * np.sign(normal @ grid.axes[:, 2])
    face = grid.to_mm(((grid.shape[0] - 1) / 2, (grid.shape[1] - 1) / 2, -0.5))
    np.testing.assert_allclose(grid.depth_mm([face + 0.2 * inwards, face - 0.3 * inwards]), [0.2, -0.3])


def test_a_crop_keeps_its_voxels_in_place(grid):
    part = grid.cropped(as_box((1, -2, 3), (4, 3, 30)))
    assert part.shape == (3, 5, 27)
    np.testing.assert_allclose(part.to_mm((2, 2, 2)), grid.to_mm((3, 0, 5)))
    np.testing.assert_allclose(part.index_to_index(grid) @ (2, 2, 2, 1), (3, 0, 5, 1), atol=1e-9)


def test_a_coarse_voxel_lies_at_the_centre_of_its_block(grid):
    coarse = grid.coarsened((2, 3, 1))
    block = list(itertools.product((2, 3), (3, 4, 5), (1,)))
    np.testing.assert_allclose(coarse.to_mm((1, 1, 1)), grid.to_mm(block).mean(axis=0))
    assert coarse.depth_mm(grid.corners()).min() > -1e-9


def test_dicom_pixel_spacing_gives_the_distance_between_rows_first():
    assert slice_axes((0, 1, 0, 0, 0, -1), (3, 2)).T.tolist() == [[0, 2, 0], [0, 0, -3], [-1, 0, 0]]
