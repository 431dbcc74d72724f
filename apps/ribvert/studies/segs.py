"""Which DICOM SEGs are people's corrections of our tasks."""

from datetime import UTC
from pathlib import Path

import pydicom
from pydicom.dataset import Dataset
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian
from pydicom.valuerep import DT

from ribvert.errors import InputError
from ribvert.formats.segments import task_of
from ribvert.imaging.dicom.files import DAMAGE
from ribvert.journal import timestamp

MAKER = "ribvert"
CONFIRMED = "Confirmed as it is"  # the ContentDescription with which a person vouches for a model's result


def is_correction(seg: Dataset) -> bool:
    """Other tools use our ribs' names too, and many call their own output semi-automatic."""
    kinds = ("MANUAL", "SEMIAUTOMATIC") if seg.get("Manufacturer") == MAKER else ("MANUAL",)
    ours = [one for one in seg.get("SegmentSequence") or () if task_of(str(one.get("SegmentLabel")))]
    return any(one.get("SegmentAlgorithmType") in kinds for one in ours)


def is_confirmed(seg: Dataset) -> bool:
    return seg.get("ContentDescription") == CONFIRMED or is_published(seg)


def is_published(seg: Dataset) -> bool:
    """Whether some ribvert wrote it of a label."""
    return seg.get("Manufacturer") == MAKER and "corrected" in str(seg.get("SeriesDescription"))


def made_at(seg: Dataset) -> str:
    """As a record's `at`. With no zone it is the earlier of local time and UTC, and with no date long ago."""
    try:
        stated = DT(f"{seg.ContentDate}{seg.get('ContentTime') or ''}{seg.get('TimezoneOffsetFromUTC') or ''}")
        return timestamp(min(one.timestamp() for one in (stated, stated.replace(tzinfo=stated.tzinfo or UTC))))
    except (*DAMAGE, OverflowError):
        return timestamp(0)


def author_of(seg: Dataset) -> str:
    return str(seg.get("ContentCreatorName") or "").replace("^", " ").strip() or "unknown"


def open_dicom(file: Path) -> Dataset:
    try:
        seg = pydicom.dcmread(file)
        is_correction(seg)  # pydicom parses lazily
    except DAMAGE as error:
        raise InputError("The file is not DICOM, or is damaged.") from error
    if seg.file_meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        seg.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return seg


def deflate(file: Path) -> None:
    """OHIF's take up to 100 MB, nearly all of it zeros."""
    seg = open_dicom(file)
    if seg.file_meta.get("TransferSyntaxUID") == ExplicitVRLittleEndian:
        seg.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
        seg.save_as(file)
