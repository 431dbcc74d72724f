"""The weights that a site has trained for one task, and which of them serve."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ribvert.errors import InputError
from ribvert.journal import Entry, Journal
from ribvert.learning.store import PLAN, SHIPPED, WEIGHTS

FOLDER = "weights"


@dataclass(frozen=True)
class Weights:
    folder: Path
    version: int = 0  # 0 for those that ship

    @property
    def name(self) -> str:
        """Such as `shipped-1c9e04b7` or `v3-5a0f77d2`. The digits begin the SHA-256 of the weights file."""
        return f"{f'v{self.version}' if self.version else 'shipped'}-{_digest(self.folder)}"


def shipped(task: str) -> Weights:
    return Weights(SHIPPED / task)


@functools.cache
def _digest(folder: Path) -> str:
    return hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()[:8]


class Versions:
    """One journal holds every round and every rollback, so that storing weights and serving them are one step."""

    def __init__(self, studies: Path, task: str) -> None:
        self.task, self._journal = task, Journal(studies / FOLDER / task)

    def rounds(self) -> list[Entry]:
        return [entry for entry in self._journal.entries() if "serve" not in entry.record]

    def serving(self) -> Weights:
        for entry in reversed(self._journal.entries()):
            if "serve" in entry.record or entry.record["promoted"]:
                return self.weights(entry.record.get("serve", entry.number))
        return shipped(self.task)

    def weights(self, version: int) -> Weights:
        return Weights(self._journal.folder / f"{version:04}", version) if version else shipped(self.task)

    def add(self, model: Path, *, parent: int, promoted: bool, details: Mapping[str, Any]) -> Weights:
        record = {"parent": parent, "promoted": promoted, **details}
        return self.weights(self._journal.append(record, {name: model / name for name in (WEIGHTS, PLAN)}).number)

    def roll_back(self, by: str, version: int | None = None) -> Weights:
        """Serve `version`, or else the weights that the serving ones were trained from."""
        parents, now = {entry.number: entry.record["parent"] for entry in self.rounds()}, self.serving().version
        if version is None and not now:
            raise InputError(f"The shipped {self.task} weights are serving, so there is nothing to roll back.")
        if version and version not in parents:
            raise InputError(f"The {self.task} weights have no version {version}.")
        self._journal.append({"serve": parents[now] if version is None else version, "by": by})
        return self.serving()

    def to_dict(self) -> dict[str, Any]:
        """What serves, and every round's and rollback's record, oldest first."""
        history = [
            entry.record
            if "serve" in entry.record
            else {"version": entry.number, "name": self.weights(entry.number).name, **entry.record}
            for entry in self._journal.entries()
        ]
        return {"serving": self.serving().name, "history": history}
