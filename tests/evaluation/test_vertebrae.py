import numpy as np

from ribvert.evaluation.vertebrae import height_errors, match_bodies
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
