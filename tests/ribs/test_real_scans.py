"""The shipped weights on patients that they were not trained on. The model card has the full table."""

from dataclasses import replace

import numpy as np
import pytest

from ribvert.errors import InputError
from ribvert.evaluation.ribs import score_ribs
from ribvert.imaging.geometry import Z, as_box
from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.imaging.scan import Scan
from ribvert.ribs.pipeline import find_ribs
from scans import TEST, TRAINING, read_case, read_ct, read_independent_case
from stress import STRESSES, between

# The patients on whom each change is tried. `make rib-figures` tries every change on all of them.
PATIENTS = {
    "as scanned": TEST,
    "left lung full of fluid": ["LIDC-IDRI-0013"],
    "three ribs cut through": ["LIDC-IDRI-0314"],
    "left rib 6 erased": ["LIDC-IDRI-0314"],
    "right rib 1 erased": ["R_239"],  # a vein that lies on the rib is left behind
    "half the bone density": ["LIDC-IDRI-0013"],
    "upper half": ["LIDC-IDRI-0013"],
    "lower half": TEST,  # the one change in which ribs fall short
    "top of the chest cut off": ["LIDC-IDRI-0314"],
    "mirrored": ["LIDC-IDRI-0013"],
}


@pytest.fixture
def case(patient, shared_data):
    return read_case(shared_data, patient)


def test_no_held_out_patient_has_training_labels():
    assert len(TRAINING) == 11
    assert not {*TEST, "example_ct", "example_ct_sm"} & set(TRAINING)


@pytest.mark.parametrize(("patient", "stress"), [(one, stress) for stress in STRESSES for one in PATIENTS[stress]])
def test_every_rib_in_view_has_its_side_and_number(case, stress):
    changed = STRESSES[stress](case)
    cage = find_ribs(changed.scan)
    score = score_ribs(changed.labels, cage.label_map, cage.grid)
    assert len(score.ribs) >= 14
    assert [rib for rib in score.ribs if not rib.named_right] == []
    # Of the top rib in a lower half only the tip is left, and there the reference is least sure.
    assert sum(not rib.right for rib in score.ribs) <= (stress == "lower half")
    assert score.stray_ml < 3


@pytest.mark.parametrize("patient", TEST)
def test_a_scan_with_neither_end_pair_gets_no_numbers(case):
    cage = find_ribs(between(0.45, 0.7)(case).scan)
    assert len(cage.ribs) >= 10
    assert cage.numbering == "unanchored"
    assert set(np.unique(cage.label_map)) == {0, 25, 26}


# The first is found out by the slope of its ribs, and the second by turning it over.
@pytest.mark.parametrize("patient", ["LIDC-IDRI-0013", "R_239"])
def test_an_upside_down_header_is_refused(case):
    with pytest.raises(InputError, match="head and feet"):
        find_ribs(replace(case.scan, grid=case.scan.grid.mirrored(Z)))


def test_numbers_agree_with_independent_labels(shared_data):
    case = read_independent_case(shared_data)
    cage = find_ribs(case.scan)
    score = score_ribs(case.labels, cage.label_map, cage.grid)
    assert cage.numbering == "twelfth_pair"
    assert len(score.ribs) == 12
    assert min(rib.dice for rib in score.ribs) > 0.5


def test_ribs_start_at_the_vertebrae_that_verse_numbers_alike(shared_data):
    cage = find_ribs(as_hounsfield(read_scan(shared_data / "spine-ct" / "images" / "verse012.nii.gz")))
    vertebrae, grid = read_volume(shared_data / "spine-ct" / "masks" / "verse012.nii.gz")
    heights = {int(v) - 7: grid.to_mm(np.argwhere(vertebrae == v))[:, Z].mean() for v in np.unique(vertebrae)[1:]}
    ribs = [rib for rib in cage.ribs if rib.number in heights]
    assert len(ribs) == 6
    for rib in ribs:
        assert min(heights, key=lambda level: abs(heights[level] - rib.centerline[0, Z])) == rib.number


def test_a_pelvis_has_no_ribs(shared_data):
    scan = read_ct(shared_data, "example_ct")
    box = as_box((0, 0, 0), (*scan.grid.shape[:2], 70))
    assert find_ribs(Scan(voxels=scan.voxels[box], grid=scan.grid.cropped(box))).ribs == ()
