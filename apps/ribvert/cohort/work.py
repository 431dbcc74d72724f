"""Working through entries on one machine, reading each scan while the one before is analysed."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
lazy from importlib.metadata import version

from pydicom.dataset import Dataset

from ribvert.analysis import analyze_with
from ribvert.cohort.entry import Entry, Outcome
from ribvert.cohort.footprint import bytes_to_read
from ribvert.cohort.ledger import Ledger
from ribvert.cohort.summary import summary
from ribvert.cohort.tree import is_label_map, stem
from ribvert.errors import InputError, cause_of
from ribvert.findings import Findings
from ribvert.formats.results import ResultsFolder
from ribvert.imaging.dicom.picture import Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.reader import list_scans, read_scan
from ribvert.imaging.scan import Scan
from ribvert.learning.versions import Weights
lazy from ribvert.formats.dicom.export import dicom_objects
lazy from ribvert.review.reading import Reading
lazy from ribvert.review.report import write_report

ROOM_BYTES = 800 * 10**6  # for two scans' voxels, beside what the models take
type Source = Path | Series | Picture
type Progress = Callable[[Outcome, float], None]


@dataclass(frozen=True, kw_only=True)
class Settings:
    out: Path
    weights: dict[str, Weights]
    tasks: tuple[str, ...] | None = None
    threshold: float | None = None
    report: bool = True
    dicom: bool = False
    cohort: bool = False  # keep a ledger
    again: bool = False  # but take nothing in it as done

    @property
    def recipe(self) -> list[object]:
        names = [one.name for one in self.weights.values()]
        return [version("ribvert"), names, self.tasks, self.threshold, self.report, self.dicom]


@dataclass
class _Job:
    """It has a source for as long as there is work to do."""

    outcome: Outcome
    source: Source | None = None
    stamp: str | None = None
    scan: Scan | None = None

    def end(self, **changes: object) -> None:
        self.outcome, self.source, self.scan = replace(self.outcome, **changes), None, None  # type: ignore[arg-type]

    def read(self, room_bytes: float = math.inf) -> None:
        if self.source and not self.scan and bytes_to_read(self.source) <= room_bytes:
            try:
                self.scan = read_scan(self.source)
            except Exception as error:  # noqa: BLE001 (whatever one scan does, the others still run)
                self.end(status="failed", cause=cause_of(error))


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._results = settings, ResultsFolder(settings.out)
        self._ledger = Ledger(settings.out, settings.recipe) if settings.cohort else None

    def outcomes(self, entries: Iterable[Entry], progress: Progress = lambda *_: None) -> Iterator[Outcome]:
        """One for each scan, in order. `progress` is told the fraction done of the scan at hand."""
        warnings.filterwarnings("ignore", module="pydicom")  # they quote header values
        jobs = (job for entry in entries for job in self._jobs(entry))

        def fetch(room_bytes: float) -> _Job | None:
            if job := next(jobs, None):
                job.read(room_bytes)
            return job

        with ThreadPoolExecutor(max_workers=1) as reader:
            job = fetch(math.inf)
            while job:
                job.read()
                coming = reader.submit(fetch, ROOM_BYTES - (job.scan.voxels.nbytes if job.scan else 0))
                try:
                    self._analyse(job, partial(progress, job.outcome))
                except Exception as error:  # noqa: BLE001 (as above)
                    job.end(status="failed", cause=cause_of(error))
                if self._ledger and job.outcome.index + 1 == job.outcome.count:
                    with suppress(OSError):
                        self._ledger.end(job.outcome.entry)
                yield job.outcome
                job = coming.result()

    def _jobs(self, entry: Entry) -> list[_Job]:
        whole = Outcome(entry=entry, name=entry.name)
        if entry.excuse or entry.fault:
            return [
                _Job(replace(whole, status="skipped" if entry.excuse else "failed", cause=entry.excuse or entry.fault))
            ]
        try:
            stamp = self._ledger.stamp(entry) if self._ledger and entry.path.exists() else None
            if first := self._finished(entry, 0, stamp):  # then its headers may need no reading
                earlier = [first, *(self._finished(entry, index, stamp) for index in range(1, first.count))]
                if all(earlier):
                    return [_Job(one) for one in earlier if one]
            if self._ledger:
                self._ledger.begin(entry)
            scans = _scans_in(entry)
            return [
                _Job(done)
                if (done := self._finished(entry, index, stamp))
                else _Job(replace(whole, name=name, index=index, count=len(scans), dicom_file=_file(one)), one, stamp)
                for index, (name, one) in enumerate(scans)
            ]
        except Exception as error:  # noqa: BLE001 (as above)
            return [_Job(replace(whole, status="failed", cause=cause_of(error)))]

    def _finished(self, entry: Entry, index: int, stamp: str | None) -> Outcome | None:
        return (
            self._ledger.finished(entry, index, stamp) if self._ledger and stamp and not self._settings.again else None
        )

    def _analyse(self, job: _Job, progress: Callable[[float], None]) -> None:
        source, scan, outcome, settings = job.source, job.scan, job.outcome, self._settings
        if not (source and scan):
            return None
        if outcome.entry.chanced_on and isinstance(source, Path) and is_label_map(scan):
            job.end(status="skipped", cause="Its values are those of a mask.")
            return self._note(job, None)
        progress(0)
        findings = analyze_with(settings.weights, scan, settings.tasks, settings.threshold, progress=progress)
        unwritten: list[str] = []

        def report(path: Path) -> None:
            try:
                write_report(scan, findings, path, os.fsencode(outcome.name).decode(errors="replace"))
            except Exception as error:  # noqa: BLE001 (the other files are worth keeping)
                unwritten.append(f"No report was written. {cause_of(error)}")
                job.stamp = None

        objects: dict[str, Dataset] = {}
        try:
            objects = _as_dicom(source, scan, findings) if settings.dicom else {}
        except Exception as error:  # noqa: BLE001 (as above)
            unwritten.append(f"No DICOM was written. {cause_of(error)}")
            job.stamp = job.stamp if isinstance(error, InputError) else None
        outdated = self._ledger.earlier_result(outcome.entry) if self._ledger and outcome.count == 1 else None
        folder = self._results.add(outcome.name, findings, report if settings.report else None, objects, outdated)
        job.end(folder=folder.name, warnings=tuple(unwritten), summary=summary(findings.warned(*unwritten)))
        return self._note(job, findings.scan_id)

    def _note(self, job: _Job, scan_id: str | None) -> None:
        if self._ledger:
            self._ledger.add(job.outcome, job.stamp, scan_id)


def _scans_in(entry: Entry) -> list[tuple[str, Source]]:
    scans = list_scans(entry.path)
    if entry.shallow and not (scans := [one for one in scans if Path(_file(one[1])).parent == entry.path]):
        raise InputError("The DICOM files that lie directly in the folder hold no series.")
    if entry.name:
        return [(entry.name + name.removeprefix(stem(entry.path)) * (len(scans) > 1), one) for name, one in scans]
    return scans


def _file(source: Source) -> str:
    """One of a DICOM scan's files: on the disk, or else in its zip."""
    if isinstance(source, Path) or (isinstance(source, Series) and not source.slices):
        return ""
    file = source.slices[0].file if isinstance(source, Series) else source.file
    return str(file) if isinstance(file, Path) else file.at


def _as_dicom(source: Source, scan: Scan, findings: Findings) -> dict[str, Dataset]:
    """The objects by file name."""
    if isinstance(source, Path):
        raise InputError("The scan is not DICOM, so there are no images to refer to.")
    reading = Reading.blank(scan).with_result(findings.to_dict(), findings.tasks)
    label_map = findings.cage.label_map if findings.cage else None
    if not (objects := dicom_objects(source, reading, findings.tasks, label_map, scan.grid)):
        raise InputError("A segmentation cannot be empty.")
    return objects
