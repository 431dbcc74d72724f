"""Splitting a site's labels by patient."""

from dataclasses import asdict

import numpy as np
import pytest

from ribvert.retraining.patients import patient_keys
from ribvert.retraining.ribs import RibCourse
from ribvert.retraining.split import Item, split


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (["0017_t1", "0017_T2", "0017-t2-sag", "0017_t2 (2)", "0018_t1"], 2),
        (["017_t2_2", "017_t1_tse_sag_p2", "017T1", "017_AP", "017_lateral"], 1),
        (["ct_20240101", "ct_20240102", "site1_ct_001", "site1_ct_002"], 4),
        (["sub-04_ses-1_T1w", "sub-04_acq-fast_run-2_T2w", "sub-05_T1w"], 2),
        (["case7_2021-03-04", "case7_20220910_followup", "case7_series_3", "case70"], 2),
        (["LIDC-IDRI-0001", "LIDC-IDRI-0002", "R01-001", "R01-002", "CT", "CT_2", "chest_1", "chest_3"], 8),
    ],
)
def test_names_that_differ_by_sequence_or_visit_are_one_patient(names, patients):
    assert len({patient_keys(name, None, None)[0] for name in names}) == patients


@pytest.mark.parametrize("seed", range(20))
def test_no_patient_ever_validates_after_being_trained_on(seed):
    """Scans come in any order, and some are copies under a name that hides their patient."""
    random, items, rounds, trained = np.random.default_rng(seed), [], [], set()
    for _ in range(8):
        for person in random.integers(25, size=5):
            scan = f"{person}/{len(items)}"
            items.append(Item(scan=scan, scan_id=scan, version=1, patient=[str(person)]))
            if random.random() < 0.2:
                items.append(Item(scan=f"{scan} copy", scan_id=scan, version=1, patient=[f"copy {scan}"]))
        training, validation = split(items, rounds, RibCourse.limits)
        trained |= {one.scan_id.partition("/")[0] for one in training}
        assert not trained & {one.scan_id.partition("/")[0] for one in validation}
        assert 3 <= len(validation) <= RibCourse.limits.validation_scans or len(items) < 8
        rounds.append({"training": list(map(asdict, training)), "validation": list(map(asdict, validation))})


def test_dicom_and_a_file_of_one_name_stay_together_and_a_fracture_validates():
    scans = {"p17": "header", "p17_t2": None, "later": "header", **{f"other{number}": None for number in range(20)}}
    items = [
        Item(
            scan=name, scan_id=f"id {name}", version=1, patient=patient_keys(name, header, None), telling=name == "p17"
        )
        for name, header in scans.items()
    ]
    _, validation = split(items, [], RibCourse.limits)
    assert {"p17", "p17_t2", "later"} <= {one.scan for one in validation}
