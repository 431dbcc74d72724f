"""The models' results for stored scans, kept until the scan, the weights or ribvert change."""

import functools
import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ribvert.analysis import NO_SHIFTS, Progress, Shifts, analyze_with, serving_weights
from ribvert.atomic import load_json, store, store_json
from ribvert.doubt import doubt_in
from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_fracture_markups, write_vertebra_markups
from ribvert.imaging.scan import Scan
from ribvert.learning.versions import Weights
from ribvert.review.reading import Reading
from ribvert.review.wording import headline
from ribvert.ribs.cage import RibCage
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES
from ribvert.studies.scans import Place, digest

KEPT_AS = FILES | {"ribs": "ribs.nrrd"}  # what Slicer and OHIF ask for
Reply = tuple[Path, dict[str, Any]]
_last_cage: dict[tuple[str, Place, str], RibCage] = {}  # a scan's fractures are mostly sought right after its ribs


def write_result(findings: Findings, task: str, path: Path, shifts: Shifts = NO_SHIFTS) -> dict[str, Any]:
    """The task's file goes to `path`, and its findings are returned."""
    if task == "ribs":
        assert findings.cage
        write_label_map(findings.cage.label_map, findings.cage.grid, path)
    elif task == "fractures":
        write_fracture_markups(findings.fractures, path, findings.scan_id)
    else:
        write_vertebra_markups(findings, path, shifts.levels)
    found = headline(Reading(grid=findings.grid).with_result(result := findings.to_dict(), findings.tasks), task)
    return {**result, "found": found, "doubt": asdict(doubt_in(findings, task))}


class Results:
    """Those of one task, from the weights that serve when this is made."""

    def __init__(self, studies: Studies, task: str) -> None:
        self._studies, self._task = studies, task
        self._weights: Mapping[str, Weights] = serving_weights(studies.folder)
        makers = digest(code_digest() + self._weights["ribs"].name + self._weights[task].name)
        self._folder = studies.scratch / "cache" / "results" / task / makers

    def summary(self, name: str, place: Place) -> dict[str, Any] | None:
        """What was `found` and the doubt's `score` and `reason`, or why the scan is `refused`. None until analysed."""
        summary: dict[str, Any] | None = load_json(self._home(name, place) / "summary.json")
        return summary

    def get(self, name: str, progress: Progress | None = None, scan: Scan | None = None) -> Reply:
        """Analyse the scan unless that has been done. `scan` saves reading it again."""
        place = self._studies.scans.place(name)
        home = self._home(name, place)
        if not (summary := self.summary(name, place)):
            try:
                summary = self._analyse(scan or self._studies.scans.read(name, place), name, place, progress)
            except InputError as error:
                if isinstance(error.__cause__, OSError):  # which may pass
                    raise
                summary = {"refused": str(error)}
            store_json(home / "summary.json", summary)
        if "refused" in summary:
            raise InputError(summary["refused"])
        return home / KEPT_AS[self._task], load_json(home / "findings.json")

    def known(self, name: str) -> Reply | None:
        """The result, if there is one without running the model."""
        return self.get(name) if "score" in (self.summary(name, self._studies.scans.place(name)) or ()) else None

    def drop_others(self) -> None:
        for other in set(self._folder.parent.glob("*")) - {self._folder}:
            shutil.rmtree(other, ignore_errors=True)

    def _analyse(self, scan: Scan, name: str, place: Place, progress: Progress | None) -> dict[str, Any]:
        home, key = self._home(name, place), (name, place, self._weights["ribs"].name)
        findings = analyze_with(self._weights, scan, (self._task,), progress=progress, cage=_last_cage.get(key))
        _last_cage.clear()
        if self._task == "ribs" and findings.cage:
            _last_cage[key] = findings.cage
        with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
            described = write_result(findings, self._task, file := Path(scratch, KEPT_AS[self._task]))
            store(home / file.name, file)
        store_json(home / "findings.json", described)
        return {**described["doubt"], "found": described["found"]}

    def _home(self, name: str, place: Place) -> Path:
        return self._folder / digest(name + place.stamp)


@functools.cache
def code_digest() -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))).hexdigest()
