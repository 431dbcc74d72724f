"""Tracing on maps drawn from known centrelines, with no network."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from ribvert.imaging.geometry import Grid
from ribvert.imaging.polyline import length_mm
from ribvert.imaging.resample import voxels_near
from ribvert.ribs import tracing
from ribvert.ribs.joining import join
from ribvert.ribs.spine import Spine

SPINE = Spine(np.linspace((0, 60, -150), (0, 60, 150), 301))
GRID = Grid.upright((200, 200, 200), 1.5)


def arc(height, start=0.15, stop=2.6, side=1):
    angle = np.arange(start, stop, 0.005)
    return np.stack([side * 120 * np.sin(angle), -20 + 85 * np.cos(angle), height - 30 * angle], axis=1)


def traced(*lines, seed=0):
    truth = np.concatenate(lines)
    points = GRID.to_mm(voxels_near(truth, 10, GRID))
    weights = np.exp(-0.5 * (KDTree(truth).query(points)[0] / 2.2) ** 2)
    weights *= np.random.default_rng(seed).uniform(0.6, 1, len(weights))
    found = join(tracing.trace(points, weights.astype(np.float32)), SPINE)
    return sorted(found, key=lambda line: (line[0, 0] < 0, -line[0, 2]))


def assert_follows(line, truth, tolerance_mm=1.5):
    assert np.median(KDTree(truth).query(line)[0]) < tolerance_mm
    assert np.linalg.norm(line[[0, -1]] - truth[[0, -1]], axis=1).max() < 7


def test_an_end_follows_its_ridge_and_does_not_jump_by_steps():
    truths = [arc(0, stop=stop) for stop in np.linspace(2.5, 2.56, 9)]  # over two steps
    beyond = [np.linalg.norm(traced(truth)[0][-1] - truth[-8]) for truth in truths]
    assert np.ptp(beyond) < tracing.STEP_MM / 2


@pytest.mark.parametrize("seed", range(4))
def test_each_rib_is_one_line_from_its_head_outwards(seed):
    truth = [arc(height, side=side) for side in (1, -1) for height in (50, 25, 0)]
    for line, wanted in zip(traced(*truth, seed=seed), truth, strict=True):
        assert_follows(line, wanted)
        assert length_mm(line) == pytest.approx(length_mm(wanted), rel=0.05)


@pytest.mark.parametrize(("gap", "shift"), [(0.1, 0), (0.35, 0), (0.05, 9), (-0.12, 11)])
def test_gaps_are_bridged_within_a_rib_and_not_to_its_neighbour(gap, shift):
    """A negative gap is a displaced fracture whose ends overlap."""
    truth = [(arc(height, stop=1.5), arc(height, start=1.5 + gap) - (shift, 0, 0)) for height in (44, 22, 0)]
    for line, parts in zip(traced(*(part for rib in truth for part in rib)), truth, strict=True):
        assert_follows(line, np.concatenate(parts))


def test_ribs_that_touch_stay_apart():
    upper, lower = arc(22), arc(0)
    lower[:, 2] += 14 * np.exp(-(np.linspace(-4, 4, len(lower)) ** 2))
    for line, wanted in zip(traced(upper, lower), (upper, lower), strict=True):
        assert_follows(line, wanted)
        assert KDTree(wanted).query(line[2:-2])[0].max() < 3


@pytest.mark.parametrize("seed", range(4))
def test_ribs_that_fuse_and_part_again_do_not_change_places(seed):
    upper, lower = arc(24), arc(0)
    closing = 12 * np.exp(-(np.linspace(-4, 4, len(lower)) ** 6))
    upper[:, 2] -= closing
    lower[:, 2] += closing
    for line, wanted in zip(traced(upper, lower, seed=seed), (upper, lower), strict=True):
        assert_follows(line, wanted)


@pytest.mark.parametrize("way", [1, -1])
def test_a_turn_into_a_dead_end_is_taken_back(way):
    rib = arc(0)[::6]
    turned = np.concatenate([rib[::way][:40], rib[::way][40] + np.outer(np.arange(12), (1, -1.5 * way, 2.5))])
    (line,) = join([turned, rib[::way][42:]], SPINE)
    assert_follows(line, rib)


def test_nothing_gives_no_lines():
    assert tracing.trace(np.empty((0, 3)), np.empty(0, np.float32)) == []
