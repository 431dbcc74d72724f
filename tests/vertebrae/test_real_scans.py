"""The shipped weights on patients that they never trained on."""

import numpy as np
import pytest

import ribvert
import spine_ct
import spine_mr
from lessons import TEST_FILMS
from model_labels import read_labels
from ribvert.evaluation.vertebrae import height_errors, match_bodies
from ribvert.imaging.reader import read_volume
from ribvert.vertebrae.landmarks import centre
from scans import TEST, read_ct


def test_no_test_scan_has_a_training_label():
    assert not {*TEST, "verse012", "example_ct", *TEST_FILMS} & {*read_labels("ct"), *read_labels("films")}


def test_mr(shared_data):
    matches = []
    for patient in spine_mr.patients(shared_data)["test"][:20]:
        truth = dict(zip(spine_mr.LEVELS, spine_mr.true_landmarks(shared_data, patient), strict=True))
        for path in spine_mr.slices(shared_data, patient):
            matches += match_bodies(truth, ribvert.analyze(path).vertebrae)
    assert np.mean([one.named for one in matches]) > 0.94
    assert np.abs(height_errors(matches)).mean() < 0.05


def test_a_real_fracture_is_graded_and_no_other_body(shared_data):
    found = ribvert.analyze(shared_data / "spine-ct" / "images" / "verse012.nii.gz", tasks=["vertebrae"])
    labels, grid = read_volume(shared_data / "spine-ct" / "masks" / "verse012.nii.gz")
    (worst,) = (one for one in found.vertebrae if (one.genant_grade or 0) >= 2)
    assert (worst.level, worst.genant_grade) == ("L1", 3)
    assert (
        np.linalg.norm(centre(worst.landmarks) - centre(spine_ct.landmarks_from_vertebrae(labels, grid, [20, 21])[0]))
        < 6
    )


@pytest.mark.parametrize("name", TEST)
def test_a_chest_has_its_thoracic_levels_in_order(shared_data, name):
    levels = [one.level for one in ribvert.analyze(read_ct(shared_data, name), tasks=["vertebrae"]).vertebrae]
    assert " ".join(f"T{number}" for number in range(2, 12)) in " ".join(map(str, levels))


def test_a_3d_mr_with_no_sacrum_has_heights_and_no_levels(shared_data):
    found = ribvert.analyze(shared_data / "spine-mr" / "t2_lumbar.nii.gz")
    assert len(found.vertebrae) >= 6
    assert all(one.level is None and 15 < one.heights[2] < 32 for one in found.vertebrae)
