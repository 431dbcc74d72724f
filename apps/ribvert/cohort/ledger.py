"""What earlier runs have done, in one small file for each scan, so that any machine can add to it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ribvert.atomic import store_json
from ribvert.cohort.entry import Entry, Outcome
from ribvert.formats.results import FILES, FINDINGS
from ribvert.imaging.dicom.containers import files_in

FOLDER = ".cohort"
KEPT = ("name", "count", "status", "cause", "folder", "dicom_file", "warnings")


class Ledger:
    """`recipe` is all that decides a result, besides the scan."""

    def __init__(self, out: Path, recipe: object = None) -> None:
        self._out, self._recipe = out, recipe

    def stamp(self, entry: Entry) -> str:
        """It changes when the recipe or any of the entry's files does."""
        files = [entry.path]
        if entry.path.is_dir():
            inside = self._out if entry.path in self._out.parents else None
            listed = sorted(entry.path.iterdir()) if entry.shallow else files_in(entry.path)
            files = [one for one in listed if isinstance(one, Path) and one.is_file() and inside not in one.parents]
        states = [(one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in map(Path.stat, files)]
        return _digest([self._recipe, entry.chanced_on, states])

    def finished(self, entry: Entry, index: int, stamp: str) -> Outcome | None:
        """The earlier outcome, if it still holds and its files are as they were left."""
        record = self._record(entry, index)
        if record.get("stamp") != stamp or record["files"] != self._files(record["outcome"]["folder"]):
            return None
        outcome = Outcome(entry=entry, index=index, resumed=True, **record["outcome"])
        return replace(outcome, warnings=tuple(outcome.warnings))

    def earlier_result(self, entry: Entry) -> tuple[str, str] | None:
        """The folder and the `scan_id` of the last result, if the entry held one scan."""
        record = self._record(entry, 0)
        is_single = record.get("scan_id") and record["outcome"]["count"] == 1
        return (record["outcome"]["folder"], record["scan_id"]) if is_single else None

    def add(self, outcome: Outcome, stamp: str | None, scan_id: str | None) -> None:
        """With no `stamp`, the next run does it again."""
        kept = {key: getattr(outcome, key) for key in KEPT}
        record = {"stamp": stamp, "scan_id": scan_id, "files": self._files(outcome.folder), "outcome": kept}
        store_json(self._path(outcome.entry, outcome.index), record)

    def begin(self, entry: Entry) -> None:
        self._path(entry, "begun").touch()

    def end(self, entry: Entry) -> None:
        self._path(entry, "begun").unlink(missing_ok=True)

    def suspects_last(self, entries: Sequence[Entry]) -> list[Entry]:
        """What an earlier run began and never ended may be what killed it."""
        return sorted(entries, key=lambda one: self._path(one, "begun").exists())

    def _files(self, folder: str) -> str:
        """Which files there are, and the findings. Edits to the others are the user's own."""
        names = [name for name in FILES if folder and (self._out / folder / name).exists()]
        return _digest([names, FINDINGS in names and (self._out / folder / FINDINGS).read_bytes()])

    def _record(self, entry: Entry, index: int) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path(entry, index).read_bytes()))
        except OSError, ValueError:
            return {}

    def _path(self, entry: Entry, part: int | str) -> Path:
        return self._out / FOLDER / f"{_digest([str(entry.path), entry.id])}.{part}"


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:20]
