"""The output folder: one subfolder of files for each scan."""

import itertools
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pydicom.dataset import Dataset

from ribvert.findings import Findings
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_fracture_markups, write_vertebra_markups

FINDINGS = "findings.json"
RIBS = "ribs.nii.gz"
FRACTURES = "fractures.mrk.json"
VERTEBRAE = "vertebrae.mrk.json"
REPORT = "report.html"
RIBS_SEG = "ribs.dcm"
FRACTURES_SEG = "fractures.dcm"
REPORT_SR = "report.dcm"
DICOM_TASKS = {RIBS_SEG: {"ribs"}, FRACTURES_SEG: {"fractures"}, REPORT_SR: {"fractures", "vertebrae"}}
FILES = (FINDINGS, RIBS, FRACTURES, VERTEBRAE, REPORT, *DICOM_TASKS)


def numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))


class ResultsFolder:
    """Stores findings so that a result appears whole, and never in place of another scan's."""

    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root = root
        self._written: set[Path] = set()

    def add(
        self,
        name: str,
        findings: Findings,
        write_report: Callable[[Path], None] | None = None,
        dicom: Mapping[str, Dataset] | None = None,
        outdated: tuple[str, str] | None = None,
    ) -> Path:
        """Write into `name`, or into `name_2` and so on if that is taken. An earlier run on this scan is replaced.

        So is the `outdated` result, given as its folder's name and its `scan_id`, even if the scan has since changed.
        """
        if outdated and self._is_free(self._root / outdated[0], outdated[1]):
            folder, changed = self._root / outdated[0], outdated[1] != findings.scan_id
        else:
            folders = map(self._root.joinpath, numbered(name if name.strip(".") else "scan"))
            folder, changed = next(one for one in folders if self._is_free(one, findings.scan_id)), False
        with tempfile.TemporaryDirectory(prefix=".", dir=self._root) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            if findings.cage:
                write_label_map(findings.cage.label_map, findings.cage.grid, draft / RIBS)
            if "fractures" in findings.tasks:
                write_fracture_markups(findings.fractures, draft / FRACTURES, findings.scan_id)
            if "vertebrae" in findings.tasks:
                write_vertebra_markups(findings, draft / VERTEBRAE)
            (draft / FINDINGS).write_text(json.dumps(findings.to_dict(), allow_nan=False) + "\n", encoding="utf-8")
            if write_report:
                write_report(draft / REPORT)
            for file_name, dataset in (dicom or {}).items():
                dataset.save_as(draft / file_name, enforce_file_format=True)
            if folder.exists():
                stale = [REPORT, *(one for one, tasks in DICOM_TASKS.items() if tasks.intersection(findings.tasks))]
                for file_name in set(FILES) - {FINDINGS} if changed else stale:
                    (folder / file_name).unlink(missing_ok=True)
                for file in sorted(draft.iterdir(), key=lambda one: one.name == FINDINGS):
                    file.replace(folder / file.name)
            else:
                draft.rename(folder)
        self._written.add(folder)
        return folder

    def _is_free(self, folder: Path, scan_id: str) -> bool:
        if not folder.exists():
            return True
        if not folder.is_dir() or folder in self._written:
            return False
        try:
            return bool(json.loads((folder / FINDINGS).read_bytes())["scan_id"] == scan_id)
        except OSError, ValueError, LookupError, TypeError:
            return not any(folder.iterdir())
