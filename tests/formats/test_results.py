import json
from dataclasses import replace

import numpy as np
import pytest

from ribvert.findings import Findings
from ribvert.formats.results import ResultsFolder
from ribvert.fractures.finding import Fracture
from ribvert.imaging.reader import read_volume


@pytest.fixture
def findings(chest):
    return Findings(
        tasks=("ribs",), scan_id="first", grid=chest.cage.grid, cage=chest.cage, warnings=("Look at this.",)
    )


def stored(folder):
    return json.loads((folder / "findings.json").read_text())


def test_a_result_holds_the_findings_and_the_label_map(tmp_path, findings):
    folder = ResultsFolder(tmp_path / "new" / "out").add("scan", findings)
    written = stored(folder)
    ribs = written.pop("ribs")
    assert written == {
        "format": 1,
        "tasks": ["ribs"],
        "scan_id": "first",
        "weights": {},
        "units": "mm",
        "warnings": ["Look at this."],
        "spine_line": None,
        "rib_numbering": "both",
        "fractures": [],
        "fracture_search": None,
        "chest_wall": None,
        "vertebrae": [],
        "lordosis_degrees": {"L1_S1": None, "L1_L5": None},
        "vertebra_search": None,
    }
    np.testing.assert_allclose(ribs[16].pop("centerline"), findings.ribs[16].centerline, atol=0.006)
    assert ribs[16] == {"name": "rib_right_5", "side": "right", "number": 5}
    np.testing.assert_array_equal(read_volume(folder / "ribs.nii.gz")[0], findings.cage.label_map)


def test_fractures_are_written_as_findings_and_as_markups(tmp_path, findings):
    def at(x, kind):
        box = {"center": np.array([x, 20.004, -30]), "size": np.array([12.0, 20, 14]), "score": 0.91234}
        return Fracture(**box, type=kind, rib=findings.ribs[4], distance_mm=x + 0.04, sector="lateral")

    results = ResultsFolder(tmp_path)
    assert not (results.add("ribs", findings) / "fractures.mrk.json").exists()
    fractures = (at(100, "offset"), at(140, "healing"), at(180, "buckle"))
    folder = results.add(
        "all", replace(findings, tasks=("ribs", "fractures"), fractures=fractures, fracture_threshold=0.6)
    )
    written = stored(folder)
    assert written["fractures"][0] == {
        "rib": "rib_left_5",
        "side": "left",
        "number": 5,
        "score": 0.912,
        "center": [100, 20, -30],
        "size": [12, 20, 14],
        "distance_mm": 100,
        "sector": "lateral",
        "type": "offset",
        "segmental": True,
    }
    assert [one["segmental"] for one in written["fractures"]] == [True, False, True]
    assert written["chest_wall"]["fractures_per_rib"] == [{"rib": "rib_left_5", "count": 3}]
    assert written["fracture_search"]["threshold"] == 0.6
    assert "only simulated" in written["fracture_search"]["caveat"]
    *boxes, marker = json.loads((folder / "fractures.mrk.json").read_text())["markups"]
    assert [box["center"] for box in boxes] == [one["center"] for one in written["fractures"]]
    assert [box["controlPoints"][0]["label"] for box in [*boxes, marker]] == ["fracture:rib_left_5"] * 3 + [
        "task:fractures"
    ]


def test_one_run_never_uses_a_folder_twice(tmp_path, findings):
    results = ResultsFolder(tmp_path)
    assert [results.add("scan", findings).name for _ in range(3)] == ["scan", "scan_2", "scan_3"]


def test_a_later_run_replaces_only_the_same_scan(tmp_path, findings):
    ResultsFolder(tmp_path).add("scan", findings)
    other = replace(findings, scan_id="second")
    assert ResultsFolder(tmp_path).add("scan", other).name == "scan_2"
    assert ResultsFolder(tmp_path).add("scan", replace(other, warnings=())).name == "scan_2"
    assert {folder.name: stored(folder)["warnings"] for folder in tmp_path.iterdir()} == {
        "scan": ["Look at this."],
        "scan_2": [],
    }


def test_a_folder_of_other_files_is_left_alone(tmp_path, findings):
    (tmp_path / "scan").mkdir()
    (tmp_path / "scan" / "ribs.nii.gz").write_text("mine")
    assert ResultsFolder(tmp_path).add("scan", findings).name == "scan_2"
    assert (tmp_path / "scan" / "ribs.nii.gz").read_text() == "mine"


def test_a_failure_half_way_leaves_nothing(tmp_path, findings):
    broken = replace(findings.ribs[0], centerline=np.full((2, 3), np.nan))
    with pytest.raises(ValueError, match="JSON"):
        ResultsFolder(tmp_path).add("scan", replace(findings, cage=replace(findings.cage, ribs=(broken,))))
    assert not list(tmp_path.iterdir())
