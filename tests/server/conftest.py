"""One real server for all of these tests, started by the documented command."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

import fetch
from live_server import live_server
from ribvert.formats.label_map import write_label_map

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_data" / "studies"
SLICER_PYTHON = ROOT / ".venv" / "slicer" / "bin" / "python"
PLUGIN_CLIENT = Path(sys.prefix, "monailabel/plugins/slicer/MONAILabel/MONAILabelLib/client.py")


@pytest.fixture(scope="session")
def small_ct():
    """A block of tissue and bone in air, on an oblique, anisotropic and left-handed grid."""
    voxels = np.full((20, 36, 44), -1000, dtype=np.int16)
    voxels[2:, 5:30, 4:38] = 40
    voxels[2:, 20:26, 10:16] = 700
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((2.0, 2.5, 4.0))
    image.SetOrigin((-31.0, 12.0, 150.0))
    image.SetDirection((Rotation.from_euler("xz", (10, 25), degrees=True).as_matrix() * (1, -1, 1)).ravel().tolist())
    return image


@pytest.fixture(scope="session")
def studies(tmp_path_factory, small_ct):
    folder = tmp_path_factory.mktemp("server") / "my studies"
    folder.mkdir()
    for name in ["a.nii.gz", "b.nii", "c.nrrd", "d.mha"]:
        sitk.WriteImage(small_ct, folder / name)
    Image.new("L", (64, 64)).save(folder / "a.jpg")  # a preview, which must not stand in for its scan
    (folder / "broken.nii.gz").write_bytes((folder / "a.nii.gz").read_bytes()[:300])
    (folder / "._a.nii.gz").write_bytes(b"what macOS leaves on a shared disk")
    (folder / ".ribvert" / "sessions" / "interrupted-upload").mkdir(parents=True)
    if fetch.CT.is_in(SAMPLES):
        shutil.copy(SAMPLES / fetch.CT.path, folder)
    return folder


@pytest.fixture(scope="session")
def server_tmp(studies):
    return studies / ".ribvert" / "temporary"


@pytest.fixture(scope="session")
def server(studies):
    script = Path(sys.executable).with_name("monailabel")
    command = [script, "start_server", "--app", "apps/ribvert", "--studies", studies, "--conf", "work_ahead", "off"]
    with live_server(command, studies.with_name("server.log"), cwd=ROOT) as running:
        yield running


@pytest.fixture(scope="session")
def plugin():
    """The names in the Slicer plugin's own HTTP client, which MONAI Label installs."""
    return runpy.run_path(str(PLUGIN_CLIENT))


@pytest.fixture(scope="session")
def client(server, plugin, tmp_path_factory):
    return plugin["MONAILabelClient"](server.url, str(tmp_path_factory.mktemp("slicer")), "tester")


@pytest.fixture(scope="session")
def in_slicer(tmp_path_factory):
    """A function that does the jobs of `slicer_annotator.py` with Slicer's own readers and writers."""
    if not SLICER_PYTHON.exists():
        pytest.skip("slicer-core is missing: `make slicer` installs it")

    def run(*jobs):
        (file := tmp_path_factory.mktemp("jobs") / "jobs.json").write_text(json.dumps(jobs, default=str))
        output = subprocess.check_output([SLICER_PYTHON, Path(__file__).with_name("slicer_annotator.py"), file])
        return json.loads(output.splitlines()[-1])

    return run


@pytest.fixture(scope="session")
def refusal(plugin):
    """A function that gives the message with which the plugin's client fails."""

    def message(action, *args, status=422, **more):
        with pytest.raises(plugin["MONAILabelClientException"]) as caught:
            action(*args, **more)
        assert f"Status: {status}" in caught.value.msg
        return caught.value.msg

    return message


@pytest.fixture(scope="session")
def segment(client):
    """What the plugin's Run button sends."""
    return lambda image, **where: client.infer(
        "ribs", image, {"result_extension": ".nrrd", "result_dtype": "uint8"}, **where
    )


@pytest.fixture(scope="session")
def boxes_reply(client, broken_chest, tmp_path_factory):
    """The `fractures` model's reply to the plugin's Run button, with the options that the server offers."""
    (scan, _), folder = broken_chest, tmp_path_factory.mktemp("boxes")
    write_label_map(scan.voxels, scan.grid, folder / "broken.nrrd")
    params = {"result_extension": ".nrrd", "result_dtype": "uint8", **client.info()["models"]["fractures"]["config"]}
    markups, findings = client.infer("fractures", "broken chest", params, file=str(folder / "broken.nrrd"))
    return Path(shutil.move(markups, folder)), findings


@pytest.fixture(scope="session")
def landmarks_reply(client, spine, tmp_path_factory):
    """The `vertebrae` model's reply to the plugin's Run button, for the phantom spine."""
    folder = tmp_path_factory.mktemp("landmarks")
    write_label_map(spine.scan.voxels, spine.scan.grid, folder / "spine.nii.gz")
    params = {"result_extension": ".nrrd", "result_dtype": "uint8"}
    markups, findings = client.infer("vertebrae", "spine", params, file=str(folder / "spine.nii.gz"))
    return Path(shutil.move(markups, folder)), findings


@pytest.fixture(scope="session")
def real_ct():
    if not fetch.CT.is_in(SAMPLES):
        pytest.skip("the real CT is missing: `make samples` downloads it")
    return SAMPLES / fetch.CT.path


@pytest.fixture(scope="session")
def real_reply(real_ct, segment, tmp_path_factory):
    label_map, params = segment("LIDC-IDRI-0001")
    return Path(shutil.move(label_map, tmp_path_factory.mktemp("real"))), params
