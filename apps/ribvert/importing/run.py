"""Taking a collection's scans and labels into a studies folder. What is there already is left as it is."""

import filecmp
import functools
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ribvert.errors import InputError, cause_of
from ribvert.imaging.reader import read_scan
from ribvert.imaging.scan import Scan
from ribvert.importing.download import Download
from ribvert.importing.members import Collection, Made, Member, Part
from ribvert.importing.ribfrac import RIBFRAC
from ribvert.importing.ribseg import RIBSEG
from ribvert.importing.spider import SPIDER
from ribvert.importing.totalsegmentator import TOTALSEGMENTATOR
from ribvert.importing.verse import VERSE
from ribvert.studies.folder import Studies
from ribvert.studies.labels import ScanLabels
from ribvert.studies.origins import Origin, origin_in, origins_in, record_origin, strictest
from ribvert.studies.scans import Place

COLLECTIONS = {one.name: one for one in (RIBFRAC, RIBSEG, TOTALSEGMENTATOR, VERSE, SPIDER)}
MOST_THREADS = 4  # each holds a scan and a mask


@dataclass
class Outcome:
    member: Member
    changed: bool = False
    is_symlink: bool = False
    states: dict[str, str] = field(default_factory=dict)  # of the latest label, by task
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def find_members(collection: Collection, source: Path, studies: Studies, say: Callable[[str], None]) -> list[Member]:
    if not (members := list(collection.members(Download(source, studies.folder, say)))):
        raise InputError(
            f"{source} has none of {collection.title}'s files, such as {collection.example}. Unpack it first."
        )
    return members


class Import:
    def __init__(self, studies: Studies, collection: Collection, members: Sequence[Member], copy: bool = False) -> None:
        self._studies, self._collection, self._members, self._copy = studies, collection, members, copy
        self._places, self._naming = studies.scans.places(), threading.Lock()
        self._taken = {one.casefold() for one in self._places}
        # A scan that was renamed, or copied in by hand, is not added again.
        self._names = {one.public_id: name for name, own in studies.labelled().items() for one in origins_in(own)}
        others = self._places.keys() - {one.name for one in members} - set(self._names.values())
        self._sizes = {
            name: file.stat().st_size for name in sorted(others) if (file := self._places[name].path).is_file()
        }

    def run(self) -> Iterator[Outcome]:
        pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, MOST_THREADS))
        try:
            yield from pool.map(self._take, self._members)
        finally:
            pool.shutdown(cancel_futures=True)

    def _take(self, member: Member) -> Outcome:
        outcome = Outcome(member)
        try:
            name, place, read = self._placed(member, outcome)
            labels, outcome.is_symlink = self._studies.labels(name, place), place.path.is_symlink()
            for task, part in member.parts.items():
                self._take_part(name, labels, task, part, read, outcome)
                if versions := labels.versions(task):
                    outcome.states[task] = versions[-1].state
        except Exception as error:  # noqa: BLE001 (one bad scan must not stop the rest)
            outcome.failures.append(cause_of(error))
        return outcome

    def _placed(self, member: Member, outcome: Outcome) -> tuple[str, Place, Callable[[], Scan]]:
        if member.fault:
            raise InputError(member.fault)
        scans, name = self._studies.scans, self._names.get(member.public_id, member.name)
        here, size = self._places.get(name), member.image.stat().st_size if member.image else None
        for own in [name] * bool(here) + [other for other in self._sizes if self._sizes[other] == size]:
            if not member.image or filecmp.cmp(member.image, self._places[own].path, shallow=own == name):
                place = self._places[own]
                if self._copy and own == name and place.path.is_symlink() and place.path.is_file():
                    (_, place), outcome.changed = scans.link(own, place.path, (), copy=True), True
                return own, place, functools.cache(functools.partial(scans.read, own, place))
        if not member.image:
            raise InputError("Its scan is neither in the download nor in the studies folder.")
        scan = read_scan(member.image)
        if here and scans.identity(name, here).scan_id == scan.fingerprint():
            return name, here, lambda: scan
        with self._naming:
            own, place = scans.link(member.name, member.image, self._taken, self._copy)
            self._taken.add(own.casefold())
        scans.identity(own, place, scan)
        outcome.changed = True
        outcome.notes += [*scan.warnings, *[f"another scan has its name, so it is {own}"] * (own != member.name)]
        return own, place, lambda: scan

    def _take_part(
        self, name: str, labels: ScanLabels, task: str, part: Part, read: Callable[[], Scan], outcome: Outcome
    ) -> None:
        """The origin is stored before the label, and even if there can be none, so that no test scan lacks its mark."""
        member, old = outcome.member, origin_in(labels, task)
        known: dict[str, Any] = {
            "collection": self._collection.name,
            "credit": self._collection.credit,
            "public_id": member.public_id,
            "patient": member.patient,
            "split": strictest([member.split, old.split if old else None]),
        }
        origin = replace(old, **known) if old else Origin(**known)
        with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
            made = Made()
            try:
                stored = (origin.version or 0) <= len(labels.versions(task))
                if part.files and (set(digests := part.digests()) - set(origin.source.split()) or not stored):
                    made, source = part.make(read(), Path(scratch)), " ".join(digests)
                    origin = Origin(**known, **made.truth, source=source, version=origin.version if stored else None)
            except Exception as error:  # noqa: BLE001 (nor must one bad mask stop the other task)
                outcome.failures.append(f"{task}: {cause_of(error)}")
            outcome.notes += made.notes
            with self._studies.lock(f"labels of {name}"):
                outcome.changed |= self._store(labels, task, origin, old, made, outcome.notes)

    def _store(
        self, labels: ScanLabels, task: str, origin: Origin, old: Origin | None, made: Made, notes: list[str]
    ) -> bool:
        file, faults = (made.label.file, made.label.faults) if made.label else (None, [])
        versions = labels.versions(task)
        if file and versions:
            if versions[-1].review or "imported" not in versions[-1].entry.record:
                notes.append(f"its {task} label was made or reviewed here, and stays")
                file = None
            elif versions[-1].file.read_bytes() == file.read_bytes():
                file = None
        if file:
            origin = replace(origin, version=len(versions) + 1)
        if origin != old:
            record_origin(labels, task, origin)
        if file:
            record = {"by": self._collection.title, "imported": origin.public_id, "label_info": None}
            labels.add(task, file, file.name, None, {**record, "problems": faults})
            notes += [f"its {task} label is held: {'; '.join(faults)}"] * bool(faults)
        return bool(file) or origin != old
