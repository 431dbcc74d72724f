"""A stored scan as the reader's page has it open, and saving what was done there."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ribvert.analysis import TASKS, prepared
from ribvert.errors import ConflictError, InputError
from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_volume
from ribvert.imaging.scan import Scan
from ribvert.review import corrections
from ribvert.review.edits import edited
from ribvert.review.reading import Reading
from ribvert.ribs.painted import Painted
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES, Label
from ribvert.studies.results import Results
from ribvert.studies.scans import digest
from ribvert.studies.submissions import submit
from ribvert.studies.understanding import Submission


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenScan:
    """It holds no voxels, so many can stay in memory while their readers work."""

    name: str
    scan_id: str
    grid: Grid  # the scan's own, on which labels are stored
    results: str  # a digest of the models'
    by_models: Reading
    reading: Reading  # with the labels
    painted: Painted | None

    @property
    def key(self) -> str:
        """Edits count ribs, marks and bodies, so they mean the same only under the same key."""
        versions = (str(self._version(task)) for task in TASKS)
        return ".".join([digest(json.dumps([self.name, self.scan_id, self.results])), *versions])

    def refreshed(self, studies: Studies, key: str = "") -> OpenScan:
        """With the labels that `key` names, if it is of this scan and these results, or else the latest."""
        own, *wanted = key.split(".")
        chosen = dict(zip(TASKS, wanted, strict=False)) if self.key.startswith(f"{own}.") else {}
        labels = {
            task: label
            for task in TASKS
            for label in studies.labels(self.name).versions(task)
            if chosen.get(task) in (None, str(label.version))
        }
        reading = replace(
            self.by_models,
            tasks=tuple(task for task in TASKS if task in self.by_models.tasks or task in labels),
            labels={task: label.summary() for task, label in labels.items()},
        )
        reading, painted = corrections.with_labels(reading, {task: one.file for task, one in labels.items()}, self.grid)
        return replace(self, reading=reading, painted=painted or self.painted)

    def save(self, studies: Studies, edits: Any, by: str, overrule: str = "") -> Mapping[str, Label]:
        """A new version of each task that was edited, or of none. `overrule` is a conflict that the reader accepts."""
        reading = edited(self.reading, edits)
        if not reading.changed:
            raise InputError("There is nothing to save.")
        if studies.scans.identity(self.name).scan_id != self.scan_id:
            raise InputError("Another scan has taken this one's name since it was opened.")
        tasks = [task for task in TASKS if task in reading.changed]

        def check_latest() -> None:
            conflict = " ".join(
                f"{latest.by} saved version {latest.version} of the {task} since you opened them."
                for task in tasks
                for latest in studies.labels(self.name).versions(task)[-1:]
                if latest.version != self._version(task)
            )
            if conflict not in ("", overrule):
                raise ConflictError(conflict)

        with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
            sent = [Submission(scan=self.name, file=Path(scratch, FILES[task]), by=by, tag=task) for task in tasks]
            for one in sent:
                self._write(reading, one.tag, one.file)
            return submit(studies, *sent, last_check=check_latest)

    def _version(self, task: str) -> int:
        return int(self.reading.labels.get(task, {}).get("version", 0))

    def _write(self, reading: Reading, task: str, path: Path) -> None:
        if task == "ribs":
            assert self.painted
            corrections.check_numbers(reading)
            write_label_map(self.painted.renamed(self.reading.ribs, reading.ribs).label_map(), self.grid, path)
        elif task == "fractures":
            corrections.write_marks(reading, path, self.scan_id)
        else:
            corrections.write_landmarks(reading, path, self.scan_id, self.grid)


def open_scan(studies: Studies, name: str, key: str = "") -> tuple[OpenScan, Scan, bool]:
    """Also its voxels, and whether they are Hounsfield units. Models run if they have not yet."""
    scan, is_ct, tasks = _suited(stored := studies.scans.read(name))
    reading, results, painted = Reading.blank(scan), [], None
    for task in tasks:
        try:
            file, result = Results(studies, task).get(name, scan=stored)
        except InputError as refusal:
            reading = replace(reading, notes=tuple(dict.fromkeys([*reading.notes, str(refusal)])))
            continue
        reading = reading.with_result(result, [task])
        painted = Painted.of(*read_volume(file)) if task == "ribs" else painted
        results.append(result)
    own = OpenScan(
        name=name,
        scan_id=studies.scans.identity(name).scan_id,
        grid=scan.grid,
        results=digest(json.dumps(results)),
        by_models=reading,
        reading=reading,
        painted=painted,
    ).refreshed(studies, key)
    if not own.reading.tasks:
        raise InputError(" ".join(reading.notes))
    return own, scan, is_ct


def _suited(scan: Scan) -> tuple[Scan, bool, tuple[str, ...]]:
    """A CT whose values are spoilt can still have its vertebrae marked."""
    try:
        return prepared(scan, None)
    except InputError:
        return prepared(scan, ("vertebrae",))
