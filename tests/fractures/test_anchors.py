"""Anchors, box arithmetic and NMS, against cases worked out by hand."""

import math

import numpy as np
import pytest
import torch
from monai.apps.detection.utils.box_coder import BoxCoder
from monai.data.box_utils import box_iou, non_max_suppression

from ribvert.fractures import anchors


def boxes(*rows):
    return torch.tensor(rows, dtype=torch.float32)


def random_boxes(seed, count):
    random = np.random.default_rng(seed)
    return torch.from_numpy(np.hstack([random.uniform(0, 30, (count, 3)), random.uniform(3, 24, (count, 3))])).float()


def test_the_21_anchors_are_the_papers_in_millimetres():
    smallest = [[3, 3, 3], [6, 3, 3], [3, 6, 3], [6, 6, 3], [3, 3, 6], [6, 3, 6], [3, 6, 6]]
    assert anchors.SIZES_MM.tolist() == [[side * times for side in size] for times in (1, 2, 4) for size in smallest]


def test_anchors_sit_at_the_middle_of_each_cell():
    """Voxels 0 to 3 of 0.8 mm have their middle at 1.2 mm. Across, 8 voxels span -3.2 to 3.2 mm."""
    centres = anchors.cell_centres((8, 8, 4), stride=4, voxel_mm=0.8)
    np.testing.assert_allclose(centres, [[1.2, -1.6, 0], [1.2, 1.6, 0], [4.4, -1.6, 0], [4.4, 1.6, 0]], atol=1e-6)
    every = anchors.anchor_boxes(centres)
    assert every.shape == (4 * 21, 6)
    np.testing.assert_allclose(every[2 * 21 + 8], [4.4, -1.6, 0, 12, 6, 6], atol=1e-6)


def test_iou():
    """A 4 mm cube moved by half shares 32 of 96; a 2 mm cube inside it 8 of 64; one that only touches, nothing."""
    others = boxes([0, 0, 0, 4, 4, 4], [2, 0, 0, 4, 4, 4], [1, 1, 1, 2, 2, 2], [0, 4, 0, 4, 4, 4], [9, 9, 0, 4, 4, 4])
    np.testing.assert_allclose(anchors.iou(others[:1], others), [[1, 1 / 3, 1 / 8, 0, 0]])


def test_decoding():
    decoded = anchors.decode(boxes([0.5, -1, 0, math.log(2), 0, -math.log(3)]), boxes([10, 20, 30, 12, 6, 6]))
    np.testing.assert_allclose(decoded, [[16, 14, 30, 24, 6, 2]], rtol=1e-6)


@pytest.mark.parametrize(("most_iou", "kept"), [(0.1, [2, 1]), (0.3, [2, 1]), (0.34, [2, 0, 1])])
def test_a_suppressed_box_suppresses_no_other(most_iou, kept):
    """The middle box overlaps each neighbour by a third, and they do not overlap each other."""
    row = boxes([2, 0, 0, 4, 4, 4], [4, 0, 0, 4, 4, 4], [0, 0, 0, 4, 4, 4])
    assert anchors.nms(row, torch.tensor([0.8, 0.7, 0.9]), most_iou) == kept


def test_nms_of_nothing():
    assert anchors.nms(anchors.as_rows([]), torch.empty(0), 0.1) == []


@pytest.mark.parametrize("seed", range(5))
def test_random_boxes_agree_with_monai(seed):
    first, second = random_boxes(seed, 40), random_boxes(seed + 100, 40)
    one, other, scores = anchors.corners(first), anchors.corners(second), torch.from_numpy(np.linspace(1, 0, 40))
    np.testing.assert_allclose(anchors.iou(first, second), box_iou(one, other), atol=1e-5)
    np.testing.assert_allclose(anchors.decode(BoxCoder((1,) * 6).encode_single(one, other), second), first, atol=1e-3)
    assert anchors.nms(first, scores, 0.1) == non_max_suppression(one, scores.float(), 0.1).tolist()
