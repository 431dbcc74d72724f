"""`ribvert analyze` on a cohort, with models that only note which scans they are given."""

import json
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest

from ribvert.cli import main
from ribvert.cohort import work
from ribvert.cohort.footprint import bytes_to_read
from ribvert.findings import Findings
from ribvert.formats.label_map import write_label_map
from ribvert.formats.tables import read_table
from ribvert.fractures.finding import Fracture
from ribvert.learning.versions import Versions, shipped
from ribvert.ribs.cage import Rib, RibCage

RIB = Rib(side="left", number=5, centerline=np.array([[0.0, 0, 0], [9, 0, 0]]))
BOX = {"center": np.array([1.0, -2, 3]), "size": np.ones(3), "score": 0.9, "distance_mm": 4.0}


@pytest.fixture
def analysed(monkeypatch):
    numbers = []

    def analyze_with(weights, scan, tasks, threshold, progress):
        numbers.append(-1000 - int(scan.voxels.max()))
        cage = RibCage(ribs=(RIB,), numbering="both", label_map=np.zeros(scan.grid.shape, np.uint8), grid=scan.grid)
        tasks = tasks or ("ribs", "fractures")
        fractures = (Fracture(**BOX, type="offset", rib=RIB, sector="lateral"),) * ("fractures" in tasks)
        return Findings(tasks=tasks, scan_id=scan.fingerprint(), grid=scan.grid, cage=cage, fractures=fractures)

    monkeypatch.setattr(work, "analyze_with", analyze_with)
    monkeypatch.setattr(work, "write_report", lambda _scan, _findings, path, _name: path.touch())
    return numbers


@pytest.fixture
def tree(tmp_path, save):
    for number in range(3):
        save(tmp_path / "tree" / f"p{number}" / "ct.nii", number)
    return tmp_path / "tree"


@pytest.fixture
def run(tree, analysed):
    """A function from options to the scans that were analysed. The output folder is inside the tree."""

    def analyze(*options, given=tree, code=0):
        analysed.clear()
        assert main(["analyze", str(given), "--out", str(tree / "out"), *map(str, options)]) == code
        return analysed

    return analyze


def column(table, name):
    return [row[name] for row in read_table(table, [name])]


def test_only_what_has_changed_is_analysed_again(tree, run, save, air):
    assert run() == [0, 1, 2]
    first = (tree / "out" / "scans.csv").read_bytes()
    assert run() == []
    assert (tree / "out" / "scans.csv").read_bytes() == first

    save(tree / "p1" / "ct.nii", 7), save(tree / "p3" / "ct.nii", 3)
    (tree / "out" / "p2_ct" / "ribs.nii.gz").unlink()
    assert run() == [7, 2, 3]
    assert sorted(one.parent.name for one in tree.glob("out/*/findings.json")) == [f"p{k}_ct" for k in range(4)]
    assert column(tree / "out" / "scans.csv", "scan_id") == [air(k).fingerprint() for k in (0, 7, 2, 3)]
    assert run("--again") == [0, 7, 2, 3]


@pytest.mark.parametrize("options", [["--tasks", "ribs"], ["--fracture-threshold", 0.5], ["--no-report"], ["--dicom"]])
def test_other_options_are_another_analysis(run, options):
    run()
    assert run(*options) == [0, 1, 2]
    assert run(*options) == []


def test_other_weights_are_another_analysis(tmp_path, run):
    run()
    (studies := tmp_path / "studies").mkdir()
    assert run("--studies", studies) == []
    Versions(studies, "fractures").add(shipped("fractures").folder, parent=0, promoted=True, details={})
    assert run("--studies", studies) == [0, 1, 2]


def test_a_changed_scan_keeps_no_file_of_the_old_one(tree, run, save):
    run()
    save(tree / "p1" / "ct.nii", 7)
    run("--tasks", "ribs")
    assert [one.parent.name for one in sorted(tree.glob("out/*/fractures.mrk.json"))] == ["p0_ct", "p2_ct"]
    assert column(tree / "out" / "scans.csv", "fractures") == [""] * 3, "not sought is not none found"


def test_a_bad_scan_is_a_row_and_is_tried_again(tree, run, save, air, capsys):
    (tree / "p1" / "ct.nii").write_text("not a scan")
    write_label_map(
        (np.indices((40, 9, 9))[0] > 20).view(np.uint8), replace(air().grid, shape=(40, 9, 9)), tree / "liver.nii"
    )
    assert run(code=1) == [0, 2]
    output, errors = capsys.readouterr()
    assert errors == f"{tree}/p1/ct.nii: The file is named as NIfTI but has no NIfTI header.\n"
    assert "2 analysed, 1 failed, 1 left out" in output
    assert column(tree / "out" / "scans.csv", "status") == ["done", "failed", "done"]
    assert column(tree / "out" / "skipped.csv", "path") == [str(tree / "liver.nii")]
    save(tree / "p1" / "ct.nii", 1)
    assert run() == [1]


