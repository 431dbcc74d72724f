"""The wheel, installed outside the checkout. It borrows this environment's dependencies."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import requests

import phantoms
from live_server import live_server

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    """A new environment. A folder named in a .pth file has its own .pth files ignored, so the checkout is hidden."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel], check=True)
    packages, dependencies = next(folder.glob("lib/*/site-packages")), Path(sysconfig.get_path("purelib"))
    (packages / "dependencies.pth").write_text(str(dependencies))
    shutil.copy(dependencies / "distutils-precedence.pth", packages)  # how setuptools gives Python 3.12 distutils
    location = subprocess.check_output([python, "-c", "import ribvert; print(ribvert.__file__)"], cwd=folder, text=True)
    assert Path(location.strip()).is_relative_to(folder)
    return folder


@pytest.fixture(scope="module")
def chest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantom studies")
    phantoms.write_samples(folder)
    return next(folder.glob("*chest*.nii.gz"))


def test_wheel_holds_the_weights_and_none_of_the_servers_leavings(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    for task in ("ribs", "fractures", "vertebrae"):
        assert {f"ribvert/weights/{task}/{name}" for name in ("weights.safetensors", "plan.json", "README.md")} <= names
    assert not {
        name for name in names if name.startswith(("ribvert/bin/", "ribvert/lib/", "ribvert/logs/", "ribvert/model/"))
    }
    assert {"pydicom_seg.py", "ribvert/server/ohif/panel.css"} <= names


def test_analyze(home, chest, tmp_path):
    subprocess.run([home / "bin" / "ribvert", "analyze", chest, "--out", tmp_path], cwd=tmp_path, check=True)
    result = tmp_path / chest.name.removesuffix(".nii.gz")
    assert json.loads((result / "findings.json").read_text())["ribs"]
    assert (result / "ribs.nii.gz").is_file()
    assert "ribvert/raycast.js" in (result / "report.html").read_text(encoding="utf-8")


def test_serve_writes_nothing_into_the_package(home, chest, tmp_path):
    def files():
        return {path for path in home.rglob("*") if "__pycache__" not in path.parts}

    before = files()
    command = [home / "bin" / "ribvert", "serve", chest.parent]
    with live_server(command, tmp_path / "server.log", cwd=tmp_path) as server:
        query = {"image": chest.name.removesuffix(".nii.gz"), "output": "json"}
        assert requests.post(f"{server.url}/infer/ribs", params=query).json()["ribs"]
        assert [address for address, _ in server.listeners] == ["127.0.0.1"]
    assert server.process.returncode == 0
    assert files() == before
