"""Working through entries on a Dask cluster, whose workers see the scans and the output folder at the same paths."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

lazy from distributed import Client, KilledWorker, as_completed

from ribvert.cohort.entry import Entry, Outcome
from ribvert.cohort.ledger import FOLDER
from ribvert.cohort.work import Settings, Worker
from ribvert.errors import InputError, cause_of
from ribvert.learning.versions import shipped

_one_at_a_time = threading.Lock()  # one scan takes a worker's cores and memory, however many threads it has


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    try:
        client = Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install ribvert with its extra `dask`.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from error
    with client:
        yield client


def outcomes_on(client: Any, entries: Sequence[Entry], settings: Settings) -> Iterator[Outcome]:
    """In the order in which they end. Dask gives a lost worker's entries to the others."""
    yield from Worker(settings).outcomes(one for one in entries if one.excuse or one.fault)
    batches, last_try = [[one for one in entries if not (one.excuse or one.fault)]], False
    for batch in batches:
        futures = dict(zip(client.map(_work, batch, settings=settings, pure=False), batch, strict=True))
        for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
            entry = futures.pop(future)
            try:
                yield from future.result()
            except KilledWorker:
                if last_try:
                    yield _failed(entry, "Each worker that took this scan died, perhaps for want of memory.")
                else:  # it may only have queued behind the one that did it
                    batches.append([entry])
            except Exception as error:  # noqa: BLE001 (whatever one worker does, the others still run)
                yield _failed(entry, cause_of(error))
        last_try = True


def _failed(entry: Entry, cause: str) -> Outcome:
    return Outcome(entry=entry, name=entry.name, status="failed", cause=cause)


def _work(entry: Entry, settings: Settings) -> list[Outcome]:
    if not (settings.out / FOLDER).is_dir():
        raise InputError("A worker does not see the output folder, which must have one path on every machine.")
    weights = {task: one if one.version else shipped(task) for task, one in settings.weights.items()}
    with _one_at_a_time:
        return list(Worker(replace(settings, weights=weights)).outcomes([entry]))
