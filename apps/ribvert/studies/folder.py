"""A studies folder's layout. `docs/studies.md` describes it."""

import glob
import hashlib
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from ribvert.archive.home import address_of, folder_of
from ribvert.atomic import PART, load_json, store, store_json
from ribvert.errors import InputError, SeriesError
from ribvert.journal import Journal
from ribvert.learning.versions import Versions
from ribvert.studies.archive_scans import ArchiveScans
from ribvert.studies.labels import FILES, Label, ScanLabels
from ribvert.studies.scans import OWN_FOLDERS, Place, Scans, digest

FORMAT = 2
SCRATCH = ".ribvert"
ABANDONED_S = 3600
SERVED_KEPT = 3


class Studies:
    """Any number of threads and processes may use one folder at once."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = folder_of(folder).absolute()
        if not self.folder.is_dir():
            raise InputError(f"The studies folder {folder_of(folder)} does not exist.")
        self.scratch, self._labels = self.folder / SCRATCH, self.folder / "labels"
        self.temporary = self.scratch / "temporary"
        address, cache = address_of(self.folder), self.scratch / "cache"
        self.remote = ArchiveScans(self.folder, cache, address, self.labelled_names) if address else None
        self.scans = self.remote or Scans(self.folder, cache)
        self.refused = Journal(self._labels / "refused")
        if (stated := load_json(self._labels / "format.json")) is None:
            try:
                store_json(self._labels / "format.json", {"format": FORMAT})
            except OSError as error:
                raise InputError(f"The studies folder cannot be written: {error.strerror}.") from error
        elif stated["format"] > FORMAT:
            raise InputError(f"The studies folder has format {stated['format']}, so it needs a newer ribvert.")

    def labels(self, name: str, place: Place | None = None) -> ScanLabels:
        """Labels belong to a name and its voxels. They follow a scan that is renamed, and go to no other scan."""
        scan_id = self.scans.identity(name, place).scan_id
        own = self._labels / "scans" / f"{name}@{scan_id}"
        if own.exists() or not (others := [one.folder for one in self.with_id(scan_id)]):
            return ScanLabels(own)
        return ScanLabels(_orphans(others, self.scans.places()).get(scan_id, own))

    def labelled(self, quick: bool = False) -> dict[str, ScanLabels]:
        """The scans that are here and have labels. `quick` reads none, and trusts the name of one not yet read."""
        places, every = self.scans.places(thorough=not quick), sorted(self._labels.glob("scans/*@*"))
        orphans, found = _orphans(every, places), {}
        named: dict[str, dict[str, Path]] = defaultdict(dict)
        for folder in every:
            name, _, scan_id = folder.name.rpartition("@")
            named[name][scan_id] = folder
        for name in [one for one in places if one in named or (orphans and not places[one].series)]:
            with suppress(InputError, SeriesError):
                place = places[name]
                known = self.scans.known_id(name, place) if quick else self.scans.identity(name, place).scan_id
                known = known or next(iter(named[name]), "")
                if own := named[name].get(known) or orphans.get(known):
                    found[name] = ScanLabels(own)
        return found

    def under_name(self, name: str) -> list[ScanLabels]:
        """The labels of every scan that has had this name. It reads none of them."""
        return [ScanLabels(folder) for folder in sorted(self._labels.glob(f"scans/{glob.escape(name)}@*"))]

    def all_labels(self) -> list[ScanLabels]:
        """Whether or not their scans are here."""
        return [ScanLabels(folder) for folder in self._labels.glob("scans/*@*")]

    def labelled_names(self) -> set[str]:
        return {one.name for one in self.all_labels()}

    def with_id(self, scan_id: str) -> list[ScanLabels]:
        """The labels of these voxels, under any name."""
        return [ScanLabels(folder) for folder in sorted(self._labels.glob(f"scans/*@{scan_id}"))]

    def latest(self, quick: bool = False) -> list[tuple[str, str, Label]]:
        """Each scan's name, task and latest label."""
        labelled = self.labelled(quick).items()
        return [(name, tag, own.get(tag)) for name, own in labelled for tag in own.tags() if tag in FILES]

    def served(self, name: str, task: str) -> list[Path]:
        """The last few results of the model that clients were given, the latest first."""
        return sorted((self.scratch / "served" / digest(name + task)).glob("[!.]*"), key=os.path.getmtime)[::-1]

    def note_served(self, name: str, task: str, result: Path) -> None:
        """Options and weights change. These tell what an annotator has left as it was."""
        content = result.read_bytes()
        file_name = hashlib.sha256(content).hexdigest()[:16] + "".join(result.suffixes)
        store(self.scratch / "served" / digest(name + task) / file_name, content)
        for old in self.served(name, task)[SERVED_KEPT:]:
            old.unlink(missing_ok=True)

    def lock(self, name: str) -> FileLock:
        return FileLock(self.scratch / "locks" / digest(name))

    def versions(self, task: str) -> Versions:
        return Versions(self.folder, task)

    @property
    def settings(self) -> dict[str, Any]:
        """`approved_only`, and `patients` by scan name."""
        settings: dict[str, Any] = {"approved_only": False, "patients": {}}
        for entry in Journal(self._labels / "settings").entries():
            settings["approved_only"] = entry.record.get("approved_only", settings["approved_only"])
            settings["patients"] |= entry.record.get("patients", {})
        return settings

    def change_settings(self, **changes: Any) -> None:
        if any(self.settings[key] != value for key, value in changes.items()):
            Journal(self._labels / "settings").append(changes)

    def tidy(self) -> None:
        """Remove the drafts that killed processes left."""
        inside = (one for name in (*OWN_FOLDERS, SCRATCH) for one in (self.folder / name).rglob(f".*{PART}"))
        for draft in [*self.folder.glob(f".{'[0-9a-f]' * 16}{PART}"), *inside, *self.temporary.glob("*")]:
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > ABANDONED_S:
                    shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _orphans(folders: Iterable[Path], places: Mapping[str, Place]) -> dict[str, Path]:
    """By scan_id, the folders of labels whose name no scan has any more."""
    parts = ((folder, *folder.name.rpartition("@")) for folder in folders)
    return {scan_id: folder for folder, name, _, scan_id in parts if name not in places}
