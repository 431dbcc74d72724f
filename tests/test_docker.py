"""What can be known about docker/ without a Docker engine, and the DICOM that it loads into the archive."""

import json
import re
import shlex
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_scan
from ribvert.imaging.scan import Scan
from to_archive import axial, ct_series

ROOT = Path(__file__).parents[1]
COMPOSE = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
STAGES = {name: (base, body) for base, name, body in re.findall(r"FROM (\S+) AS (\S+)((?:\n(?!FROM).*)*)", DOCKERFILE)}


def user_of(stage):
    if stage not in STAGES:
        return "0"
    base, body = STAGES[stage]
    return [user_of(base), *re.findall(r"^USER ([^:\s]+)", body, re.MULTILINE)][-1]


def in_context(path):
    """Docker's rule: the last line that matches a path or one of its folders decides."""
    included = True
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line and not line.startswith("#"):
            pattern = re.escape(line.removeprefix("!")).replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
            if re.fullmatch(f"{pattern}(/.*)?", path):
                included = line.startswith("!")
    return included


def test_only_ribvert_is_published_and_only_on_loopback():
    published = [
        (name, port, service.get("network_mode"))
        for file in ROOT.glob("docker/compose*.yaml")
        for name, service in yaml.safe_load(file.read_text())["services"].items()
        for port in service.get("ports", [None] if "network_mode" in service else [])
    ]
    assert published == [("ribvert", "127.0.0.1:${RIBVERT_PORT:-8000}:8000", None)]


def test_orthanc_needs_a_password_that_has_no_default():
    settings = json.loads((ROOT / "docker/orthanc.json").read_text())
    assert settings["AuthenticationEnabled"]
    assert not settings["DicomServerEnabled"]
    assert list(settings["RegisteredUsers"].values()) == ["${ORTHANC_PASSWORD}"]
    assert COMPOSE["services"]["orthanc"]["environment"]["ORTHANC_PASSWORD"].startswith("${ORTHANC_PASSWORD:?")


def test_nothing_runs_as_root():
    for stage in (list(STAGES)[-1], *(service["build"]["target"] for service in COMPOSE["services"].values())):
        assert int(user_of(stage)) > 0
    assert not any("user" in service for service in COMPOSE["services"].values())


def test_labels_and_the_archive_are_in_named_volumes():
    folders = {
        "ribvert": COMPOSE["services"]["ribvert"]["command"][-1],
        "orthanc": json.loads((ROOT / "docker/orthanc.json").read_text())["StorageDirectory"],
    }
    for name, folder in folders.items():
        mounts = dict(reversed(mount.split(":")) for mount in COMPOSE["services"][name]["volumes"])
        assert mounts[folder] in COMPOSE["volumes"]


@pytest.mark.parametrize(
    "path",
    [
        ".git/config",
        ".venv/bin/python",
        "apps/ribvert/logs/app.log",
        "apps/ribvert/__pycache__/main.cpython-315.pyc",
        "docker/.env",
        "my_studies/IM0001",
        "recipes/ribs/labels/R01-001.nii.gz",
        "sample_data/studies/labels/final/chest.nii.gz",
    ],
)
def test_private_files_stay_out_of_the_build_context(path):
    assert not in_context(path)


def test_the_build_context_has_what_the_image_copies():
    copies = [shlex.split(line)[1:-1] for line in DOCKERFILE.splitlines() if re.match("COPY (?!--from)", line)]
    sources = {word for words in copies for word in words if not word.startswith("--")}
    for source in sources | {"apps/ribvert/weights", "sample_data/to_archive.py"}:
        files = [path.relative_to(ROOT) for path in (ROOT / source, *(ROOT / source).rglob("*")) if path.is_file()]
        assert any(in_context(str(PurePosixPath(file))) for file in files), source


def noise(axes):
    voxels = np.random.default_rng(0).integers(-1024, 3000, (7, 6, 5), dtype=np.int16)
    return Scan(voxels=voxels, grid=Grid.from_axes(voxels.shape, axes, (-123.456789, 20, 1e-7)))


def read_back(series, folder):
    for image in series:
        image.save_as(folder / f"{image.SOPInstanceUID}.dcm")
    return read_scan(folder)


@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_a_series_reads_back_as_the_same_scan(modality, tmp_path):
    scan = noise(Rotation.from_euler("xz", (20, 70), degrees=True).as_matrix() * (0.7, 0.9, 2.5))
    read = read_back(ct_series(scan, "phantom", modality), tmp_path)
    np.testing.assert_array_equal(read.voxels, scan.voxels)
    np.testing.assert_allclose(read.grid.index_to_lps, scan.grid.index_to_lps, atol=1e-5)
    assert (read.modality, read.warnings) == (modality, ())


def test_samples_are_stored_in_a_scanners_order_with_every_voxel_in_its_place(tmp_path):
    scan = noise([[0, 0, -2], [0.7, 0, 0], [0, -0.9, 0]])
    read = read_back(ct_series(axial(scan), "phantom"), tmp_path)
    np.testing.assert_allclose(read.grid.directions, np.eye(3), atol=1e-6)
    indices = np.argwhere(np.ones(scan.grid.shape))
    same = np.rint(read.grid.to_index(scan.grid.to_mm(indices))).astype(int)
    np.testing.assert_array_equal(read.voxels[*same.T], scan.voxels[*indices.T])


def test_uids_repeat_for_the_same_sample_alone():
    def uids(scan, name):
        keywords = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID")
        return {image.get(keyword) for image in ct_series(scan, name) for keyword in keywords}

    first = uids(noise(np.eye(3)), "phantom")
    assert len(first) == 3 + 5
    assert first == uids(noise(np.eye(3)), "phantom")
    assert not first & (uids(noise(np.eye(3)), "other") | uids(noise(2 * np.eye(3)), "phantom"))


def test_values_that_would_wrap_are_refused():
    scan = noise(np.eye(3))
    with pytest.raises(InputError, match="16 bits"):
        ct_series(Scan(voxels=scan.voxels + 40_000.0, grid=scan.grid), "phantom")
