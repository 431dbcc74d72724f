"""What all our DICOM objects share: their patient and study, their maker and their references."""

import unicodedata
from importlib.metadata import version
from typing import Any

import highdicom
from pydicom.dataset import Dataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from ribvert.formats.dicom.sources import Image, Sources

MAKER = "ribvert"
VERSION = version(MAKER)
UTF_8 = "ISO_IR 192"
NAME_BYTES = 63  # and a caret
SERIES_NUMBERS = {"ribs": 9001, "fractures": 9002, "report": 9003}


def new_instance(sources: Sources, sop_class: str, modality: str, content: str, by: str | None) -> Dataset:
    """The only instance of a new series in the sources' study."""
    dataset = highdicom.SOPClass(
        study_instance_uid=sources.study,
        series_instance_uid=new_uid(),
        series_number=SERIES_NUMBERS[content],
        sop_instance_uid=new_uid(),
        sop_class_uid=sop_class,
        instance_number=1,
        modality=modality,
        manufacturer=MAKER,
        manufacturer_model_name=MAKER,
        software_versions=VERSION,
        device_serial_number="none",
        transfer_syntax_uid=ExplicitVRLittleEndian,
        series_description=f"{MAKER} {content} ({'automatic' if by is None else 'corrected'})",
    )
    dataset.SpecificCharacterSet = UTF_8
    dataset.SeriesDate, dataset.SeriesTime = dataset.ContentDate, dataset.ContentTime
    dataset.update(item(**sources.patient))
    return dataset


def new_uid() -> str:
    return generate_uid(prefix=None)


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def reference(image: Image, **more: Any) -> Dataset:
    return item(ReferencedSOPClassUID=image.sop_class, ReferencedSOPInstanceUID=image.uid, **more)


def plain(text: str) -> str:
    """On one line, without the characters that DICOM text cannot hold."""
    return " ".join("".join(" " if unicodedata.category(one) in ("Cc", "Cs") else one for one in text).split())


def person_name(text: str) -> str:
    """Free text as a family name alone."""
    name = plain(text.translate(dict.fromkeys(b"^=\\", " ")))
    return f"{name.encode()[:NAME_BYTES].decode(errors='ignore').strip() or 'unknown'}^"
