from dataclasses import replace

import numpy as np
import pytest

from ribvert.fractures import summary
from ribvert.fractures.finding import Fracture
from ribvert.fractures.sectors import sector_at
from ribvert.fractures.summary import Run
from ribvert.ribs.cage import Rib
from ribvert.ribs.spine import Spine

RIBS = {
    (side, number): Rib(side=side, number=number, centerline=np.zeros((2, 3)))
    for side in ("left", "right")
    for number in (*range(1, 13), None)
}


def broken(side, numbers, sector="lateral", kind="offset"):
    place = {"center": np.zeros(3), "size": np.ones(3), "score": 0.9, "distance_mm": 100.0}
    return [Fracture(rib=RIBS[side, number], sector=sector, type=kind, **place) for number in numbers]


def summarise(fractures, **options):
    return summary.summarise(fractures, list(RIBS.values()), **options)


def met(fractures):
    return {name for name, holds in summarise(fractures).ribscore_criteria.items() if holds}


def test_a_whole_chest_wall():
    wall = summarise([])
    assert (wall.fractures_per_rib, wall.series, wall.flail_segments, wall.ribscore) == ({}, (), (), 0)


@pytest.mark.parametrize(
    ("fractures", "criteria"),
    [
        (broken("left", range(2, 7)), set()),
        (broken("left", range(2, 8)), {"six_or_more_fractures"}),
        (broken("left", [3]) + broken("right", [9]), {"both_sides"}),
        (broken("left", [3, 4], kind="displaced") + broken("left", [5]), set()),
        (broken("left", [3, 4, 9], kind="displaced"), {"three_or_more_displaced"}),
        (broken("right", [1]), {"first_rib"}),
        (broken("left", [3]) + broken("left", [5], "anterior"), set()),
        (
            broken("left", [3]) + broken("left", [5], "anterior") + broken("left", [9], "posterior"),
            {"all_three_sectors"},
        ),
        (broken("left", [3, 4, 5] * 2), {"six_or_more_fractures", "flail_segment"}),
    ],
)
def test_each_ribscore_criterion(fractures, criteria):
    assert met(fractures) == criteria
    assert summarise(fractures).ribscore == len(criteria)


def test_a_flail_segment_needs_three_neighbours_on_one_side_each_broken_twice():
    assert summarise(broken("left", [2, 3, 4, 5, 6, 3, 4, 5, 6])).flail_segments == (Run("left", (3, 4, 5, 6)),)
    assert not summarise(broken("left", [3, 4, 6] * 2 + [5])).flail_segments
    assert not summarise(broken("left", [3, 4] * 2) + broken("right", [5] * 2)).flail_segments
    assert not summarise(broken("left", [None] * 6)).flail_segments


def test_healing_fractures_are_listed_but_not_scored():
    old = broken("left", [1, 2, 3], "posterior", "healing") + broken("right", [7], "anterior", "healing")
    wall = summarise(old + broken("left", [1, 2, 3], kind="healing") + broken("left", [2, 3, 4]))
    assert {rib.value: count for rib, count in wall.fractures_per_rib.items()} == {1: 2, 2: 3, 3: 3, 4: 1, 19: 1}
    assert (wall.flail_segments, wall.ribscore) == ((), 0)


def test_a_series_is_neighbouring_ribs_of_one_side_whatever_their_sectors():
    fractures = broken("left", [3, 5, 7, 9, 10]) + broken("left", [4], "posterior") + broken("right", [8, 11])
    assert summarise(fractures).series == (Run("left", (3, 4, 5)), Run("left", (9, 10)))


def test_without_all_24_ribs_the_score_is_a_lower_bound():
    assert not summarise([]).lower_bound
    unnumbered = [Rib(side="left", number=None, centerline=np.zeros((2, 3))) for _ in range(3)]
    fractures = [replace(one, rib=rib) for rib in unnumbered for one in broken("left", [3, 3])]
    written = summary.summarise(fractures, unnumbered).to_dict()
    assert written["flail"]["lower_bound"] is written["ribscore"]["lower_bound"] is True
    assert written["fractures_per_rib"] == [{"rib": "rib_left_unnumbered", "count": 2}] * 3


def test_flail_and_ribscore_are_provisional_until_accepted():
    for accepted in (False, True):
        written = summarise(broken("left", [3]), accepted=accepted).to_dict()
        assert written["flail"]["provisional"] is written["ribscore"]["provisional"] is (not accepted)


@pytest.mark.parametrize("side", [1, -1])
def test_sectors_follow_the_spine_wherever_it_lies(side):
    spine = Spine(np.array([[30.0, 100, 0], [30, 100, 300]]))
    offsets = {"posterior": (70, 30), "lateral": (130, -45), "anterior": (80, -140)}
    for sector, (x, y) in offsets.items():
        assert sector_at(np.array([30.0 + side * x, 100 + y, 150]), spine) == sector
