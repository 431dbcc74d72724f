"""Fuzzes a parser of what users send, for a time: `python benchmarks/fuzz.py markups --seconds 600`.

Anything but a result or an `InputError` is a crash, and over five seconds is a hang. The tests run a few cases.
"""

import argparse
import copy
import itertools
import json
import random
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from phantoms import spine_phantom
from ribvert.cohort.gather import PATH_COLUMN
from ribvert.errors import InputError
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import Roi
from ribvert.formats.tables import read_table
from ribvert.review.corrections import with_labels
from ribvert.review.description import described
from ribvert.review.reading import Reading
from ribvert.studies.folder import Studies
from ribvert.studies.understanding import Submission, understand

HANG_S = 5
WORDS = [
    "L1",
    "S1",
    "body1",
    "body99",
    "landmark:",
    "task:vertebrae",
    "task:fractures",
    "fracture_1",
    "rib_left_1",
    "RAS",
]
WORDS += ["um", "ROI", "Fiducial", "L1 AS", "L1_anterior_superior", "background", "", " ", "\ud800", "\0", "²", "٣"]
ODD = [None, True, 0, -1, 1e-320, 999_999.0, 1e308, 10**400, float("nan"), float("inf"), [], {}, [0, 0, 0], "x" * 5000]
Case = Callable[[random.Random], Submission | Path]


class Target:
    """A small simulated spine, and a sound label of each kind to spoil."""

    def __init__(self, folder: Path) -> None:
        phantom, self.folder = spine_phantom(spacing_mm=8), folder
        (folder / "studies").mkdir()
        write_label_map(phantom.scan.voxels, phantom.scan.grid, folder / "studies" / "scan.nii")
        self.studies, self.scan = Studies(folder / "studies"), phantom.scan
        write_bodies({"L1": phantom.bodies[0], "L2": phantom.bodies[1]}, folder / "bodies.json")
        write_boxes([Roi(label="fracture", center=phantom.bodies[2, 0], size=np.full(3, 9.0))], folder / "boxes.json")
        self.bodies, self.boxes = (json.loads((folder / f"{one}.json").read_bytes()) for one in ("bodies", "boxes"))
        voxels = np.zeros(phantom.scan.grid.shape, np.uint8)
        voxels[5, 5:8, 5:12:6] = np.arange(1, 7).reshape(2, 3).T
        write_label_map(voxels, phantom.scan.grid, folder / "map.nrrd")
        self.header, _, self.voxels = (folder / "map.nrrd").read_bytes().partition(b"\n\n")

    def markups(self, draw: random.Random) -> Submission:
        parts = draw.choices([self.bodies, self.boxes], k=draw.randint(1, 3))
        content = spoilt({"markups": [one for part in parts for one in part["markups"]]}, draw)
        (file := self.folder / "sent.json").write_bytes(garbled(json.dumps(content).encode(), draw))
        return Submission(scan="scan", file=file, by="", tag=draw.choice(["", "fractures", "vertebrae"]))

    def tables(self, draw: random.Random) -> Submission:
        """A label map's table of segments, in `label_info` or in its own header."""
        dots = [
            f"L1_{place}_{plate}" for plate in ("superior", "inferior") for place in ("anterior", "middle", "posterior")
        ]
        names = draw.choice([dots, *([f"{kind}_{at}" for at in range(1, 7)] for kind in ("rib_left", "fracture"))])
        table, lines = spoilt([{"name": name, "idx": at} for at, name in enumerate(names, 1)], draw), []
        if draw.random() < 0.5:
            for at, row in enumerate(spoilt([[name, at, 0] for at, name in enumerate(names, 1)], draw)):
                cells = zip(("Name", "LabelValue", "Layer"), row if isinstance(row, list) else [row], strict=False)
                lines += [f"\nSegment{at}_{key}:={value}".encode(errors="replace") for key, value in cells]
        header = garbled(self.header + b"".join(lines), draw)
        (file := self.folder / "sent.nrrd").write_bytes(header + b"\n\n" + self.voxels)
        return Submission(scan="scan", file=file, by="", label_info=table)

    def sheets(self, draw: random.Random) -> Path:
        """A cohort's list, as CSV."""
        rows = spoilt([["Our cohort"], ["ID", "path", "note"], ["007", "é/a.nii", '"a, b"'], ["8", "b.nii", ""]], draw)
        separator, end = draw.choice(",;\t|"), draw.choice(["\n", "\r\n", "\r"])
        text = end.join(separator.join(map(str, row if isinstance(row, list) else [row])) for row in rows)
        for at in draw.choices(range(len(text) + 1), k=draw.randint(0, 2)):
            text = text[:at] + draw.choice(['"', "'", separator, end]) + text[at:]
        encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
        (file := self.folder / "list.csv").write_bytes(garbled(text.encode(encoding, "replace"), draw))
        return file

    def run(self, case: Case, seeds: Iterable[int]) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        for seed in seeds:
            start, sent = time.process_time(), case(random.Random(seed))
            try:
                with warnings.catch_warnings(action="ignore"):
                    read_table(sent, [PATH_COLUMN], ["id"]) if isinstance(sent, Path) else self._open(sent)
                outcomes["read"] += 1
            except InputError:
                outcomes["refused"] += 1
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
            outcomes["hung"] += time.process_time() - start > HANG_S
        return outcomes

    def _open(self, sent: Submission) -> None:
        """What is understood must also open on the reader's page."""
        files = {one.tag: one.file for one in understand(self.studies, sent, self.scan, self.folder)}
        reading = Reading(grid=self.scan.grid, tasks=tuple(files))
        json.dumps(described(with_labels(reading, files, self.scan.grid)[0]), allow_nan=False)


def spoilt(content: Any, draw: random.Random) -> Any:
    """A copy in which a few values are replaced, nudged, dropped or repeated."""
    content = copy.deepcopy(content)
    for _ in range(draw.randint(0, 4)):
        holders = [content]
        for one in holders:
            holders += [own for own in (one.values() if isinstance(one, dict) else one) if isinstance(own, dict | list)]
        if not (holder := draw.choice(holders)):
            continue
        key, other = (draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder))) for _ in range(2))
        value, way = holder[key], draw.random()
        if way < 0.15:
            del holder[key]
        elif way < 0.35:
            holder[key] = copy.deepcopy(holder[other])
        elif way < 0.7 and isinstance(value, float):
            holder[key] = value * draw.choice([-1, 0, 1.1, 50])
        elif way < 0.7 and isinstance(value, str):
            holder[key] = value[: draw.randint(0, len(value))] + draw.choice(WORDS)
        else:
            holder[key] = copy.deepcopy(draw.choice([*ODD, *WORDS]))
    return content


def garbled(text: bytes, draw: random.Random) -> bytes:
    """Now and then, with bytes changed."""
    for _ in range(draw.choice([0, 0, 0, 1, 3])):
        at = draw.randint(0, len(text))
        text = (
            text[:at]
            + draw.choice([b"", b"9", b"-", b"e9", b"\xff", b"\n", b"[" * 9, text[at // 2 : at]])
            + text[at + 1 :]
        )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=("markups", "tables", "sheets"))
    parser.add_argument("--seconds", type=float, default=600, help="of the processor's time")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        target, end = Target(Path(folder)), time.process_time() + args.seconds
        seeds = itertools.takewhile(lambda _: time.process_time() < end, itertools.count(args.seed))
        print(dict(target.run(getattr(target, args.parser), seeds)))


if __name__ == "__main__":
    main()
