"""Matching and the loss, against cases worked out by hand."""

import math

import pytest
import torch

from ribvert.fractures.loss import IGNORED, NEGATIVE, match, proposal_losses, type_loss
from ribvert.fractures.network import Proposals

NOTHING = torch.empty(0, 6)


def cubes(*places, side=12):
    """Two 12 mm cubes d apart have an IoU of (12 - d) / (12 + d)."""
    return torch.tensor([[x, 0, 0, side, side, side] for x in places], dtype=torch.float32)


def test_positive_above_0_7_and_negative_below_0_3():
    """The IoUs are 1, 0.714, 0.690, 0.304, 0.297 and 0."""
    assert match(cubes(0, 2, 2.2, 6.4, 6.5, 40), cubes(0)).tolist() == [0, 0, IGNORED, IGNORED, NEGATIVE, NEGATIVE]


def test_a_boxs_best_anchors_are_positive_however_poor():
    """Both anchors inside the 24 mm box have 1/8. The second box has 0.5 with one anchor and 1/3 with the next."""
    truth = torch.cat([cubes(0, side=24), cubes(100)])
    assert match(cubes(-3, 5, 9, 104, 106), truth).tolist() == [0, 0, NEGATIVE, 1, IGNORED]


def test_no_box_or_one_out_of_reach_leaves_only_negatives():
    assert match(cubes(0, 5), NOTHING).tolist() == match(cubes(0, 5), cubes(90)).tolist() == [NEGATIVE] * 2


def losses(chances, offsets, truth, seen):
    proposals = Proposals(torch.tensor([chances]).logit(), torch.tensor([offsets]), torch.empty(0))
    found = proposal_losses(proposals, cubes(0, 4, 40), [truth], [torch.tensor(seen, dtype=torch.bool)])
    return {name: float(value) for name, value in found.items()}


def test_focal_plus_smooth_l1():
    """The anchors are positive, ignored and negative. The box lies 0.6 / 12 = 0.05 of the first one further on.

    Focal: 0.5 (0.2^2 ln(1/0.8) + 0.1^2 ln(1/0.9)). Smooth L1: 0.5 * 9 * 0.05^2 within 1/9, and 1 - 1/18 beyond it.
    """
    found = losses([0.8, 0.99, 0.1], [[0.0, 0, 0, 1, 0, 0], [9.0] * 6, [9.0] * 6], cubes(0.6), [True])
    assert found["score"] == pytest.approx(0.5 * (0.04 * math.log(1 / 0.8) + 0.01 * math.log(1 / 0.9)), rel=1e-4)
    assert found["box"] == pytest.approx((0.01125 + 17 / 18) / 6, rel=1e-4)


def test_a_box_at_the_edge_of_a_patch_is_neither_asked_for_nor_ruled_out():
    found = losses([0.8, 0.99, 0.5], [[9.0] * 6] * 3, cubes(0), [False])
    assert found == pytest.approx({"score": 0.5 * 0.25 * math.log(2), "box": 0})


@pytest.mark.parametrize(("kind", "wanted"), [(-1, -math.log(0.8)), (1, -math.log(0.8 * 0.4) / 2)])
def test_a_box_with_no_type_asks_only_for_some_fracture(kind, wanted):
    """One cell is at the box. The other is far off, and costs 0.5 ln(2) / 10."""
    logits = torch.tensor([[[0.2, 0.1, 0.4, 0.1, 0.1, 0.1], [0.5, 0.1, 0.1, 0.1, 0.1, 0.1]]]).log()
    loss = type_loss(logits, cubes(0, 30)[:, :3], [cubes(0)], [torch.tensor([kind])], [torch.tensor([True])])
    assert float(loss) == pytest.approx(wanted + 0.05 * math.log(2), rel=1e-5)
