import numpy as np

from ribvert.evaluation.vertebrae import false_bodies, height_errors, identified_mm, match_bodies
from ribvert.vertebrae.finding import Vertebra

SQUARE = np.array([(x, y) for y in (0, 10) for x in (0, 5, 10)], dtype=float)


def test_a_body_is_found_from_an_iou_of_0_7():
    truth = {"L1": SQUARE, "L2": SQUARE + (0, 20), "L3": SQUARE + (0, 40)}  # noqa: RUF005
    guesses = {"L1": SQUARE * (1, 0.71), "L3": truth["L2"], "L4": SQUARE * (1, 0.69) + (0, 40)}
    matches = match_bodies(
        truth, [Vertebra(level=level, score=1, landmarks=at, deformity=None) for level, at in guesses.items()]
    )
    assert [(one.found is not None, one.named) for one in matches] == [(True, True), (True, False), (False, False)]
    np.testing.assert_allclose(height_errors(matches), [[-0.29] * 3, [0] * 3])
    assert [one.found for one in match_bodies(truth, [])] == [None] * 3


def body(down, level=None):
    return Vertebra(level=level, score=1, landmarks=np.add(SQUARE, (0, down)), deformity=None)


def test_only_where_the_spine_is_labelled_is_a_body_false():
    truth = {name: body(down).landmarks for name, down in (("T12", 0), ("L1", 12), ("L3", 36))}
    found = [body(-12), body(0), body(6), body(24), body(36)]
    assert false_bodies(match_bodies(truth, found), found) == [found[2]]


def test_verse_needs_the_nearest_centre_to_have_the_level_and_be_within_20_mm():
    found = [body(0, "L1"), body(12, "L2")]
    given = [identified_mm("L1", np.array([5, 5 + down]), found) for down in (3, 7, -19, -21)]
    assert given == [3, None, 19, None]
