"""`ribvert analyze` and `ribvert.analyze`, with the shipped weights."""

import json
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest

import ribvert
from input_files import to_itk
from ribvert.cli import main
from ribvert.formats.dicom.seg_reader import read_seg
from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan
from ribvert.ribs.names import LABELS
from ribvert.ribs.painted import Painted


def air(spacing_mm=3.0, value=-1000):
    return Scan(voxels=np.full((20, 24, 16), value, np.int16, order="F"), grid=Grid.upright((20, 24, 16), spacing_mm))


def saved(scan, path):
    path.parent.mkdir(exist_ok=True)
    write_label_map(scan.voxels, scan.grid, path)
    return path


def run(*arguments):
    return main(["analyze", *map(str, arguments)])


def results(out):
    return {folder.name: json.loads((folder / "findings.json").read_text()) for folder in out.iterdir()}


def test_the_command_and_the_api_name_the_ribs_of_a_chest(tmp_path, chest, capsys):
    path = saved(chest.scan, tmp_path / "chest.v1.nii.gz")
    assert run(path, "--out", tmp_path / "out", "--tasks", "ribs", "--no-report") == 0
    output, errors = capsys.readouterr()
    assert "24 ribs" in output
    assert errors == ""

    fractions = []
    findings = ribvert.analyze(to_itk(chest.scan.voxels, chest.scan.grid), tasks=["ribs"], progress=fractions.append)
    written = results(tmp_path / "out")["chest.v1"]
    assert [rib["name"] for rib in written["ribs"]] == [rib.name for rib in findings.ribs] == list(LABELS)[:24]
    assert written["rib_numbering"] == findings.rib_numbering == "both"
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] <= fractions[-1] <= 1

    label_map = nibabel.load(tmp_path / "out" / "chest.v1" / "ribs.nii.gz")
    np.testing.assert_array_equal(label_map.affine, nibabel.load(path).affine)
    assert np.mean(np.asarray(label_map.dataobj) != findings.cage.label_map) < 1e-4


def test_the_command_and_the_api_box_the_fractures_of_a_chest(tmp_path, broken_chest, capsys, monkeypatch):
    scan, truth = broken_chest
    assert run(saved(scan, tmp_path / "broken.nrrd"), "--out", tmp_path / "out", "--tasks", "fractures") == 0
    output = capsys.readouterr().out
    assert "fracture candidate: rib_left_5" in output
    assert "provisional RibScore 1" in output
    assert "only simulated fractures" in output

    fractions = []
    findings = ribvert.analyze(scan, tasks=["fractures"], progress=fractions.append)
    written = results(tmp_path / "out")["broken"]
    assert written["tasks"] == list(findings.tasks) == ["ribs", "fractures"]
    assert [one["rib"] for one in written["fractures"]] == [one.rib.name for one in findings.fractures] == list(truth)
    np.testing.assert_allclose([one["center"] for one in written["fractures"]], list(truth.values()), atol=4)
    assert written["chest_wall"]["ribscore"]["criteria"]["both_sides"]
    assert written["warnings"] == []
    assert (tmp_path / "out" / "broken" / "fractures.mrk.json").exists()
    assert fractions == sorted(fractions)

    broken = replace(findings.cage, ribs=tuple(one.rib for one in findings.fractures))
    monkeypatch.setattr("ribvert.ribs.pipeline.find_ribs", lambda *_: broken)  # the threshold has no say in the ribs
    assert len(ribvert.analyze(scan, tasks=["fractures"]).fractures) == len(truth)
    assert ribvert.analyze(scan, tasks=["fractures"], fracture_threshold=1).fractures == ()


def test_an_empty_list_on_thick_slices_promises_nothing(tmp_path, chest, capsys):
    assert run(saved(chest.scan, tmp_path / "chest.nii"), "--out", tmp_path / "out") == 0
    output = capsys.readouterr().out
    assert "no candidates above the threshold" in output
    assert "Fractures need thinner slices: these are 2 mm apart" in output


def test_a_bad_scan_gets_one_line_and_does_not_stop_the_rest(tmp_path, capfd):
    (tmp_path / "text.nii.gz").write_text("not a scan")
    windowed = saved(air(spacing_mm=15, value=200), tmp_path / "windowed.mha")
    scans = [tmp_path / "text.nii.gz", windowed, tmp_path / "missing", saved(air(), tmp_path / "air.nrrd")]
    assert run(*scans, "--out", tmp_path / "out") == 1
    assert [line.split(": ")[0] for line in capfd.readouterr().err.splitlines()] == list(map(str, scans[:3]))
    assert {name: found["ribs"] for name, found in results(tmp_path / "out").items()} == {"air": []}
    assert results(tmp_path / "out")["air"]["chest_wall"] is None


