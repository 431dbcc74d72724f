"""The order of parallel slices, and which of them repeat another's place."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.dicom.slices import Slice

MIN_SLICES = 3
SAME_PLACE_MM, NEAR_PLACE_MM = 0.02, 0.2
EVEN_STEPS = 0.2  # positions are often rounded to a tenth of a millimetre
FAIR_PART = 0.1


def in_order(slices: Sequence[Slice]) -> tuple[list[Slice], NDArray[np.float64], NDArray[np.bool_]]:
    """With their heights along the normal, and whether each is the first at its height."""
    normal = slices[0].axes[:, 2]
    ordered = sorted(slices, key=lambda one: float(one.position @ normal))
    heights = np.array([one.position for one in ordered]) @ normal
    return ordered, heights, np.diff(heights, prepend=-np.inf) > _same_place_mm(heights)


def _same_place_mm(heights: NDArray[np.float64]) -> float:
    """Copies that were rounded differently lie in tight clusters, whereas thin slices follow on from each other."""
    gaps = np.diff(heights)
    if not (apart := gaps[gaps > SAME_PLACE_MM]).size:
        return SAME_PLACE_MM
    near = min(NEAR_PLACE_MM, EVEN_STEPS * float(np.quantile(apart, 1 - FAIR_PART, method="lower")))
    if np.quantile(apart, FAIR_PART, method="higher") > near:  # too few to set the grid's spacing
        return SAME_PLACE_MM
    clusters = np.split(heights, np.flatnonzero(gaps > near) + 1)
    return near if max(one[-1] - one[0] for one in clusters) <= near else SAME_PLACE_MM


def steps_between(slices: Sequence[Slice]) -> NDArray[np.float64]:
    """From each place to the next, in the patient."""
    ordered, _, is_first = in_order(slices)
    return np.diff(np.array([one.position for one in ordered])[is_first], axis=0)


def is_one_run(slices: Sequence[Slice]) -> bool:
    """Slices that follow each other at even steps belong together, whatever else their headers say."""
    steps = steps_between(slices)
    return len(steps) + 1 >= MIN_SLICES and bool(np.ptp(steps, axis=0).max() <= NEAR_PLACE_MM)


def count_positions(slices: Iterable[Slice]) -> int:
    return len({tuple(one.position.round(2)) for one in slices})
