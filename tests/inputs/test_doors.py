"""Each kind of input reaches the models as the scan that was saved, or is refused, whichever way it comes in.

What the models then find is measured by benchmarks/inputs.py.
"""

import re
import shutil

import numpy as np
import pytest

import ribvert
from input_files import AIR_BELOW_HU, in_jpeg_ls, radiograph
from input_rows import PLAIN, ROWS
from input_scans import Clean
from ribvert.errors import InputError
from ribvert.imaging.lattice import onto

CLEAN = Clean((6, 6, 12), pixel_mm=2)
REFUSED = [row for row in ROWS if row.refused and not row.by_model]


def made(row, folder):
    if row.save is in_jpeg_ls and not shutil.which("dcmcjpls"):
        pytest.skip("Debian's dcmtk writes JPEG-LS")
    scan = row.make(CLEAN)
    (folder := folder / "input").mkdir()
    return scan, row.save(scan, folder), row.task or ("vertebrae" if scan.is_picture else "ribs")


def share_altered(arrived, saved):
    if saved.is_picture:
        assert arrived.grid.shape == saved.grid.shape
        if arrived.units == "mm":
            np.testing.assert_allclose(arrived.grid.axes, saved.grid.axes)
        return np.mean(np.abs(arrived.voxels / arrived.voxels.max() - saved.voxels / saved.voxels.max()) > 0.04)
    voxels = onto(arrived.voxels, arrived.grid, saved.grid)
    assert voxels is not None, "the scan is not in its place"
    return np.mean(voxels.clip(AIR_BELOW_HU) != saved.voxels.clip(AIR_BELOW_HU))


def assert_refused(door, path, task, cause):
    with pytest.raises(InputError, match=cause) as caught:
        door(path, task)
    assert re.fullmatch(r"[A-Z](?!.*\. |.*Doe).+\.", str(caught.value)), "one sentence, with no name"


@pytest.mark.parametrize("row", [row for row in ROWS if row not in REFUSED], ids=lambda row: row.name)
def test_the_models_get_the_scan_that_was_saved(row, doors, arrivals, tmp_path):
    saved, path, task = made(row, tmp_path)
    ids = set()
    for name, door in doors.items():
        if row.results and name == "upload":  # a reply holds one result
            assert_refused(door, path, task, "hold 2 series")
            continue
        arrivals.clear()
        results = door(path, task)
        assert tuple(results) == row.results if row.results else len(results) == 1, name
        for result, arrived in zip(results.values(), arrivals, strict=True):
            assert share_altered(arrived, saved) <= row.altered, name
            ids.add(result.findings["scan_id"])
            assert row.warns in " ".join(result.findings["warnings"]), name
            if task == "ribs":
                labels, grid = result.label_map
                np.testing.assert_array_equal(labels, arrived.voxels > 200, name)
                np.testing.assert_allclose(grid.index_to_lps, saved.grid.index_to_lps, atol=1e-3, err_msg=name)
    assert len(ids) == 1, "labels are filed under it"


@pytest.mark.parametrize("row", REFUSED, ids=lambda row: row.name)
def test_a_refusal_is_one_sentence_and_no_model_runs(row, doors, arrivals, tmp_path):
    _, path, task = made(row, tmp_path)
    for door in doors.values():
        assert_refused(door, path, task, row.refused)
    assert not arrivals


def test_a_models_own_refusal_comes_through(doors, arrivals, tmp_path, monkeypatch):
    def refuse(*_):
        raise InputError("The header has the patient's front and back the wrong way round.")

    monkeypatch.setattr("ribvert.ribs.pipeline.find_ribs", refuse)
    for door in doors.values():
        assert_refused(door, PLAIN(CLEAN.ct, tmp_path), "ribs", "wrong way round")


def test_fractures_are_not_sought_between_slices_that_lie_far_apart(doors, arrivals, tmp_path):
    path = PLAIN(CLEAN.ct, tmp_path)
    for door in doors.values():
        assert_refused(door, path, "fractures", "these are 12 mm apart")
    findings = ribvert.analyze(path)
    assert (findings.tasks, findings.to_dict()["fracture_search"]) == (("ribs", "vertebrae"), None)
    assert findings.warnings[0].startswith("Fractures were not sought.")


def test_a_dicom_file_with_no_suffix_can_be_uploaded(doors, arrivals, tmp_path):
    doors["upload"](radiograph()(CLEAN.film, tmp_path).rename(tmp_path / "IM0001"), "vertebrae")
    assert share_altered(*arrivals, CLEAN.film) == 0
