import numpy as np
import pytest

from ribvert.ribs.cage import Rib
from ribvert.vertebrae.levels import name_levels

PITCH = 33


@pytest.fixture
def column(body):
    return lambda *places: np.array([body(-PITCH * place) for place in places])


def ribs_on(numbers_by_place):
    return [
        Rib(side=side, number=number, centerline=np.array([[x, 15, 9 - PITCH * place], [3 * x, 40, -PITCH * place]]))
        for place, number in numbers_by_place.items()
        for side, x in (("left", 20.0), ("right", -20.0))
    ]


def test_levels_are_counted_up_from_the_sacrum(column):
    assert name_levels(column(*range(7)), True, []) == (["T12", "L1", "L2", "L3", "L4", "L5", "S1"], [])


def test_levels_come_from_the_ribs(column):
    assert name_levels(column(*range(4)), False, ribs_on({1: 1, 2: 2, 3: 3})) == (["C7", "T1", "T2", "T3"], [])
    assert name_levels(column(*range(4)), False, ribs_on({0: 11, 1: 12}))[0] == ["T11", "T12", "L1", "L2"]


@pytest.mark.parametrize("ribs", [{}, {0: None, 1: None}, {0: 5, 1: 7, 2: 9}])
def test_with_no_anchor_there_are_no_levels(column, ribs):
    levels, (warning,) = name_levels(column(0, 1, 2), False, ribs_on(ribs))
    assert levels == [None] * 3
    assert "no levels" in warning


def test_a_missed_body_shifts_no_level(column):
    levels, (warning,) = name_levels(column(0, 1, 3, 4, 5), True, [])
    assert levels == ["L1", "L2", "L4", "L5", "S1"]
    assert "room for 1 more" in warning


def test_no_count_passes_a_long_gap(column):
    assert name_levels(column(0, 1, 5, 6), True, [])[0] == [None, None, "L5", "S1"]


def test_a_false_sacrum_does_not_override_the_ribs(column):
    levels, (warning,) = name_levels(column(*range(4)), True, ribs_on({0: 11, 1: 12}))
    assert levels == ["T11", "T12", "L1", "L2"]
    assert "ribs alone" in warning


def test_a_collapsed_body_leaves_no_gap(body):
    bodies = np.array([body(0), body(-28, heights=(8, 7, 14)), body(-56)])
    assert name_levels(bodies, True, []) == (["L4", "L5", "S1"], [])


@pytest.mark.parametrize(
    ("count", "expected"),
    [(9, ["T11", "T12", None, "L1", "L2", "L3", "L4", "L5", "S1"]), (7, ["T11", None, "L2", "L3", "L4", "L5", "S1"])],
)
def test_where_ribs_and_sacrum_disagree_the_body_between_has_no_level(column, count, expected):
    levels, (warning,) = name_levels(column(*range(count)), True, ribs_on({0: 11, 1: 12}))
    assert levels == expected
    assert f"{count - 3} lumbar vertebrae" in warning
