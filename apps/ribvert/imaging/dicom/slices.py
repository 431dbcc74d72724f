"""What a DICOM header says about each of its frames."""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from ribvert.imaging.dicom.containers import File
from ribvert.imaging.dicom.files import DAMAGE
from ribvert.imaging.geometry import Points, slice_axes

NOT_SCANS = ("SEG", "RTDOSE")
ANATOMICAL = ("CT", "MR")

type Key = tuple[str, int, str]  # a series' UID, number and modality


class Origin(IntEnum):
    """How an image came about, from the most to the least likely to be a slice."""

    ACQUIRED = 0
    DERIVED = 1
    CAPTURED = 2


@dataclass(frozen=True, order=True)
class Contrast:
    """What tells apart the MR images that one series has at one position."""

    echo_ms: float = 0.0
    image_type: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Slice:
    file: File
    frame: int
    size: tuple[int, int]  # columns and rows
    axes: NDArray[np.float64]  # see `slice_axes`
    position: Points
    slope: float
    intercept: float
    contrast: Contrast = field(default_factory=Contrast)
    origin: Origin = Origin.ACQUIRED
    padding: tuple[int, int] | None = None  # the range of stored values outside a CT's field of view

    @property
    def rescaled_padding(self) -> tuple[float, float] | None:
        """With half a step to spare at each end."""
        if self.padding is None:
            return None
        low, high = sorted(value * self.slope + self.intercept for value in self.padding)
        return low - abs(self.slope) / 2, high + abs(self.slope) / 2


def may_be_scan(header: Dataset) -> bool:
    return header.get("Modality") not in NOT_SCANS and header.get("SamplesPerPixel") == 1


def placed_slices(file: File, header: Dataset) -> list[Slice]:
    """The file's frames that have a place in the patient."""
    if not may_be_scan(header):
        return []
    shared = header.get("SharedFunctionalGroupsSequence") or ()
    frames = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
    slices = []
    for frame, own in enumerate(frames):
        sources = (own, *shared, header)
        position = _value(sources, "PlanePositionSequence", "ImagePositionPatient")
        cosines = _value(sources, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = _value(sources, "PixelMeasuresSequence", "PixelSpacing")
        if position and cosines and spacing:
            slices.append(
                Slice(
                    file=file,
                    frame=frame,
                    size=(int(header.Columns), int(header.Rows)),
                    axes=slice_axes(numbers(cosines, 6), numbers(spacing, 2)),
                    position=numbers(position, 3),
                    slope=float(_value(sources, "PixelValueTransformationSequence", "RescaleSlope") or 1),
                    intercept=float(_value(sources, "PixelValueTransformationSequence", "RescaleIntercept") or 0),
                    contrast=_contrast(sources) if header.get("Modality") == "MR" else Contrast(),
                    origin=origin_of(header),
                    padding=_padding(header) if header.get("Modality") == "CT" else None,
                )
            )
    return slices


def origin_of(header: Dataset) -> Origin:
    if str(header.get("SOPClassUID")).startswith(SecondaryCaptureImageStorage):
        return Origin.CAPTURED
    codes = header.get("ImageType") or ()
    return Origin.DERIVED if "DERIVED" in codes or "SECONDARY" in codes else Origin.ACQUIRED


def _padding(header: Dataset) -> tuple[int, int] | None:
    """Writers mix up signed and unsigned here, so the 16 bits are read as the pixels are."""
    with suppress(*DAMAGE):
        if (value := header.get("PixelPaddingValue")) is not None:
            limit = header.get("PixelPaddingRangeLimit")
            ends = np.array([value, value if limit is None else limit], int)
            ends = ends.astype(np.int16 if header.PixelRepresentation else np.uint16)
            return int(ends[0]), int(ends[1])
    return None


def _contrast(sources: tuple[Dataset, ...]) -> Contrast:
    echo_ms = _value(sources, "MREchoSequence", "EffectiveEchoTime") or sources[-1].get("EchoTime")
    codes = _value(sources, "MRImageFrameTypeSequence", "FrameType") or sources[-1].get("ImageType")
    return Contrast(round(float(echo_ms or 0), 1), tuple(codes or ()))


def _value(sources: tuple[Dataset, ...], group: str, keyword: str) -> Any:
    """An attribute from the first source that has it. Enhanced files keep it in a functional group."""
    for source in sources:
        holder = source[group][0] if group in source else source
        if keyword in holder:
            return holder[keyword].value
    return None


def numbers(values: Any, count: int) -> NDArray[np.float64]:
    return np.asarray_chkfinite(list(values), dtype=float).reshape(count)
