"""Taking in corrections that reached the archive by another way, such as a hospital's own OHIF."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from ribvert.archive.catalogue import Listed
from ribvert.atomic import load_json, store_json
from ribvert.errors import ArchiveError, InputError
from ribvert.formats.dicom.seg_reader import referenced_series
from ribvert.imaging.dicom.files import DAMAGE
from ribvert.imaging.reader import read_volume
from ribvert.imaging.scan import Scan
from ribvert.studies.archive_scans import ArchiveScans
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES
from ribvert.studies.publishing import reading_of
from ribvert.studies.results import Results
from ribvert.studies.segs import author_of, deflate, is_confirmed, is_correction, open_dicom
from ribvert.studies.submissions import add_version, is_unreviewed
from ribvert.studies.understanding import Submission, Understood, understand

# Of a header: the maker, the instance, its content's date and time, the series that it refers to, and its segments.
TAGS = ("00080070", "00080018", "00080023", "00080033", "00081115", "00620002")
logger = logging.getLogger(__name__)


def take_in(studies: Studies, remote: ArchiveScans) -> None:
    """Each SEG is looked at once, oldest first. One that the archive fails to send is left for the next time."""
    file = studies.scratch / "cache" / "segs.json"
    seen: dict[str, int] = load_json(file, {})
    new = [one for one in remote.catalogue.search(Modality="SEG") if seen.get(one.uid) != one.instances]
    waiting = []
    for series in new:
        try:
            waiting.append((series, [one for one in _headers(remote, series) if _is_new(studies, remote, one)]))
        except ArchiveError as error:
            logger.warning("The SEG series %s could not be read: %s", series.uid, error)
    for series, headers in sorted(waiting, key=lambda one: [_made_at(header) for header in one[1]]):
        try:
            if headers:
                _take_series(studies, remote, series)
            seen[series.uid] = series.instances
        except ArchiveError as error:
            logger.warning("The SEG series %s could not be read: %s", series.uid, error)
    if new:
        store_json(file, seen)


def _headers(remote: ArchiveScans, series: Listed) -> list[Dataset]:
    try:
        headers = remote.archive.headers(series.study, series.uid)
        return [Dataset.from_json({tag: one[tag] for tag in TAGS if tag in one}, lambda _: None) for one in headers]
    except ArchiveError:
        raise
    except DAMAGE:
        return []


def _made_at(seg: Dataset) -> str:
    return f"{seg.get('ContentDate')} {seg.get('ContentTime')}"


def _is_new(studies: Studies, remote: ArchiveScans, seg: Dataset) -> bool:
    """Whether it corrects a scan that is listed, and no label came from it or went out as it."""
    name = referenced_series(seg)
    if not is_correction(seg) or not name or name not in remote.catalogue.series:
        return False
    records = (one.entry.record for own in studies.under_name(name) for task in FILES for one in own.versions(task))
    return all(seg.get("SOPInstanceUID") not in record.get("dicom", ()) for record in records)


def _take_series(studies: Studies, remote: ArchiveScans, series: Listed) -> None:
    with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
        remote.archive.download(series.study, series.uid, Path(scratch))
        for file in sorted(Path(scratch).glob("*.dcm")):
            try:
                _take(studies, remote, file)
            except InputError as error:
                logger.warning("A SEG in the series %s is not taken as a label: %s", series.uid, error)


def _take(studies: Studies, remote: ArchiveScans, file: Path) -> None:
    if not _is_new(studies, remote, seg := open_dicom(file)):
        return
    sent = Submission(scan=str(referenced_series(seg)), file=file, by=author_of(seg), confirmed=is_confirmed(seg))
    (part,) = understand(studies, sent, scan := studies.scans.read(sent.scan), file.parent)
    if is_unreviewed(studies, sent, part):
        raise InputError("It is the model's own result.")
    if faults := [*part.faults, *_oddities(studies, sent.scan, scan, part)]:
        if studies.labels(sent.scan).versions(part.tag):  # one that is held would keep that from training
            raise InputError(f"The scan has a label, and this one is in doubt: {'; '.join(faults)}.")
        part = replace(part, faults=faults)
    deflate(file)
    with studies.lock(f"labels of {sent.scan}"):
        if _is_new(studies, remote, seg):
            add_version(studies, sent, part, dicom=[str(seg.SOPInstanceUID)])


def _oddities(studies: Studies, name: str, scan: Scan, part: Understood) -> Iterator[str]:
    """A rib painted for another purpose must not teach that the rest are none, and some viewers mirror SEGs."""
    assert part.file
    if part.tag == "ribs":
        own, models = (read_volume(one)[0] for one in (part.file, Results(studies, "ribs").get(name)[0]))
        if np.count_nonzero((own > 0) & (models > 0)) < np.count_nonzero(models) / 2:
            yield "it marks under half of the rib that the model finds"
    elif part.tag == "fractures":
        Results(studies, "fractures").get(name)
        reading = reading_of(studies, name, {"fractures": part.file}, scan)
        if any(one not in reading.placed for one in reading.marks if one.verdict == "accepted"):
            yield "a fracture lies on no rib"
