"""Centrelines' ends, on ridges of known strength."""

import numpy as np
import pytest

from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import centres_mm
from ribvert.ribs.cage import Rib
from ribvert.ribs.ends import with_steady_ends

POINTS = centres_mm(Grid.upright((120, 9, 9), 1.5, (60, 0, 0))).reshape(-1, 3).double().numpy()


def ends(traced_mm, places, strengths):
    ridge = np.interp(POINTS[:, 0], places, strengths, 0, 0) * np.exp(-(POINTS[:, 1:] ** 2).sum(axis=1) / 10)
    rib = Rib(side="left", number=5, centerline=np.linspace((0, 0, 0), (traced_mm, 0, 0), 30))
    (steady,) = with_steady_ends([rib], POINTS, ridge)
    return steady.centerline[[0, -1], 0]


def test_it_matters_little_how_far_a_trace_followed_a_faint_tail():
    tail = (-2, 100, 103, 115), (1, 1, 0.1, 0.05)
    assert ends(103, *tail) == pytest.approx(ends(115, *tail), abs=1)
    assert ends(115, *tail) == pytest.approx((0, 103), abs=1)


def test_a_gap_near_the_end_does_not_shorten_the_rib():
    broken = ends(100, (-2, 70, 71, 84, 85, 102), (1, 1, 0, 0, 1, 1))
    assert broken == pytest.approx(ends(100, (-2, 102), (1, 1)), abs=0.3)


def test_a_stub_with_no_ridge_stays_as_it_was_traced():
    assert ends(6, (0, 6), (0, 0)).tolist() == [0, 6]
