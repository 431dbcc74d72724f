"""The simulated examples behind the shipped fracture model, made a shard at a time and kept on disk."""

import functools
import multiprocessing
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from phantoms import chest_phantom
from ribvert.atomic import replacing
from ribvert.fractures.examples import Example
from ribvert.fractures.plan import FracturePlan
from ribvert.fractures.simulation.lessons import coarse_lessons, lessons
from ribvert.fractures.simulation.subject import Subject
from ribvert.ribs.pipeline import find_ribs
from scans import read_ct

SHARD = 200
MOST_BOXES = 2
PHANTOM = "phantom"
WAYS = {"real": lessons, "regrown": functools.partial(lessons, regrow=True), "coarse": coarse_lessons}


@dataclass(frozen=True)
class Source:
    scan: str
    shards: int  # in one round
    way: Literal["real", "regrown", "coarse"] = "real"


THIN = ("R01-001", "LungFCP-01-0001")
MIDDLING = ("LIDC-IDRI-0001", "LIDC-IDRI-0006", "C3N-00247", "113_HM10395", "TCGA-DE-A4MA")
THICK = ("Lung_Dx-A0001", "TCGA-34-2605", "TCGA-BC-A3KF", "ACRIN-FLT-Breast_001")
SOURCES = (
    Source(THIN[0], 13),
    Source(THIN[1], 6),
    *(Source(name, 2, "regrown") for name in THIN + MIDDLING),
    *(Source(name, 2) for name in MIDDLING),
    *(Source(name, 1) for name in THICK),
    Source(PHANTOM, 1),
)


def examples(data: Path, folder: Path, plan: FracturePlan, sources: Sequence[Source], rounds: int) -> list[Example]:
    """Shards that `folder` already holds are not made again: empty it after a change to the simulator or the plan."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = {
        folder / f"{source.scan}-{source.way}-{number}.npy": source
        for source in sorted(sources, key=lambda source: source.scan)
        for number in range(rounds * source.shards)
    }
    if missing := [(data, path, plan, source) for path, source in shards.items() if not path.exists()]:
        with multiprocessing.get_context("spawn").Pool(initializer=torch.set_num_threads, initargs=(1,)) as pool:
            pool.starmap(_write_shard, missing, chunksize=2)
    rows = (row for path in shards for row in np.load(path, mmap_mode="r"))
    return [Example(row["hu"], row["boxes"][: row["count"]]) for row in rows]


@functools.lru_cache(1)
def _subject(data: Path, name: str) -> Subject:
    scan = read_ct(data, name)
    return Subject.of(scan, find_ribs(scan))


def _write_shard(data: Path, path: Path, plan: FracturePlan, source: Source) -> None:
    seed = zlib.crc32(path.name.encode())
    random = np.random.default_rng(seed)
    if source.scan == PHANTOM:
        scan = chest_phantom(100 + seed % 1000, spacing_mm=float(random.choice([1.0, 1.5, 2.0]))).scan
        subject = Subject.of(scan, find_ribs(scan))
    else:
        subject = _subject(data, source.scan)
    endless = (example for _ in iter(int, 1) for example in WAYS[source.way](subject, plan, random))
    made = list(islice(endless, SHARD))
    rows = np.zeros(SHARD, [("hu", np.int16, made[0].hu.shape), ("boxes", np.float32, (MOST_BOXES, 7)), ("count", int)])
    for row, example in zip(rows, made, strict=True):
        row["hu"], row["count"] = example.hu, len(example.boxes)
        row["boxes"][: len(example.boxes)] = example.boxes
    with replacing(path) as draft, draft.open("wb") as file:
        np.save(file, rows)
