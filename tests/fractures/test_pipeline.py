"""The shipped weights on simulated fractures, in a phantom and in a patient whom they never trained on."""

from dataclasses import replace

import numpy as np
import pytest

from ribvert.evaluation.fractures import score_fractures
from ribvert.evaluation.ribs import score_ribs
from ribvert.fractures.pipeline import find_fractures
from ribvert.fractures.simulation import breaks
from ribvert.fractures.simulation.kinds import Break
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Grid, X, as_box
from ribvert.imaging.polyline import distances_mm, points_at
from ribvert.imaging.scan import Scan
from ribvert.ribs.pipeline import find_ribs
from scans import read_ct
from trials import Patient

HELD_OUT = "LIDC-IDRI-0013"


@pytest.fixture(scope="module")
def found(broken_chest):
    scan, _ = broken_chest
    cage = find_ribs(scan)
    return cage, find_fractures(scan, cage)


@pytest.fixture(scope="module")
def patient(shared_data):
    return Patient(read_ct(shared_data, HELD_OUT))


def test_each_finding_has_its_rib_place_and_type(found, broken_chest):
    (cage, fractures), (_, truth) = found, broken_chest
    assert [one.rib.name for one in fractures] == list(truth)
    assert [rib.number for rib in cage.ribs] == [*range(1, 13)] * 2
    np.testing.assert_allclose([one.distance_mm for one in fractures], [150, 160, 110], rtol=0.1)
    assert [one.sector for one in fractures[:2]] == ["lateral"] * 2
    assert fractures[0].type == "displaced"
    assert all(8 < side < 32 for one in fractures for side in one.size)


def test_the_order_of_the_stored_axes_changes_nothing(found, broken_chest):
    (cage, fractures), (scan, _) = found, broken_chest
    voxels = scan.voxels.transpose(2, 0, 1)[::-1]
    axes = scan.grid.axes[:, [2, 0, 1]] * (-1, 1, 1)
    turned = Scan(voxels=voxels, grid=Grid.from_axes(voxels.shape, axes, scan.grid.to_mm((0, 0, len(voxels) - 1))))
    again = find_fractures(turned, cage)
    np.testing.assert_allclose([one.center for one in again], [one.center for one in fractures], atol=0.3)
    np.testing.assert_allclose([one.score for one in again], [one.score for one in fractures], atol=0.02)


def test_in_a_mirrored_patient_the_sides_swap(broken_chest):
    scan = replace(broken_chest[0], grid=broken_chest[0].grid.mirrored(X))
    names = [one.rib.name for one in find_fractures(scan, find_ribs(scan))]
    assert names == ["rib_left_8", "rib_right_5", "rib_right_6"]


def test_a_break_at_which_the_trace_stops_is_found(found, broken_chest):
    (cage, _), (scan, truth) = found, broken_chest
    rib = cage.ribs[4]
    stop_mm = distances_mm(rib.centerline)[np.linalg.norm(rib.centerline - truth[rib.name], axis=1).argmin()]
    short = replace(rib, centerline=rib.centerline[distances_mm(rib.centerline) < stop_mm - 2])
    (one,) = find_fractures(scan, replace(cage, ribs=(short,)))
    np.testing.assert_allclose(one.center, truth[rib.name], atol=5)


@pytest.mark.parametrize("points", [1, 2, 5, 8])
def test_a_stub_of_rib_can_be_searched(found, broken_chest, points):
    cage = found[0]
    stub = replace(cage.ribs[2], centerline=cage.ribs[2].centerline[30 : 30 + points])
    assert find_fractures(broken_chest[0], replace(cage, ribs=(stub,))) == ()


def test_a_rib_that_the_scan_cuts_off_is_not_broken(chest):
    box = as_box((0, 0, 70), chest.scan.grid.shape)
    scan = Scan(voxels=chest.scan.voxels[box], grid=chest.scan.grid.cropped(box))
    cage = find_ribs(scan)
    assert len(cage.ribs) > 10
    assert find_fractures(scan, cage) == ()


def test_an_unedited_patient_has_at_most_one_candidate(patient):
    assert len(find_fractures(patient.scan, patient.cage)) <= 1


@pytest.mark.parametrize("seed", [0, 1])
def test_six_displaced_fractures_on_one_side_change_no_number(patient, seed):
    trial = patient.six_displaced(seed)
    cage = find_ribs(trial.scan)
    score = score_fractures([one.box for one in trial.injuries], find_fractures(trial.scan, cage))
    hits = [(hit.rib.name, one.rib.name) for hit, one in zip(score.hits, trial.injuries, strict=True) if hit]
    assert score_ribs(trial.ribs, cage.label_map, cage.grid).numbers_kept
    assert len(hits) >= 5
    assert all(ours == true for ours, true in hits)


def test_a_gap_that_parts_the_mask_is_searched(patient):
    subject = Subject.of(patient.scan, patient.cage)
    plan = Break(type="displaced", shift=np.array([8.0, -7, 0]), gap_mm=1)
    box = breaks.apply(subject, 17, 130, plan, np.random.default_rng(0))
    cage = find_ribs(subject.scan)
    (hit,) = score_fractures([box], find_fractures(subject.scan, cage)).hits
    assert hit.rib.name == "rib_right_6"
    assert [rib.name for rib in cage.ribs] == [rib.name for rib in patient.cage.ribs]


def test_a_centre_does_not_depend_on_where_the_strip_starts(found, broken_chest):
    (cage, _), (scan, truth) = found, broken_chest
    rib, centres = cage.ribs[4], []
    for start_mm in (100, 100.8, 101.6, 102.4):  # across one of the network's cells
        part = replace(rib, centerline=points_at(rib.centerline, np.linspace(start_mm, 200, 34)))
        centres += [one.center for one in find_fractures(scan, replace(cage, ribs=(part,)))]
    assert len(centres) == 4
    assert np.ptp(centres, axis=0).max() < 1
    assert np.linalg.norm(np.subtract(centres, truth[rib.name]), axis=1).max() < 2
