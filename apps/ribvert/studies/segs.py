"""Which DICOM SEGs are people's corrections of our tasks."""

from pathlib import Path

import pydicom
from pydicom.dataset import Dataset
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from ribvert.errors import InputError
from ribvert.formats.segments import task_of
from ribvert.imaging.dicom.files import DAMAGE

MAKER = "ribvert"
CONFIRMED = "Confirmed as it is"  # the ContentDescription with which a person vouches for a model's result


def is_correction(seg: Dataset) -> bool:
    """Other tools use our ribs' names too, and many call their own output semi-automatic."""
    kinds = ("MANUAL", "SEMIAUTOMATIC") if seg.get("Manufacturer") == MAKER else ("MANUAL",)
    ours = [one for one in seg.get("SegmentSequence") or () if task_of(str(one.get("SegmentLabel")))]
    return any(one.get("SegmentAlgorithmType") in kinds for one in ours)


def is_confirmed(seg: Dataset) -> bool:
    return bool(seg.get("ContentDescription") == CONFIRMED or seg.get("Manufacturer") == MAKER)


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
