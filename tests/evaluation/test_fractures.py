import numpy as np

from ribvert.evaluation.fractures import score_fractures, threshold_for
from ribvert.fractures.finding import Candidate, MarkedBox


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


def test_the_threshold_leaves_the_allowed_false_candidates():
    scans = [score_fractures([], [cube(0, score) for score in scores]) for scores in ([0.9, 0.7, 0.4], [0.6], [])]
    assert [threshold_for(scans, rate) for rate in (0, 0.5, 1, 2)] == [0.9, 0.7, 0.4, 0]
