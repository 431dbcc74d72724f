import numpy as np
import pytest

from ribvert.evaluation.fractures import ScanScore, score_fractures
from ribvert.evaluation.ribfrac import instance_map, mask_overlaps
from ribvert.fractures.finding import Candidate, MarkedBox
from ribvert.imaging.geometry import Grid


def cube(x, score=None):
    """Two of these d apart have an IoU of (12 - d) / (12 + d), which is 0.2 at 8."""
    box = {"center": np.array([x, 0.0, 0]), "size": np.full(3, 12.0)}
    return MarkedBox(**box) if score is None else Candidate(**box, score=score, type="offset")


def test_hits_misses_repeats_and_false_candidates():
    found = [cube(1, 0.6), cube(7.5, 0.9), cube(58.5, 0.8)]
    score = score_fractures([cube(0), cube(50)], found)
    assert (score.hits, score.false) == ((found[1], None), (found[2],))


def test_a_candidate_hits_only_the_box_that_it_overlaps_most():
    found = cube(6, 0.9)
    assert score_fractures([cube(0), cube(10)], [found]).hits == (None, found)


def line(text):
    """Ids along one row of voxels."""
    return np.array([int(one) for one in text.replace(".", "0")], np.uint8)[:, None, None]


@pytest.mark.parametrize(
    ("truth", "found", "expected"),
    [
        ("1111......", "..1111....", [[2 / 6]]),
        ("1111..22..", "..11......", [[2 / 4, 0]]),
        ("11112222..", "..11......", [[2 / 8, 0]]),  # a fracture that touches it adds to the divisor
        ("1111......", "..112222..", [[2 / 8], [0]]),  # and so does a candidate
        ("111.11....", "111111....", [[3 / 6]]),  # one piece of the overlap
        ("11111111..", "11....222.", [[2 / 9], [2 / 9]]),
        ("..........", "11........", np.zeros((1, 0))),
        ("11........", "..........", np.zeros((0, 1))),
    ],
)
def test_ribfrac_overlaps_worked_out_on_paper(truth, found, expected):
    np.testing.assert_array_equal(mask_overlaps(line(truth), line(found)), expected, strict=True)


def test_voxels_that_meet_at_a_corner_are_connected():
    truth = np.zeros((3, 3, 3), np.uint8)
    truth[0, 0, 0], truth[1, 1, 1] = 1, 2
    assert mask_overlaps(truth, truth * (truth == 1)).tolist() == [[0.5, 0]]


def test_a_hit_needs_more_than_a_fifth():
    found = [cube(0, 0.9)]
    scores = (ScanScore.of(mask_overlaps(line(truth), line("1....")), found) for truth in ("11111", "1111."))
    assert [one.hits for one in scores] == [(None,), (found[0],)]


def test_masks_are_ellipsoids_that_never_touch():
    grid = Grid.upright((60, 30, 30), 1)
    boxes = [cube(0, 0.9), cube(0.5, 0.8), cube(9, 0.7), cube(500, 0.6)]
    boxes.append(Candidate(center=np.array([-20.0, 0, 0]), size=np.full(3, 0.1), score=0.5, type="buckle"))
    ids, drawn = instance_map(boxes, grid)
    assert drawn == boxes[::2]
    assert np.sum(ids == 1) == pytest.approx(np.pi / 6 * 12**3, rel=0.02)
    np.testing.assert_allclose(grid.to_mm(np.argwhere(ids == 1)).mean(axis=0), 0, atol=1e-9)
    np.testing.assert_array_equal(mask_overlaps(ids, ids), np.eye(3))
