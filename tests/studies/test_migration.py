"""`format_1/` is a studies folder as the server wrote it before labels had versions."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ribvert.imaging.reader import read_volume
from ribvert.server.datastore import Datastore
from ribvert.studies.migration import open_studies

OLD = Path(__file__).with_name("format_1")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(OLD, tmp_path / "old"))


def test_every_label_opens_whole_and_the_old_files_stay(folder):
    open_studies(folder)
    studies = open_studies(folder)  # and nothing is taken in twice
    first, second = studies.labels("CT").versions("ribs")
    assert [one.entry.record["by"] for one in (first, second)] == ["first", "second"]
    assert first.entry.record["at"] < second.entry.record["at"]
    assert np.array_equal(read_volume(first.file)[0], np.choose(read_volume(first.sent)[0], (0, 3, 15)))
    assert np.array_equal(read_volume(second.file)[0], np.choose(read_volume(second.sent)[0], (0, 4, 16, 5)))
    assert studies.labels("CT").for_training("ribs", approved_only=False) == second

    for name, tag, old, segment in [
        ("CT", "final", "final/CT.nrrd", "rib_left_4"),
        ("CT", "original", "original/CT.nii.gz", "rib_left_3"),
        ("liver", "final", "final/liver.nii.gz", "liver"),
    ]:
        file, info = Datastore(studies).label(name, tag, None)
        assert file.read_bytes() == (OLD / "labels" / old).read_bytes()
        assert info["label_info"][0]["name"] == segment
    assert Datastore(studies).status()["completed"] == 2
    assert all(
        (folder / one.relative_to(OLD)).read_bytes() == one.read_bytes() for one in OLD.rglob("*.*") if one.is_file()
    )


def test_a_label_waits_for_its_own_scan(folder):
    shutil.copy(OLD / "liver.nii.gz", folder / "CT.nii.gz")
    assert open_studies(folder).labels("CT").tags() == []
    shutil.copy(OLD / "CT.nii.gz", folder)
    assert open_studies(folder).labels("CT").tags() == ["original", "ribs"]


def test_a_map_whose_segments_are_unknown_does_not_train(folder):
    (folder / "labels" / "final" / "liver.json").unlink()
    (folder / "datastore_v2.json").unlink()
    assert open_studies(folder).labels("liver").get("ribs").state == "held"
