"""A history on disk that only grows: numbered folders, each with a record and any files.

An entry is written under a hidden name and then renamed. A rename onto an entry that exists fails, so any number of
threads and processes can append with no lock, and a reader never sees half an entry.
"""

import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from ribvert.atomic import PART, load_json, store, store_json, sync_folder

RECORD = "record.json"


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @cached_property
    def record(self) -> dict[str, Any]:
        return dict(load_json(self.folder / RECORD))


@dataclass(frozen=True)
class Journal:
    folder: Path

    def entries(self) -> list[Entry]:
        """Oldest first. A folder with no record, as a copy that was stopped leaves, is none."""
        found = (Entry(one.parent) for one in self.folder.glob(f"[0-9]*/{RECORD}") if one.parent.name.isdecimal())
        return sorted(found, key=lambda entry: entry.number)

    def append(self, record: Mapping[str, Any], files: Mapping[str, Path] | None = None) -> Entry:
        """The record gains `at`, the time, unless it has one. The entry is on the disk when this returns."""
        draft = self.folder / f".{secrets.token_hex(8)}{PART}"
        try:
            for name, file in (files or {}).items():
                store(draft / name, file)
            store_json(draft / RECORD, {"at": timestamp(), **record})
            while not (entry := self._claimed(draft)):
                pass
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        for folder in (self.folder, *self.folder.parents[:3]):  # any of them may be new
            sync_folder(folder)
        return entry

    def _claimed(self, draft: Path) -> Entry | None:
        taken = [int(one.name) for one in self.folder.iterdir() if one.name.isdecimal()]
        place = self.folder / f"{max(taken, default=0) + 1:04}"
        try:
            return Entry(draft.rename(place))
        except OSError:
            if place.exists():
                return None
            raise


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds")
