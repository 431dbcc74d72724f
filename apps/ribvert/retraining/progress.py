"""How far a round has come. It runs in a process of its own, so the server reads this from a file."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ribvert.atomic import load_json, store_json
from ribvert.learning import processes
from ribvert.studies.folder import Studies

PARTS = 100


class Progress:
    def __init__(self, studies: Studies, task: str, say: Callable[[str], None]) -> None:
        self._file, self._say, self._started = _file(studies, task), say, time.monotonic()

    def report(self, message: str, done: float = 0, **more: Any) -> None:
        if not processes.rank():
            store_json(self._file, {"epoch": round(PARTS * done), "total_epochs": PARTS, "message": message, **more})
            self._say(message)

    def finish(self, message: str) -> None:
        self.report(message, 1, total_time=round(time.monotonic() - self._started) or 1)


def training_stats(studies: Studies, task: str) -> dict[str, Any]:
    """With the keys that Slicer and OHIF read. `best_metric` is 1 less the serving weights' last validation error."""
    versions = studies.versions(task)
    stats, serving = {"weights": versions.serving().name}, versions.serving().version
    for entry in versions.rounds():
        if serving in (entry.number, entry.record["parent"]) and (figures := entry.record.get("figures")):
            stats["best_metric"] = round(1 - figures["after" if serving == entry.number else "before"], 4)
    return {**load_json(_file(studies, task), {}), **stats}


def _file(studies: Studies, task: str) -> Path:
    return studies.scratch / "training" / f"{task}.json"