def test_a_stopped_run_has_its_tables_and_goes_on_with_the_other_scans_first(tree, run, save, monkeypatch):
    def stop_at_the_second(weights, scan, *options, **named):
        if scan.voxels.max() == -1001:
            raise KeyboardInterrupt
        return whole(weights, scan, *options, **named)

    whole = work.analyze_with
    save(tree / "p3" / "ct.nii", 3)
    with monkeypatch.context() as patch:
        patch.setattr(work, "analyze_with", stop_at_the_second)
        assert run(code=130) == [0]
    assert column(tree / "out" / "scans.csv", "status") == ["done", "waiting", "waiting", "waiting"]
    assert run() == [3, 1, 2]


def test_a_failed_report_costs_no_other_file_and_is_tried_again(tree, run, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(work, "write_report", lambda *_: 1 / 0)
        run()
    assert "warning: No report was written." in capsys.readouterr().out
    assert "No report" in column(tree / "out" / "scans.csv", "warnings")[0]
    assert {one.name for one in tree.glob("out/p0_ct/*")} == {"findings.json", "ribs.nii.gz", "fractures.mrk.json"}
    assert run() == [0, 1, 2]


def test_dicom_patients_keep_their_series_and_resume_unread(tree, run, air, dicom_slices, write_dicom, monkeypatch):
    shutil.rmtree(tree)
    write_dicom(dicom_slices(air(0)), tree)  # loose, above the others
    write_dicom(dicom_slices(air(1), 2) + dicom_slices(air(2), 3), tree / "p1")
    write_dicom(dicom_slices(air(3)), tree / "p2")
    assert run() == [0, 1, 2, 3]
    assert column(tree / "out" / "scans.csv", "scan") == ["tree", "p1_series_2", "p1_series_3", "p2"]
    monkeypatch.setattr(work, "list_scans", None)
    assert run() == []


def test_a_volume_among_slices_is_said_to_be_left_out(tree, run, air, dicom_slices, write_dicom, capsys):
    write_dicom(dicom_slices(air(5)), tree / "p0")
    assert run(given=tree / "p0") == [5]
    assert "Left out beside the DICOM: 1." in capsys.readouterr().out
    assert run() == [5, 1, 2]
    assert column(tree / "out" / "skipped.csv", "path") == [str(tree / "p0" / "ct.nii")]


def test_a_lists_ids_name_the_results_and_stay_text(tree, run):
    (table := tree / "list.csv").write_text("id,path\n007,p0/ct.nii\n=1+1,p1/ct.nii\n")
    assert run(given=table) == [0, 1]
    assert json.loads((tree / "out" / "007" / "findings.json").read_bytes())["fractures"]
    assert (tree / "out" / "fractures.csv").read_text().splitlines()[1:] == [
        f'"\'{name}","\'{name}","rib_left_5","left",5,0.9,"offset","lateral",False,4.0,1.0,-2.0,3.0,1.0,1.0,1.0'
        for name in ("007", "=1+1")
    ]


def test_the_tables_never_replace_a_users_own(tree, run, capsys):
    (tree / "out").mkdir()
    (table := tree / "out" / "scans.csv").write_text("path\n../p0/ct.nii\n")
    assert run(given=table, code=2) == run(code=2) == []
    assert "would replace" in capsys.readouterr().err
    assert table.read_text() == "path\n../p0/ct.nii\n"


@pytest.mark.parametrize("room", [True, False])
def test_the_next_scan_is_read_meanwhile_if_there_is_room(run, monkeypatch, room):
    readers, read = [], work.read_scan
    monkeypatch.setattr(work, "read_scan", lambda one: readers.append(threading.current_thread()) or read(one))
    monkeypatch.setattr(work, "ROOM_BYTES", 20 * 24 * 16 * 6 - (not room))
    assert run() == [0, 1, 2]
    assert [one is not threading.current_thread() for one in readers] == [False, room, room]


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_header_tells_how_large_a_scan_is(tmp_path, save, suffix):
    assert bytes_to_read(save(tmp_path / f"a{suffix}")) == 20 * 24 * 16 * 4
