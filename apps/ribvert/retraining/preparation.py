"""From a round's training scans to its shelf of examples, a scan at a time."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.errors import InputError, SeriesError, cause_of
from ribvert.learning import processes
from ribvert.learning.store import save_tensors
from ribvert.retraining.course import Case, Course
from ribvert.retraining.progress import Progress
from ribvert.retraining.shelf import Shelf
from ribvert.retraining.split import Item
from ribvert.studies.scans import digest

SUFFIX = ".safetensors"
ENOUGH_TO_JUDGE, JUDGE_EVERY = 10, 50  # files, of the room that all will take


def shelve(
    course: Course[Any],
    items: Sequence[Item],
    read: Callable[[Item], Case[Any]],
    seed: int,
    folder: Path,
    progress: Progress,
) -> Shelf[Any]:
    """What a stopped round prepared is kept, even if other labels have changed since.

    Each process of several begins with its own share, and then finds the rest done.
    """
    weights = [course.serving[task].name for task in (course.task, "ribs")]
    files = [folder / (digest(f"{one.scan} {one.scan_id} {one.version} {seed} {weights}") + SUFFIX) for one in items]
    for stale in set(folder.glob(f"[!.]*{SUFFIX}")) - set(files):
        stale.unlink(missing_ok=True)
    ready, size = set(), 0
    turns = sorted(range(len(items)), key=lambda at: (at - processes.rank()) % processes.count())
    for count, at in enumerate(turns, start=1):
        if not files[at].exists():
            progress.report(f"Preparing scan {count} of {len(items)}", 0.2 * count / len(items))
            random = np.random.default_rng([seed, int(items[at].scan_id, 16)])
            try:
                if not (examples := course.examples(read(items[at]), random)):
                    raise InputError("It has nothing to learn from.")
                packed = course.pack(examples)
            except Exception as error:  # or one odd scan would stop every try at the round
                if isinstance(error, OSError | MemoryError) and not isinstance(error, SeriesError):  # no scan's fault
                    raise
                progress.report(f"Left out {items[at].scan}: {cause_of(error)}", 0.2 * count / len(items))
                continue
            try:
                save_tensors(files[at], packed)
            except OSError as error:
                raise InputError(f"The examples cannot be written in {folder}: {error.strerror}.") from error
            del examples, packed
        ready.add(at)
        size += files[at].stat().st_size
        if len(ready) % JUDGE_EVERY == ENOUGH_TO_JUDGE:
            _check_room(folder, size / len(ready) * sum(not one.exists() for one in files))
    return Shelf([files[at] for at in sorted(ready)], course.unpack)


def _check_room(folder: Path, wanted: float) -> None:
    if wanted > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The examples need about {wanted / 1e9:.0f} GB more in {folder}, which has {free / 1e9:.0f} GB: "
            "make room, or give fewer --scans."
        )
