"""Cases worked out on paper."""

import numpy as np
import pytest
from scipy import stats

from ribvert.evaluation import curves
from ribvert.evaluation.bootstrap import Sample


def sensitivities(*scans):
    """Each scan is its number of fractures, its hits' scores and its false candidates'."""
    counts = [(true, curves.reaching(hits), curves.reaching(false)) for true, hits, false in scans]
    return curves.sensitivity_at(*map(np.array, zip(*counts, strict=True))).tolist()


def test_froc_is_pooled_over_scans_and_takes_the_best_point_at_a_level():
    # False a scan and found of 5: (0, 1), (0.5, 1), (0.5, 2), (1, 2), (1.5, 2), (1.5, 3), (2, 3), (2.5, 3), (2.5, 4).
    scans = (4, [0.9, 0.7, 0.4], [0.8, 0.5, 0.2]), (1, [0.1], [0.6, 0.3])
    assert sensitivities(*scans) == [0.4, 0.4, 0.6, 0.8, 0.8]


def test_froc_interpolates_between_thresholds_a_hundredth_apart():
    # 0.501 to 0.509 pass together, from (0, 1/4) to (4, 3/4).
    assert sensitivities((4, [0.9, 0.509, 0.508], [0.501] * 4)) == [0.3125, 0.375, 0.5, 0.75, 0.75]


def test_a_level_below_the_curve_scores_nothing():
    assert sensitivities((1, [1.0], [0.99, 0.995])) == [0, 0, 1, 1, 1]


def test_a_scan_with_no_fracture_shares_the_false_candidates():
    broken = (2, [0.9, 0.5], [0.7])
    assert (sensitivities(broken)[0], sensitivities(broken, (0, [], []))[0]) == (0.5, 1)


def test_average_precision_counts_missed_bodies_and_ties():
    scores, right = np.array([0.9, 0.8, 0.7, 0.7]), np.array([1, 0, 1, 0])
    np.testing.assert_allclose(curves.precision_recall(scores, right, 4), [[1, 0.5, 0.5], [0.25, 0.25, 0.5]])
    assert curves.average_precision(scores, right, 4) == 0.25 + 0.125


def test_auc_slope_and_limits_agree_with_scipy():
    random = np.random.default_rng(0)
    true = random.normal(size=80)
    given = (0.8 * true + random.normal(size=80)).round(1)
    high, low = given[true > 0.5], given[true <= 0.5]
    assert curves.auc(given, true > 0.5) == pytest.approx(
        stats.mannwhitneyu(high, low).statistic / high.size / low.size
    )
    assert curves.slope(given, true) == pytest.approx(stats.linregress(true, given).slope)
    np.testing.assert_allclose(curves.agreement(np.array([1, 4, 7]), np.array([1, 2, 3])), [2, -1.92, 5.92])


def test_intervals_come_from_patients_and_not_from_their_rows():
    rows = [{"patient": at, "right": at % 2} for at in range(100)]
    once, often = Sample(rows).mean("right"), Sample([*rows * 20, {"patient": 0, "right": None}]).mean("right")
    assert (once.low, once.high) == pytest.approx((0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), abs=0.015)
    assert (often.low, often.high, often.count, often.patients) == (once.low, once.high, 2000, 100)
    assert np.isnan(Sample(rows[:1] * 5).mean("right").low)