def test_scans_with_one_name_keep_their_own_results(tmp_path):
    first, second, third = (saved(air(value=-1000 - n), tmp_path / str(n) / "scan.nii") for n in range(3))
    for scans in ([first, second], [third], [second, first]):
        assert run(*scans, "--out", tmp_path / "out") == 0
    assert {name: found["scan_id"] for name, found in results(tmp_path / "out").items()} == {
        "scan": air(value=-1000).fingerprint(),
        "scan_2": air(value=-1001).fingerprint(),
        "scan_3": air(value=-1002).fingerprint(),
    }


def test_each_dicom_series_gets_a_result_and_warnings_are_printed(tmp_path, dicom_slices, write_dicom, capsys):
    coarse = replace(air(), grid=air((3, 3, 10)).grid)
    study = write_dicom(dicom_slices(air(), 2) + dicom_slices(coarse, 5), tmp_path / "study")
    assert run(study, "--out", tmp_path / "out") == 0
    found = results(tmp_path / "out")
    assert sorted(found) == ["study_series_2", "study_series_5"]
    assert "10 mm apart" in found["study_series_5"]["warnings"][0]
    assert f"warning: {found['study_series_5']['warnings'][0]}" in capsys.readouterr().out


def test_dicom_is_written_on_request_and_never_left_stale(tmp_path, chest, dicom_slices, write_dicom, monkeypatch):
    spine = Painted.of(chest.cage.label_map, chest.cage.grid).rough_spine()
    cage = replace(chest.cage, ribs=chest.cage.ribs[:1], spine=spine)  # one rib is quick to search
    monkeypatch.setattr("ribvert.ribs.pipeline.find_ribs", lambda *_: cage)
    study, folder = write_dicom(dicom_slices(chest.scan), tmp_path / "study"), tmp_path / "out" / "study"
    assert run(study, "--out", folder.parent, "--tasks", "fractures", "--no-report", "--dicom") == 0
    assert {"ribs.dcm", "report.dcm"} <= {file.name for file in folder.iterdir()}
    segments = read_seg(pydicom.dcmread(folder / "ribs.dcm"), chest.scan.grid)
    assert [one.name for one in segments] == list(LABELS)[:24]
    assert run(study, "--out", folder.parent, "--tasks", "ribs", "--no-report") == 0
    assert not (folder / "ribs.dcm").exists()
    assert (folder / "report.dcm").exists()


def test_a_scan_that_is_not_dicom_gets_its_other_files_and_a_warning(tmp_path, capsys):
    assert run(saved(air(), tmp_path / "air.nii"), "--out", tmp_path / "out", "--tasks", "ribs", "--dicom") == 0
    assert "warning: No DICOM was written. The scan is not DICOM" in capsys.readouterr().out
    assert {file.suffix for file in (tmp_path / "out" / "air").iterdir()} == {".json", ".gz", ".html"}


def test_only_dicom_output_loads_highdicom():
    code = "import sys, ribvert.cli.batch, ribvert.review.report; sys.exit('highdicom' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fracture-threshold", "50"], "from 0.2 to 1"),
        (["--fracture-threshold", "nan"], "from 0.2 to 1"),
        (["--tasks", "lungs"], "no task called 'lungs'"),
        (["--tasks", ""], "No task"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_work(tmp_path, capsys, options, cause):
    assert run(saved(air(), tmp_path / "air.nii"), "--out", tmp_path / "out", *options) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_output_folder_that_is_a_file_is_refused(tmp_path, capsys):
    path = saved(air(), tmp_path / "air.nii")
    assert run(path, "--out", path) == 2
    assert "cannot be made" in capsys.readouterr().err


def test_the_api_refuses_with_an_input_error():
    with pytest.raises(ribvert.InputError, match="no task called 'lungs'"):
        ribvert.analyze(air(), tasks=["lungs"])
    with pytest.raises(ribvert.InputError, match="is MR"):
        ribvert.analyze(replace(air(), modality="MR"), tasks=["ribs", "vertebrae"])


def test_help_loads_no_heavy_library():
    code = "from ribvert.cli import main; main(['analyze', '--help'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True, check=True)
    assert "--out DIR" in done.stdout
    assert not {"numpy", "torch", "SimpleITK"} & set(done.stderr.split())
