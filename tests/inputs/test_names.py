"""Names that are not UTF-8, as old disks and unpacked archives have. ITK aborts the process on one."""

import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import ribvert
from input_files import compressed, dicom, zipped
from ribvert.cli import main
from ribvert.formats.label_map import WRITERS, write_label_map
from ribvert.imaging.reader import PICTURE_SUFFIXES, read_scan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such names")

LATIN = os.fsdecode(b"caf\xe9 $x") if sys.platform == "linux" else ""
PIXELS = np.random.default_rng(0).integers(0, 255, (40, 50), np.uint8)


@pytest.mark.parametrize("stem", [f"{LATIN}/scan", f"plain/{LATIN}", f"{LATIN}/{LATIN}"], ids=ascii)
def test_every_format_is_written_and_read(tmp_path, small_ct, stem):
    (folder := (tmp_path / stem).parent).mkdir()
    for suffix in WRITERS:
        write_label_map(small_ct.voxels, small_ct.grid, path := tmp_path / (stem + suffix))
        assert read_scan(path).fingerprint() == small_ct.fingerprint()
    for suffix in PICTURE_SUFFIXES:
        for path in (paths := [tmp_path / (stem + suffix), tmp_path / f"plain{suffix}"]):
            Image.fromarray(PIXELS).save(path, dpi=(300, 300))
        assert len({read_scan(path).fingerprint() for path in paths}) == 1
    assert len(list(folder.iterdir())) == len(WRITERS) + len(PICTURE_SUFFIXES)


def test_a_batch_gives_each_its_result_or_its_refusal(tmp_path, small_ct, arrivals, capsys):
    Image.fromarray(PIXELS).save(picture := tmp_path / f"{LATIN}.png")
    (empty := tmp_path / f"{LATIN}.nrrd").touch()
    series = zipped(dicom(compressed("JPEG"))(small_ct, tmp_path / LATIN))
    out = tmp_path / f"{LATIN} out"
    assert main(["analyze", *map(str, (picture, empty, series)), "--out", str(out), "--tasks", "vertebrae"]) == 1
    assert capsys.readouterr().err.endswith("$x.nrrd: The file is empty.\n")
    assert json.loads((out / LATIN / "findings.json").read_bytes())["units"] == "px"
    assert (out / LATIN / "report.html").exists()
    assert arrivals[-1].fingerprint() == small_ct.fingerprint()


def test_results_and_the_studies_folder_agree_on_the_id_of_a_ct_that_needs_converting(small_ct, arrivals):
    stored = replace(small_ct, voxels=(small_ct.voxels + 1024).astype(np.float32))
    assert ribvert.analyze(stored, ["ribs"]).scan_id == stored.fingerprint() != arrivals[-1].fingerprint()
