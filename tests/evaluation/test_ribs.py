import numpy as np
import pytest

from ribvert.evaluation.ribs import score_ribs
from ribvert.imaging.geometry import Grid
from ribvert.ribs.names import UNKNOWN


def test_scores_of_bars_with_known_errors():
    grid = Grid.upright((50, 30, 30), 2)
    reference, found = np.zeros((2, *grid.shape), np.uint8)
    reference[:40, :2, :2], found[:30, :2, :2] = 1, 1  # a quarter short
    reference[:40, :2, 10:12], found[:40, :2, 10:12] = 2, 3  # off by one
    reference[:2, :2, 20:22] = 4  # a sliver
    found[:5, 25:, 25:] = 1  # a stray millilitre
    reference[45:], found[45:] = UNKNOWN, 1

    score = score_ribs(reference, found, grid)
    short, misnumbered = score.ribs
    assert (short.name, short.right, short.recall, short.farthest_miss_mm) == ("rib_left_1", True, 0.75, 20)
    assert short.dice == pytest.approx(2 * 120 / (160 + 120 + 125))
    assert (misnumbered.right, misnumbered.dice, misnumbered.farthest_miss_mm) == (False, 0, np.inf)
    assert (short.named_right, misnumbered.named_right, misnumbered.mostly_named) == (True, False, 3)
    assert score.stray_ml == pytest.approx(1)
