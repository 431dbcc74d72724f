"""The masks of boxes, and the colours of ribs."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skimage.color import deltaE_ciede2000, rgb2lab

from ribvert.formats.box_masks import box_voxels
from ribvert.formats.colours import COLOURS
from ribvert.formats.rois import Roi
from ribvert.imaging.geometry import Grid
from ribvert.ribs.names import LABELS, PAIRS, SIDES

SHEARED = Grid.from_axes((20, 18, 9), [[0.8, 0, 0], [0, -0.7, 1], [0, 0, 3]], (5, -30, -400))
# On linear RGB, after Viénot, Brettel and Mollon (1999).
SIGHTS = {
    "normal": np.eye(3),
    "protanopia": [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
    "deuteranopia": [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
}


@pytest.mark.parametrize("seed", range(20))
def test_a_box_has_the_voxels_whose_centres_are_in_it_and_never_none(seed):
    random, every = np.random.default_rng(seed), np.argwhere(np.ones(SHEARED.shape))
    center, axes = SHEARED.to_mm(random.uniform(0, SHEARED.shape) - 0.5), Rotation.random(None, seed).as_matrix()
    box = Roi(label="", center=center, size=random.uniform(4, 15, 3), axes=axes)
    inside = (np.abs((SHEARED.to_mm(every) - center) @ axes) <= box.size / 2).all(axis=1)
    np.testing.assert_array_equal(np.transpose(box_voxels(box, SHEARED)), every[inside])
    point = np.transpose(box_voxels(Roi(label="", center=center, size=np.zeros(3), axes=axes), SHEARED))
    assert np.rint(SHEARED.to_index(center)).tolist() in point.tolist()


@pytest.mark.parametrize("far_mm", [-500, 500])
def test_a_box_beside_the_scan_has_no_voxels(far_mm):
    assert not len(box_voxels(Roi(label="", center=np.full(3, far_mm), size=np.ones(3)), SHEARED)[0])


@pytest.mark.parametrize("sight", SIGHTS)
def test_neighbouring_ribs_differ_clearly_and_none_is_dark(sight):
    assert set(COLOURS) == set(LABELS)
    linear = (np.array(list(COLOURS.values())) / 255) ** 2.2 @ np.transpose(SIGHTS[sight])
    seen = dict(zip(COLOURS, rgb2lab(linear.clip(0, 1) ** (1 / 2.2)), strict=True))
    assert min(one[0] for one in seen.values()) > 45
    for side in SIDES:
        column = np.array([seen[f"rib_{side}_{one}"] for one in ("extra", *range(1, PAIRS + 1), "extra")])
        steps = deltaE_ciede2000(column[1:], column[:-1])
        assert steps[1:-1].min() > 40
        assert steps.min() > 20
