"""Times a round of fine-tuning on 20 scans through a real server, while a client goes on asking it for results.

With --wrong, the vertebra labels are spoilt in ways that no check of one label can see, and the verdicts are printed.
"""

import argparse
import itertools
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import requests

import spine_mr
from live_server import live_server
from ribvert.analysis import TASKS
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import Roi
from ribvert.retraining.rounds import train
from ribvert.ribs.names import LABELS, UNKNOWN
from ribvert.studies.folder import Studies
from ribvert.studies.submissions import submit
from ribvert.studies.understanding import Submission
from ribvert.vertebrae.levels import shifted_level
from scans import TEST, TRAINING, read_case

SCANS = 20
PAUSE_S = {"ribs": 30, "fractures": 30, "vertebrae": 3}  # between one reply and the next request
SPOILERS = {
    "Front and back swapped": lambda level, body: (level, body[[2, 1, 0, 5, 4, 3]]),
    "Every level one too high": lambda level, body: (shifted_level(level, -1), body),
}


def add_cts(data: Path, studies: Studies, sent: Path) -> None:
    """There are 14 labelled CTs, so six come twice, 1 HU apart. Each has its ribs, and a made-up box on one."""
    for count, name in enumerate(itertools.islice(itertools.cycle([*TRAINING, *TEST]), SCANS)):
        case, scan = read_case(data, name), f"ct{count}"
        write_label_map(case.scan.voxels + np.int16(count), case.scan.grid, studies.folder / f"{scan}.nii.gz")
        write_label_map(np.where(case.labels == UNKNOWN, 0, case.labels), case.scan.grid, sent / "ribs.nii.gz")
        place = case.scan.grid.to_mm(np.argwhere(case.labels == LABELS["rib_left_6"])[100])
        write_boxes([Roi(label="fracture", center=place, size=np.full(3, 15))], sent / "boxes.json")
        for file in ("ribs.nii.gz", "boxes.json"):
            submit(studies, Submission(scan=scan, file=sent / file, by="reference"))


def add_slices(data: Path, studies: Studies, sent: Path, spoil: Callable = lambda *pair: pair) -> None:
    """T1 and T2 in turn, of patients that the shipped weights have not trained on."""
    for count, patient in enumerate(spine_mr.patients(data)["development"][:SCANS]):
        path = Path(shutil.copy(spine_mr.slices(data, patient)[-(count % 2)], studies.folder))
        bodies = studies.scans.read(path.stem).grid.to_mm(
            np.pad(spine_mr.true_landmarks(data, patient), ((0, 0), (0, 0), (0, 1)))
        )
        write_bodies(dict(map(spoil, spine_mr.LEVELS, bodies, strict=True)), sent / "bodies.json")
        submit(studies, Submission(scan=path.stem, file=sent / "bodies.json", by="reference"))


def time_round(studies: Studies, task: str, log: Path) -> None:
    scan = next(iter(studies.scans.places().values())).path
    command = [Path(sys.executable).with_name("ribvert"), "serve", studies.folder, "--conf", "work_ahead", "off"]
    with live_server(command, log) as server:

        def infer() -> float:
            start, upload = time.perf_counter(), {"file": (scan.name, scan.read_bytes())}  # never a stored result
            requests.post(f"{server.url}/infer/{task}", files=upload, timeout=600).raise_for_status()
            return time.perf_counter() - start

        idle, busy, peak = min(infer(), infer()), [], 0
        start = due = time.perf_counter()
        requests.post(f"{server.url}/train/{task}", timeout=60).raise_for_status()
        while (status := requests.get(f"{server.url}/train/", timeout=60).json())["status"] == "RUNNING":
            if time.perf_counter() > due:
                busy.append(infer())
                due = time.perf_counter() + PAUSE_S[task]
            with suppress(psutil.NoSuchProcess):
                peak = max([peak, *(one.memory_info().rss for one in psutil.Process(server.process.pid).children())])
            time.sleep(0.5)
    print(f"{task}: {time.perf_counter() - start:.0f} s and {peak / 1e9:.1f} GB. {status['result']}")
    print(f"  {len(busy)} results meanwhile: median {median(busy):.1f} s, longest {max(busy):.1f} s, idle {idle:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds chest-ct/, dicom/ and spine-mr/")
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    parser.add_argument("--wrong", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:

        def site() -> Studies:
            return Studies(tempfile.mkdtemp(dir=scratch))

        for name, spoil in SPOILERS.items() if args.wrong else ():
            add_slices(args.data, studies := site(), Path(scratch), spoil)
            train(studies, "vertebrae", say=(lines := []).append)
            print(f"{name}: {lines[-1]}", flush=True)
        for task in () if args.wrong else args.tasks:
            (add_slices if task == "vertebrae" else add_cts)(args.data, studies := site(), Path(scratch))
            time_round(studies, task, Path(scratch, "server.log"))


if __name__ == "__main__":
    main()
