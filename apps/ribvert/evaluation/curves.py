"""FROC, precision-recall and ROC curves, and agreement. All are NaN where a class or a spread is lacking."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float64]
THRESHOLDS = np.arange(100) / 100
FALSE_PER_SCAN = (0.5, 1, 2, 4, 8)


def reaching(scores: ArrayLike, thresholds: ArrayLike = THRESHOLDS) -> NDArray[np.int_]:
    """How many of the scores are at least each threshold."""
    return np.asarray(np.size(scores) - np.searchsorted(np.sort(scores), thresholds))


def froc(true: Values, hits: Values, false: Values) -> tuple[Values, Values]:
    """False candidates a scan, and sensitivity. Each scan has its fractures, and its counts at each threshold."""
    return false.mean(axis=0)[::-1], hits.sum(axis=0)[::-1] / true.sum()


def sensitivity_at(true: Values, hits: Values, false: Values, levels: ArrayLike = FALSE_PER_SCAN) -> Values:
    """As in RibFrac, it is 0 below the curve's range and the top sensitivity above it."""
    return np.asarray(np.interp(np.asarray(levels, float), *froc(true, hits, false), left=0 if true.any() else np.nan))


def precision_recall(scores: Values, right: Values, true: float) -> tuple[Values, Values]:
    """At each score, from the highest."""
    thresholds = np.unique(scores)[::-1]
    hits = reaching(scores[right > 0], thresholds)
    return hits / reaching(scores, thresholds), hits / true


def average_precision(scores: Values, right: Values, true: float) -> float:
    precision, recall = precision_recall(scores, right, true)
    return float(precision @ np.diff(recall, prepend=0)) if true else np.nan


def roc(scores: Values, positive: NDArray[Any]) -> tuple[Values, Values]:
    """The false and true positive rates."""
    thresholds, chosen = np.append(np.inf, np.unique(scores)[::-1]), positive > 0
    false, true = (reaching(own, thresholds) / len(own) for own in (scores[~chosen], scores[chosen]))
    return false, true


def auc(scores: Values, positive: NDArray[Any]) -> float:
    return float(np.trapezoid(*roc(scores, positive)[::-1]))


@np.errstate(invalid="ignore", divide="ignore")
def correlation(measured: Values, true: Values) -> float:
    return float(np.corrcoef(measured, true)[0, 1])


def slope(measured: Values, true: Values) -> float:
    return correlation(measured, true) * float(measured.std() / true.std())


def agreement(measured: Values, true: Values) -> Values:
    """Bland and Altman's bias, and their lower and upper limits."""
    return np.asarray((measured - true).mean() + np.array([0, -1.96, 1.96]) * (measured - true).std(ddof=1))
