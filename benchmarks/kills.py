"""Kills a real server again and again while eight clients submit and a round trains, and checks what is on the disk.

The tests run it for a few kills.
"""

import argparse
import contextlib
import gzip
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import requests
from PIL import Image
from safetensors import safe_open

from live_server import live_server
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.phantoms.spine import LEVELS, spine_phantom
from ribvert.studies.folder import Studies
from ribvert.studies.submissions import submit
from ribvert.studies.understanding import Submission

CLIENTS, PATIENTS = 8, 5
STEPS = 20
Acknowledged = dict[tuple[str, int], bytes]  # what was sent, by tag and version


def make_site(folder: Path) -> None:
    """Five labelled pictures to train on, and one CT to which the clients submit."""
    studies, phantom = Studies(folder), spine_phantom(spacing_mm=(4, 1, 1), width_mm=12)
    voxels, grid = phantom.scan.voxels, phantom.scan.grid
    write_label_map(voxels, grid, folder / "busy.nii.gz")
    pixels = np.interp(voxels[len(voxels) // 2].T[::-1], (-250, 1000), (0, 255)).astype(np.uint8)
    bodies = grid.to_index(phantom.bodies)[..., [1, 2, 0]] * (1, -1, 0) + (0, len(pixels) - 1, 0)
    for number in range(PATIENTS):
        Image.fromarray(pixels[:, number:]).save(folder / f"patient{number}.png")
        write_bodies(dict(zip((*LEVELS, "S1"), bodies - (number, 0, 0), strict=True)), sent := folder / ".sent.json")
        submit(studies, Submission(scan=f"patient{number}", file=sent, by="simulated"))


def keep_submitting(url: str, folder: Path, number: int, acknowledged: Acknowledged) -> None:
    """Label maps and boxes in turn, each different, until the server is gone."""
    scan, draw = Studies(folder).scans.read("busy"), np.random.default_rng()
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(requests.RequestException):
        for count in itertools.count(number):
            if count % 2:
                box = {"center": scan.grid.to_mm(draw.uniform(0, 2, 3)).tolist(), "size": [9, 9, 9]}
                roi = {"type": "ROI", **box, "controlPoints": [{"label": "fracture"}]}
                (file := Path(scratch, "label.json")).write_text(json.dumps({"markups": [roi]}))
            else:
                labels = np.zeros(scan.grid.shape, np.uint8)
                labels[:, 50:60, 50:60] = draw.integers(2, size=(len(labels), 10, 10))
                write_label_map(labels, scan.grid, file := Path(scratch, "label.nii.gz"))
            sent = file.read_bytes()
            reply = requests.put(f"{url}/datastore/label?image=busy", files={"label": (file.name, sent)}, timeout=60)
            assert reply.ok, reply.text
            ((tag, stored),) = reply.json()["stored"].items()
            assert acknowledged.setdefault((tag, stored["version"]), sent) is sent, "one version was given twice"
            time.sleep(draw.uniform(0, 0.2))


def check(folder: Path, acknowledged: Acknowledged) -> int:
    """Every acknowledged label has its bytes, and every file opens. Returns the number of files."""
    labels = Studies(folder).labels("busy")
    stored = {(tag, one.version): one for tag in labels.tags() for one in labels.versions(tag)}
    assert all(
        stored[key].sent.read_bytes() == sent and stored[key].file.exists() for key, sent in acknowledged.items()
    )
    openers = {
        ".json": lambda file: json.loads(file.read_bytes()),
        ".gz": lambda file: gzip.decompress(file.read_bytes()),
        ".safetensors": lambda file: safe_open(file, "numpy"),
    }
    return len([openers[file.suffix](file) for file in folder.rglob("*") if file.suffix in openers])


def kill_repeatedly(folder: Path, kills: int, longest_wait_s: float) -> dict[str, object]:
    """One kill in three takes the server alone, and the rest its training process too, as a power cut would."""
    acknowledged: Acknowledged = {}
    draw, stages = random.Random(0), Counter()
    command = [Path(sys.executable).with_name("ribvert"), "serve", folder]
    for count in range(kills):
        with live_server(command, folder / ".server.log") as server, ThreadPoolExecutor(CLIENTS) as pool:
            requests.post(f"{server.url}/train/vertebrae", json={"steps": STEPS}, timeout=60).raise_for_status()
            time.sleep(draw.uniform(0, longest_wait_s))
            before = len(acknowledged)
            clients = [pool.submit(keep_submitting, server.url, folder, one, acknowledged) for one in range(CLIENTS)]
            while len(acknowledged) < before + CLIENTS and not any(one.done() for one in clients):
                time.sleep(0.01)
            stages[requests.get(f"{server.url}/train/", timeout=60).json()["details"][-1].split()[0]] += 1
            time.sleep(draw.uniform(0, 0.3))
            children = psutil.Process(server.process.pid).children()
            for process in [server.process, *(children if count % 3 else ())]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            for one in clients:
                one.result()
        files = check(folder, acknowledged)
    return {"kills": kills, "acknowledged": len(acknowledged), "files": files, "training was at": dict(stages)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--wait", type=float, default=30, help="the most seconds from pressing Train to a kill")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        make_site(Path(folder))
        print(kill_repeatedly(Path(folder), args.kills, args.wait))
        print("Rounds that were completed:", len(Studies(folder).versions("vertebrae").rounds()))


if __name__ == "__main__":
    main()
