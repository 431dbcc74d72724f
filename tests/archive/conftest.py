"""Debian's Orthanc, with a password, and the documented command in front of it."""

import os
import sys
from pathlib import Path

import pytest
import requests

import orthanc
from live_server import live_server
from phantoms import spine_phantom
from ribvert.archive.home import folder_of
from ribvert.studies.folder import Studies
from to_archive import axial, ct_series


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    if not orthanc.PROGRAM or not orthanc.PLUGIN.exists():
        pytest.skip("needs Debian's orthanc and orthanc-dicomweb")
    if not orthanc.is_isolated():
        pytest.skip("Orthanc runs only in a network with nothing but loopback, which `make test` makes")
    with orthanc.Orthanc(tmp_path_factory.mktemp("orthanc")) as running:
        yield running


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("MONAI_LABEL_DICOMWEB_USERNAME", orthanc.LOGIN[0])
        patch.setenv("MONAI_LABEL_DICOMWEB_PASSWORD", orthanc.LOGIN[1])
        yield


@pytest.fixture(scope="module")
def server(archive, environment, tmp_path_factory):
    script = Path(sys.executable).with_name("monailabel")
    command = [script, "start_server", "--app", "apps/ribvert", "--studies", archive.url, "--conf", "work_ahead", "off"]
    log = tmp_path_factory.mktemp("log") / "server.log"
    with live_server(command, log, cwd=Path(__file__).parents[2], env=os.environ) as running:
        yield running
    assert "Traceback" not in log.read_text()


@pytest.fixture
def studies(archive, server):
    """The folder in which the server keeps the archive's labels, as a command would open it."""
    return Studies(folder_of(archive.url))


@pytest.fixture(scope="module")
def ask(server):
    def send(method, path, status=200, **options):
        reply = requests.request(method, f"{server.url}/{path}", **options)
        assert reply.status_code == status, reply.text
        return reply

    return send


@pytest.fixture(scope="session")
def spine_series():
    """A function from a seed to a small phantom and its images, as a patient of its own."""

    def build(seed, modality="CT"):
        phantom = spine_phantom(seed, spacing_mm=(3, 1.5, 1.5), width_mm=36)
        return phantom, ct_series(axial(phantom.scan), f"spine{seed}", modality)

    return build
