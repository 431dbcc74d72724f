"""The whole loop for each task, as the plugin drives it: next sample, infer, edit in Slicer, submit, train, infer."""

import sys
import time
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image

from live_server import live_server
from ribvert.cli import main
from ribvert.formats.label_map import write_label_map
from ribvert.formats.rois import read_rois
from ribvert.imaging.reader import read_volume
from ribvert.learning.versions import Versions, shipped
from ribvert.ribs.names import LABELS

PATIENTS = 5  # the fewest that a round takes
LIMIT_S = 600


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def own_server(site, tmp_path_factory):
    command = [Path(sys.executable).with_name("ribvert"), "serve", site]
    with live_server(command, tmp_path_factory.mktemp("log") / "server.log") as running:
        yield running


@pytest.fixture
def slicer(own_server, plugin, site, tmp_path):
    """The plugin's client. Each test brings its own scans."""
    yield plugin["MONAILabelClient"](own_server.url, str(tmp_path), "annotator")
    for scan in site.glob("patient*"):
        scan.unlink()


def add_cts(site, scan, rows):
    """Simulated patients that are quick to analyse: the back of a few ribs of one phantom, each with its own offset."""
    box = slice(60, scan.grid.shape[0] - 60), slice(scan.grid.shape[1] // 2, scan.grid.shape[1]), rows
    for number in range(PATIENTS):
        part = replace(scan, voxels=scan.voxels[box] + np.int16(number), grid=scan.grid.cropped(box))
        write_label_map(part.voxels, part.grid, site / f"patient{number}.nrrd")


def options(slicer, section, name):
    """As the plugin sends them: the first entry of each drop-down."""
    config = slicer.info()[section][name]["config"]
    return {key: value[0] if isinstance(value, list) else value for key, value in config.items()}


def run(slicer, task, scan, **changed):
    params = {**options(slicer, "models", task), "result_extension": ".nrrd", "result_dtype": "uint8", **changed}
    file, findings = slicer.infer(task, scan, params)
    return Path(file).rename(Path(file).with_name(f"{uuid.uuid4()}{Path(file).suffix}")), findings


def open_all(slicer, task):
    samples = [slicer.next_sample(f"doubt_{task}", {}) for _ in range(PATIENTS)]
    assert len({one["id"] for one in samples}) == PATIENTS
    return [(one, *run(slicer, task, one["id"])) for one in samples]


def wait_for(condition):
    deadline = time.monotonic() + LIMIT_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


def train(slicer, task, steps):
    """Press Train, and watch as the progress bar does."""
    assert slicer.info()["datastore"]["completed"]
    assert slicer.train_start(task, {**options(slicer, "trainers", task), "steps": str(steps)})["status"] == "RUNNING"
    seen = set()

    def ended():
        name, stats = next(iter(slicer.info()["train_stats"].items()))
        seen.add((name, 0 if stats.get("total_time") else stats.get("epoch", 0) / stats.get("total_epochs", 1)))
        return not slicer.train_status(check_if_running=True) and slicer.train_status()

    status = wait_for(ended)
    assert status["status"] == "DONE", status["details"]
    assert {name for name, _ in seen} == {task}
    return status, {share for _, share in seen}


def check_round(slicer, own_server, site, task, scan):
    """A few steps may go either way. The verdict must follow the figures, and results must follow what serves."""
    before = run(slicer, task, scan)[1]["weights"][task]
    status, shares = train(slicer, task, steps=2)
    assert any(0 < share < 1 for share in shares)
    (new,) = requests.get(f"{own_server.url}/weights/").json()[task]["history"]
    assert new["name"].partition("-")[2] != before.partition("-")[2]
    assert (
        new["promoted"] == (new["figures"]["after"] <= new["figures"]["before"]) == ("is promoted" in status["result"])
    )
    assert (len(new["training"]), len(new["validation"])) == (2, 3)
    assert run(slicer, task, scan)[1]["weights"][task] == (new["name"] if new["promoted"] else before)
    assert main(["rollback", task, "--studies", str(site), "--to", "0" if new["promoted"] else "1"]) == 0
    assert run(slicer, task, scan)[1]["weights"][task] == (before if new["promoted"] else new["name"])


def test_ribs(slicer, own_server, site, in_slicer, chest, tmp_path):
    add_cts(site, chest.scan, slice(15, 85))
    opened = open_all(slicer, "ribs")
    jobs = [
        {"scan": sample["path"], "names": list(LABELS), "replies": [reply], "out": tmp_path / f"{sample['id']}.nii.gz"}
        for sample, reply, _ in opened
    ]
    wanted = [read_volume(reply)[0] for _, reply, _ in opened]
    assert {11, 12, 23, 24} <= set(np.unique(wanted[0]))
    jobs[1] |= {"delete": ["rib_left_1", "rib_right_11"], "reverse": True}
    wanted[1][wanted[1] == LABELS["rib_right_11"]] = 0
    jobs[2]["replies"].append(run(slicer, "ribs", opened[2][0]["id"], shift_left="-1")[0])
    wanted[2][(wanted[2] > 0) & (wanted[2] <= 12)] -= 1

    for (sample, _, _), job, segments, ribs in zip(opened, jobs, in_slicer(*jobs), wanted, strict=True):
        label_info = [{"name": one["name"], "idx": at} for at, one in enumerate(segments, start=1)]
        slicer.save_label(sample["id"], str(job["out"]), params={"label_info": label_info})
        assert np.array_equal(read_volume(slicer.download_label(sample["id"], "ribs"))[0], ribs)
    assert slicer.next_sample("doubt_ribs", {}) == {}
    check_round(slicer, own_server, site, "ribs", opened[0][0]["id"])


def round_trip_rois(slicer, in_slicer, task, tmp_path, label):
    """The second scan's ROI with that label is moved, and all else is submitted as it came."""
    opened = open_all(slicer, task)
    jobs = [{"replies": [reply], "out": tmp_path / f"{sample['id']}.json"} for sample, reply, _ in opened]
    jobs[1]["edits"] = [{"label": label, "move": [1, 1, 0]}]
    in_slicer(*jobs)
    for (sample, reply, _), job in zip(opened, jobs, strict=True):
        assert list(slicer.save_label(sample["id"], str(job["out"]), params={"label_info": []})["stored"]) == [task]
        served, stored = read_rois(reply), read_rois(Path(slicer.download_label(sample["id"], task)))
        assert [one.label for one in stored] == [one.label for one in served]
        moves = [(-1, -1, 0) if "edits" in job and one.label == label else (0, 0, 0) for one in served]
        gaps = [new.center - old.center - move for old, new, move in zip(served, stored, moves, strict=True)]
        assert np.linalg.norm(gaps, axis=1).max() < 0.01
        assert label in [one.label for one in stored]
    return opened[0][0]["id"]


def test_fractures(slicer, own_server, site, in_slicer, broken_chest, tmp_path):
    scan, truth = broken_chest
    row = round(scan.grid.to_index(truth["rib_right_8"])[2])
    add_cts(site, scan, slice(row - 30, row + 45))
    label = read_rois(run(slicer, "fractures", "patient0")[0])[0].label
    assert label.startswith("fracture:")
    check_round(slicer, own_server, site, "fractures", round_trip_rois(slicer, in_slicer, "fractures", tmp_path, label))


def test_vertebrae(slicer, own_server, site, in_slicer, spine_picture, tmp_path):
    for number in range(PATIENTS):
        Image.fromarray(spine_picture[0][:, number:]).save(site / f"patient{number}.png")
    scan = round_trip_rois(slicer, in_slicer, "vertebrae", tmp_path, "landmark:L3:middle_inferior")
    check_round(slicer, own_server, site, "vertebrae", scan)

    reopened = slicer.next_sample("labelled", {"task": "vertebrae"})["id"]
    assert run(slicer, "vertebrae", reopened)[1]["source"] == "correction"


def test_scans_are_scored_in_the_background_and_again_after_a_promotion(slicer, site, spine_picture):
    Image.fromarray(spine_picture[0]).save(site / "patient_clear.png")
    Image.fromarray(spine_picture[0][:230]).save(site / "patient_no_sacrum.png")

    def scored():
        samples = [slicer.next_sample("random", {}) for _ in range(2)]
        return all(one["doubt"] is not None for one in samples) and {one["id"]: one for one in samples}

    samples = wait_for(scored)
    assert samples["patient_no_sacrum"]["doubt"] > samples["patient_clear"]["doubt"]
    assert "have no level" in samples["patient_no_sacrum"]["reason"]
    Versions(site, "vertebrae").add(
        shipped("vertebrae").folder, parent=0, promoted=True, details={"training": [], "validation": []}
    )
    wait_for(scored)  # the scores of the weights before count no more
    wait_for(lambda: slicer.next_sample("doubt_ribs", {}) == {})  # a picture has no ribs to label


def test_with_no_labels_a_trainer_says_so_and_ends_cleanly(slicer, own_server):
    assert requests.post(f"{own_server.url}/train/ribs", json={"steps": "many"}).status_code == 422
    assert requests.post(f"{own_server.url}/train/ribs").ok
    assert requests.post(f"{own_server.url}/train/fractures").status_code == 429
    assert slicer.train_stop()["status"] == "STOPPED"
    status = requests.post(f"{own_server.url}/train/vertebrae?run_sync=true").json()
    assert status["status"] == "DONE"
    assert "Too few labelled scans" in status["result"]
    assert "Too few labelled scans" in slicer.info()["trainers"]["vertebrae"]["config"]["last round"]
