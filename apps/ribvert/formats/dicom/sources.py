"""The images that a result refers to, and what it takes from their headers."""

import re
import uuid
from dataclasses import dataclass

from pydicom import config
from pydicom.datadict import dictionary_VR
from pydicom.dataset import Dataset
from pydicom.valuerep import validate_value

from ribvert.errors import InputError
from ribvert.imaging.dicom.files import DAMAGE, File, read_header
from ribvert.imaging.dicom.picture import Picture, place_of
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.dicom.slices import Slice
from ribvert.imaging.dicom.volume import distinct_slices
from ribvert.imaging.geometry import Grid

# What is copied, with the rules that pydicom does not check.
COPIED = {
    **dict.fromkeys(("PatientName", "ReferringPhysicianName"), r"(?!.*(\^[^=^]*){5}).*"),
    **dict.fromkeys(("PatientBirthDate", "StudyDate"), r"[12]\d{7}"),
    **dict.fromkeys(("StudyID", "StudyDescription", "AccessionNumber", "IssuerOfPatientID"), ".*"),
    "StudyTime": r"[\d.]+",
    "PatientSex": "[MFO]",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Image:
    """One slice or picture."""

    sop_class: str
    uid: str
    frame: int | None  # from 1, in a multi-frame file
    grid: Grid  # of its pixels as they are stored


@dataclass(frozen=True, eq=False, kw_only=True)
class Sources:
    images: tuple[Image, ...]  # in the order of the scan's planes
    study: str
    series: str
    frame_of_reference: str
    modality: str
    lossy: bool
    patient: dict[str, str]  # by keyword, with the study's attributes

    @classmethod
    def of(cls, source: Series | Picture) -> Sources:
        try:
            return cls._read(source)
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError("The DICOM images have a damaged header, so nothing can refer to them.") from error

    @classmethod
    def _read(cls, source: Series | Picture) -> Sources:
        slices = distinct_slices(source) if isinstance(source, Series) else [place_of(source, _header(source.file))]
        headers = {file: _header(file) for file in dict.fromkeys(one.file for one in slices)}
        first = headers[slices[0].file]
        series = _uid(first, "SeriesInstanceUID")
        return cls(
            images=tuple(_image(one, headers[one.file]) for one in slices),
            study=str(first.get("StudyInstanceUID") or derived_uid(f"study of {series}")),
            series=series,
            frame_of_reference=str(first.get("FrameOfReferenceUID") or derived_uid(f"frame of {series}")),
            modality=str(first.get("Modality") or ""),
            lossy=first.get("LossyImageCompression") == "01",
            # Archives file by the patient's ID, so it stays even where it is not valid.
            patient={"PatientID": first.get("PatientID") or "", **{one: _valid(first, one) for one in COPIED}},
        )

    @property
    def instances(self) -> list[Image]:
        """One image of each file."""
        return list({one.uid: one for one in self.images}.values())


def derived_uid(name: str) -> str:
    """Always the same for the same name."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'ribvert {name}').int}"


def _header(file: File) -> Dataset:
    return read_header(file) or Dataset()


def _image(one: Slice, header: Dataset) -> Image:
    return Image(
        sop_class=_uid(header, "SOPClassUID"),
        uid=_uid(header, "SOPInstanceUID"),
        frame=one.frame + 1 if int(header.get("NumberOfFrames") or 1) > 1 else None,
        grid=Grid.from_axes((*one.size, 1), one.axes, one.position),
    )


def _uid(header: Dataset, keyword: str) -> str:
    if not (uid := header.get(keyword)):
        raise InputError(f"The DICOM images have no {keyword}, so nothing can refer to them.")
    return str(uid)


def _valid(header: Dataset, keyword: str) -> str:
    """Blank in place of what anonymisers leave, such as a birth date of "ANON"."""
    try:
        text = str(header[keyword].value) if header[keyword].VM == 1 else ""
        validate_value(dictionary_VR(keyword), text, config.RAISE)
    except DAMAGE:
        return ""
    return text if re.fullmatch(COPIED[keyword], text) and all(one >= " " for one in text) else ""
