"""Putting a correction into the archive that its scan came from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ribvert.formats.results import REPORT_SR
from ribvert.imaging.reader import read_volume
from ribvert.imaging.scan import Scan
from ribvert.review.corrections import with_labels
from ribvert.review.reading import Reading
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES
from ribvert.studies.results import Results
from ribvert.studies.segs import open_dicom
from ribvert.studies.understanding import Submission, Understood
lazy from ribvert.formats.dicom.export import dicom_objects


def publish(studies: Studies, submission: Submission, parts: Sequence[Understood], scan: Scan) -> dict[str, Any]:
    """What to add to the labels' records. A SEG goes as it was sent, in place of ours."""
    name, files = submission.scan, {part.tag: part.file for part in parts if part.file and part.tag in FILES}
    if not studies.remote or not (place := studies.scans.place(name)).series or not files:
        return {}
    source, is_seg = studies.scans.source(name, place), submission.extension == ".dcm"
    assert not isinstance(source, Path)
    ribs = read_volume(files["ribs"])[0] if "ribs" in files and not is_seg else None
    objects = dicom_objects(source, reading_of(studies, name, files, scan), list(files), ribs, scan.grid, submission.by)
    datasets = [one for file, one in objects.items() if file == REPORT_SR or not is_seg]
    datasets += [open_dicom(submission.file)] if is_seg else []
    if datasets:
        studies.remote.archive.store(datasets)
    return {"dicom": [str(one.SOPInstanceUID) for one in datasets]}


def reading_of(studies: Studies, name: str, files: dict[str, Path], scan: Scan) -> Reading:
    """Fractures are named by the latest ribs: a label's, or else the model's."""
    reading = Reading.blank(scan)
    files = {task: file for task, file in files.items() if task != "ribs" or "fractures" in files}
    if "fractures" in files:
        if "ribs" not in files and (ribs := studies.labels(name).versions("ribs")):
            files["ribs"] = ribs[-1].file
        if known := Results(studies, "fractures").known(name) or Results(studies, "ribs").known(name):
            reading = reading.with_result(known[1], known[1]["tasks"])
    return replace(with_labels(reading, files, scan.grid)[0], notes=())
