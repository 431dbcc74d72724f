import numpy as np
import pytest

from ribvert.evaluation.ribs import compare_lines, score_ribs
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
    assert (score.invented, score.numbers_kept) == (("rib_left_3",), False)
    assert score_ribs(reference, found * (found == 1) + 2 * (found == 3).astype(np.uint8), grid).numbers_kept


def test_centreline_distance_counts_both_ways():
    true = np.outer(np.arange(100), (1, 0, 0))
    assert compare_lines(true, np.add(true, (0, 3, 0))) == (3, 1)
    # The 50 points that are left out are 1 to 50 mm away, and five of them are near enough.
    assert compare_lines(true, true[:50]) == pytest.approx((1275 / 100 / 2, 105 / 150))
