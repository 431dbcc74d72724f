"""Taking in corrections that reached the archive by another way, such as a hospital's own OHIF."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydicom.datadict import tag_for_keyword
from pydicom.dataset import Dataset

from ribvert.archive.catalogue import Listed
from ribvert.atomic import load_json, store_json
from ribvert.errors import InputError, SeriesError
from ribvert.formats.dicom.seg_reader import referenced_series
from ribvert.imaging.dicom.files import DAMAGE
from ribvert.journal import timestamp
from ribvert.studies import segs
from ribvert.studies.archive_scans import ArchiveScans
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES
from ribvert.studies.submissions import add_version, is_unreviewed, seg_faults
from ribvert.studies.understanding import Submission, understand

KEYWORDS = (
    "Manufacturer",
    "SOPInstanceUID",
    "ContentDate",
    "ContentTime",
    "ReferencedSeriesSequence",
    "SegmentSequence",
)
TAGS = [f"{tag_for_keyword(one):08X}" for one in KEYWORDS]
logger = logging.getLogger(__name__)


def take_in(studies: Studies, remote: ArchiveScans) -> None:
    """Oldest first. A SEG is looked at once, and again if it or the scan that it corrects has changed."""
    file = studies.scratch / "cache" / "segs.json"
    seen: dict[str, dict[str, Any]] = load_json(file, {})

    def state(series: Listed, scans: list[str]) -> dict[str, Any]:
        listed = remote.catalogue.series
        return {"instances": series.instances, "of": {uid: uid in listed and listed[uid].instances for uid in scans}}

    waiting = [
        (series, [one for one in headers if segs.is_correction(one)])
        for series in remote.catalogue.search(Modality="SEG")
        if series.uid not in seen or seen[series.uid] != state(series, list(seen[series.uid]["of"]))
        if (headers := _headers(remote, series))
    ]
    try:
        for series, headers in sorted(waiting, key=lambda one: sorted(map(segs.made_at, one[1]))):
            before = state(series, list(filter(None, map(referenced_series, headers))))
            if not any(_is_new(studies, remote, one) for one in headers) or _take_series(studies, remote, series):
                seen[series.uid] = before
    finally:
        if waiting:
            store_json(file, seen)


def _headers(remote: ArchiveScans, series: Listed) -> list[Dataset]:
    try:
        headers = remote.archive.headers(series.study, series.uid)
    except SeriesError as error:
        logger.warning("The SEG series %s could not be read: %s", series.uid, error)
        return []
    try:
        return [Dataset.from_json({tag: one[tag] for tag in TAGS if tag in one}, lambda _: None) for one in headers]
    except DAMAGE:
        return [Dataset()]


def _is_new(studies: Studies, remote: ArchiveScans, seg: Dataset) -> bool:
    """Whether it corrects a scan that is listed, and no label came from it or went out as it."""
    name = referenced_series(seg)
    if not segs.is_correction(seg) or not name or name not in remote.catalogue.series:
        return False
    records = (one.entry.record for own in studies.under_name(name) for task in FILES for one in own.versions(task))
    return all(seg.get("SOPInstanceUID") not in record.get("dicom", ()) for record in records)


def _take_series(studies: Studies, remote: ArchiveScans, series: Listed) -> bool:
    """False if it is to be tried again."""
    with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
        try:
            remote.archive.download(series.study, series.uid, Path(scratch))
            for file in sorted(Path(scratch).glob("*.dcm")):
                try:
                    _take(studies, remote, file)
                except InputError as error:
                    logger.warning("A SEG in the series %s is not taken as a label: %s", series.uid, error)
        except SeriesError as error:
            logger.warning("The SEG series %s, or its scan, could not be fetched: %s", series.uid, error)
            return False
    return True


def _take(studies: Studies, remote: ArchiveScans, file: Path) -> None:
    if not _is_new(studies, remote, seg := segs.open_dicom(file)):
        return
    name, at = str(referenced_series(seg)), min(segs.made_at(seg), timestamp())
    sent = Submission(scan=name, file=file, by=segs.author_of(seg), confirmed=segs.is_confirmed(seg))
    (part,) = understand(studies, sent, scan := studies.scans.read(name), file.parent)
    if is_unreviewed(studies, sent, part):
        raise InputError("It is the model's own result.")
    faults = [*part.faults, *seg_faults(studies, name, scan, part)]
    faults += ["it was saved in another studies folder, whose reviews are not known here"] * segs.is_published(seg)
    segs.deflate(file)
    with studies.lock(f"labels of {name}"):
        if not _is_new(studies, remote, seg):
            return
        for latest in studies.labels(name).versions(part.tag)[-1:]:
            if at < latest.entry.record["at"]:
                raise InputError("The scan has a newer label.")
            if faults and latest.state != "held":  # one that is held would keep that from training
                raise InputError(f"The scan has a label, and this one is in doubt: {'; '.join(faults)}.")
        add_version(studies, sent, replace(part, faults=faults), at=at, dicom=[str(seg.SOPInstanceUID)])
