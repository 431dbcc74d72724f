"""The command, the server and the Python API, each with models that only note the scan that they are given."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import ribvert
from input_files import zipped
from ribvert.cli import main
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_volume
from ribvert.imaging.scan import Scan
from ribvert.main import RibvertApp
from ribvert.ribs.cage import Rib, RibCage
from ribvert.server.routes import ROUTES
from ribvert.vertebrae.finding import SpineFindings

BONE_HU = 200
RIB = Rib(side="left", number=1, centerline=np.array([[0.0, 0, 0], [9, 0, 0]]))


@dataclass
class Result:
    findings: dict
    label_map: tuple | None  # its voxels and its grid


@pytest.fixture(scope="session")
def small_ct():
    """A block of soft tissue in air."""
    voxels = np.random.default_rng(0).integers(-1010, -990, (20, 24, 30), np.int16)
    voxels[4:16, 5:20] += 1040
    voxels[9:11, 15:17] += 700
    return Scan(voxels=np.asfortranarray(voxels), grid=Grid.upright(voxels.shape, 2))


@pytest.fixture
def arrivals(monkeypatch):
    """The scans that reach the models, whose label map is all that is as dense as bone."""
    scans = []

    def find_ribs(scan, *_):
        scans.append(scan)
        return RibCage(ribs=(RIB,), numbering="both", label_map=(scan.voxels > BONE_HU).view(np.uint8), grid=scan.grid)

    def find_vertebrae(scan, **_):
        scans.append(scan)
        return SpineFindings()

    for task in ("ribs", "vertebrae"):
        monkeypatch.setattr(f"ribvert.{task}.pipeline.stored_model", lambda _: None)
    monkeypatch.setattr("ribvert.ribs.pipeline.find_ribs", find_ribs)
    monkeypatch.setattr("ribvert.fractures.pipeline.with_near_misses", lambda *_: ())
    monkeypatch.setattr("ribvert.vertebrae.pipeline.find_vertebrae", find_vertebrae)
    return scans


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The app and a client of its routes, in this process."""
    app = RibvertApp(
        str(tmp_path_factory.mktemp("app")), str(tmp_path_factory.mktemp("studies")), {"work_ahead": "off"}
    )
    app.worker.start(lambda: None)
    with TestClient(FastAPI(routes=ROUTES)) as client:
        yield app, client
    app.worker.stop()


@pytest.fixture
def doors(served, tmp_path, capsys, monkeypatch):
    """By name, functions from a path and a task to the results by name. Each raises `InputError` for a refusal."""
    app, client = served
    monkeypatch.setattr("ribvert.server.routes.common.app_instance", lambda: app)

    def python(path, task):
        found = {name: ribvert.analyze(source, [task]) for name, source in ribvert.list_scans(path)}
        return {name: Result(one.to_dict(), one.cage and (one.cage.label_map, one.grid)) for name, one in found.items()}

    def command(path, task):
        code = main(["analyze", str(path), "--out", str(out := tmp_path / "out"), "--tasks", task, "--no-report"])
        if code:
            assert not list(out.iterdir())
            raise ribvert.InputError(capsys.readouterr().err.removeprefix(f"{path}: ").removesuffix("\n"))
        return {
            folder.name: Result(json.loads((folder / "findings.json").read_bytes()), volume(folder / "ribs.nii.gz"))
            for folder in sorted(out.iterdir())
        }

    def volume(path):
        return read_volume(path) if path.exists() else None

    def infer(task, **request):
        reply = client.post(f"/infer/{task}", **request)
        if reply.status_code != 200:
            assert reply.status_code == 422, reply.text
            raise ribvert.InputError(reply.json()["detail"])
        boundary = reply.content.split(b"\r\n", 1)[0]
        findings, file = (part.split(b"\r\n\r\n", 1)[1][:-2] for part in reply.content.split(boundary)[1:3])
        (path := tmp_path / "reply.nii.gz").write_bytes(file)
        return Result(json.loads(findings), volume(path) if task == "ribs" else None)

    def stored(path, task):
        own = Path(app.studies, path.name)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, own)
        try:
            return {name: infer(task, params={"image": name}) for name in app.folder.scans.places(thorough=True)}
        finally:
            shutil.rmtree(own) if own.is_dir() else own.unlink()

    def upload(path, task):
        file = zipped(path) if path.is_dir() else path
        return {"upload": infer(task, files={"file": (file.name, file.read_bytes())})}

    return {door.__name__: door for door in (python, command, stored, upload)}
