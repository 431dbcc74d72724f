"""The shipped weights on patients that they never trained on."""

from dataclasses import replace

import numpy as np
import pytest

import ribvert
import spine_mr
from lessons import TEST_FILMS
from model_labels import read_labels
from ribvert.evaluation.vertebrae import height_errors, match_bodies
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.vertebrae.landmarks import centre
from ribvert.vertebrae.sliced import landmarks_from_vertebrae
from scans import TEST, read_ct


def test_no_test_scan_has_a_training_label():
    assert not {*TEST, "verse012", "example_ct", *TEST_FILMS} & {*read_labels("ct"), *read_labels("films")}


def test_mr(shared_data):
    """Every test patient, by the T1 and the T2 in turn. `make vertebra-figures` reads both of each."""
    matches = []
    for turn, patient in enumerate(spine_mr.patients(shared_data)["test"]):
        truth = dict(zip(spine_mr.LEVELS, spine_mr.true_landmarks(shared_data, patient), strict=True))
        paths = spine_mr.slices(shared_data, patient)
        matches += match_bodies(truth, ribvert.analyze(paths[turn % len(paths)]).vertebrae)
    assert np.mean([one.found is not None for one in matches]) >= 0.98
    assert np.mean([one.named for one in matches]) >= 0.97
    assert np.abs(height_errors(matches)).mean() <= 0.045


def test_a_real_fracture_is_graded_and_no_other_body(shared_data):
    found = ribvert.analyze(shared_data / "spine-ct" / "images" / "verse012.nii.gz", tasks=["vertebrae"])
    labels, grid = read_volume(shared_data / "spine-ct" / "masks" / "verse012.nii.gz")
    (worst,) = (one for one in found.vertebrae if (one.genant_grade or 0) >= 2)
    assert (worst.level, worst.genant_grade) == ("L1", 3)
    assert np.linalg.norm(centre(worst.landmarks) - centre(landmarks_from_vertebrae(labels, grid, [20, 21])[0])) < 6


@pytest.mark.parametrize("name", TEST)
def test_a_chest_has_its_thoracic_levels_in_order(shared_data, name):
    levels = [one.level for one in ribvert.analyze(read_ct(shared_data, name), tasks=["vertebrae"]).vertebrae]
    assert " ".join(f"T{number}" for number in range(2, 12)) in " ".join(map(str, levels))


@pytest.mark.parametrize("count", [3, 4, 5, 9])
def test_a_slab_of_few_slices_loses_no_body(shared_data, count):
    scan = read_scan(shared_data / "spine-mr" / "t2_lumbar.nii.gz")
    box = (slice(19 - 2 * count, 19 + 2 * count), *(slice(0, size) for size in scan.grid.shape[1:]))
    voxels = scan.voxels[box].reshape(count, 4, *scan.grid.shape[1:]).mean(axis=1)
    slab = replace(scan, voxels=voxels, grid=scan.grid.cropped(box).coarsened((4, 1, 1)))
    assert len(ribvert.analyze(slab).vertebrae) >= 6


def test_a_3d_mr_with_no_sacrum_has_heights_and_no_levels(shared_data):
    found = ribvert.analyze(shared_data / "spine-mr" / "t2_lumbar.nii.gz")
    assert len(found.vertebrae) >= 6
    assert all(one.level is None and 15 < one.heights[2] < 32 for one in found.vertebrae)
