import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.landmarks import axes, centre
from ribvert.vertebrae.midplane import on_own_plane
from ribvert.vertebrae.model import Sighting
from ribvert.vertebrae.scaling import BONE_WINDOW_HU
from ribvert.vertebrae.sections import Block
from ribvert.vertebrae.slices import choose_slice, sagittal_stack, sweep
from spine_trials import turned_phantom


def squares(*sides):
    return [np.array([0, 0, side, side]) for side in sides]


@pytest.mark.parametrize(
    ("slices", "chosen"),
    [
        ([squares(5, 5, 5), squares(40, 40), squares(40, 40)], 0),  # the most vertebrae
        ([squares(10, 10), squares(10, 10), squares(3, 14)], 2),  # then the largest summed area
        ([squares(9, 9), squares(9), squares(), squares(9, 9), squares(9, 9)], 3),  # then the nearest the middle
    ],
)
def test_the_papers_rule(slices, chosen):
    assert choose_slice(slices, middle=(len(slices) - 1) / 2) == chosen


def test_only_slices_near_the_spine_are_tried():
    one, tried = Sighting(box=np.zeros(4), score=1, sacral=0, namings=np.zeros((8, 6, 2)), fits=np.zeros(8)), []

    def look(pictures):
        tried.extend(pictures.tolist())
        return [[one] * 5 * (36 <= index < 44) for index in pictures.tolist()]

    found = sweep(torch.arange(60), look)
    assert [index for index, own in enumerate(found) if own] == list(range(36, 44))
    assert 20 < min(tried) < max(tried) < 48


@pytest.mark.parametrize("seed", range(4))
def test_thick_sagittal_slices_stay_the_scans_own(seed):
    random = np.random.default_rng(seed)
    order = random.permutation(3)
    steps = Rotation.from_rotvec(random.uniform(-0.2, 0.2, 3)).as_matrix() * (4.4, 0.7, 0.7) * random.choice([-1, 1], 3)
    grid = Grid.from_axes(np.take((13, 300, 320), order), steps[:, order], (5, -20, 80))
    stack = sagittal_stack(Scan(voxels=np.zeros(grid.shape), grid=grid), 1.0, is_ct=False)
    slices = grid.to_index(stack.to_mm([(index, 7, 90) for index in range(13)]))[:, order.argmin()]
    np.testing.assert_allclose(np.sort(slices), range(13), atol=1e-6)
    assert (stack.directions.T @ [[1, 0, 0], [0, 0, 1], [0, -1, 0]]).diagonal().min() > 0.9
    assert stack.depth_mm(grid.corners()).min() > -1e-6


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 15, 0), (0, -10, 22)])
def test_a_body_that_leans_or_turns_is_cut_along_its_own_middle(degrees):
    scan, truth = turned_phantom(0, (1.5, 1.5, 1.5), degrees)
    block = Block.around(scan, BONE_WINDOW_HU, scan.grid.corners(), 1)
    for body in truth[1:4]:
        rough = body.copy()
        rough[:, 0] = centre(body)[0] + 5  # in a plain sagittal slice, off the middle
        found, side = on_own_plane(rough, block), np.cross(*axes(body))
        assert abs((centre(found) - centre(body)) @ side) < 1.2
        assert np.degrees(np.arccos(min(np.cross(*axes(found)) @ side, 1))) < 5
