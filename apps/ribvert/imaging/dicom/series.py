"""Sorting DICOM files into stacks of parallel slices, from their headers alone."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from ribvert.errors import InputError
from ribvert.imaging.dicom.files import DAMAGE, File, files_in, read_header
from ribvert.imaging.geometry import Points, slice_axes

MIN_SLICES = 3
SAME_AXES_MM = 2e-3
NOT_SCANS = ("SEG", "RTDOSE")
ANATOMICAL = ("CT", "MR")


@dataclass(frozen=True, eq=False, kw_only=True)
class Slice:
    file: File
    frame: int
    size: tuple[int, int]  # columns and rows
    axes: NDArray[np.float64]  # see `slice_axes`
    position: Points
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Series:
    """Parallel slices of one DICOM series, in no particular order."""

    number: int
    modality: str | None
    slices: tuple[Slice, ...]
    warnings: tuple[str, ...] = ()


def find_series(path: Path) -> list[Series]:
    """The volumes in a folder, a zip or a multi-frame file, without the scouts, reports and other files beside them."""
    stacks: dict[tuple[str, int, str], list[list[Slice]]] = defaultdict(list)
    readable = damaged = 0
    for file in files_in(path):
        try:
            if (header := read_header(file)) is not None:
                for found in _slices(file, header):
                    _add(found, stacks[_series_key(header)])
                readable += 1
        except DAMAGE:
            damaged += 1
    warnings = (f"{damaged} of the files could not be read and were left out.",) if damaged else ()
    volumes = [
        Series(number=number, modality=modality or None, slices=tuple(stack), warnings=warnings)
        for (_, number, modality), parts in stacks.items()
        for stack in parts
        if len({tuple(part.position) for part in stack}) >= MIN_SLICES
    ]
    if not volumes:
        raise InputError(_why_none(path, readable, damaged))
    return sorted([one for one in volumes if one.modality in ANATOMICAL] or volumes, key=lambda one: one.number)


def _why_none(path: Path, readable: int, damaged: int) -> str:
    if damaged:
        return "The DICOM files are cut short, damaged or not readable."
    if readable == 1 and path.is_file():
        return "The DICOM file holds no volume; give the folder with the whole series."
    if readable:
        return f"The DICOM files hold no series of at least {MIN_SLICES} slices with a position and an orientation."
    if path.is_dir() or path.suffix.lower() == ".zip":
        return "There are no DICOM files inside; give NIfTI, NRRD and MHA scans by their own file names."
    return "The file is not DICOM, and its name does not end in .nii.gz, .nii, .nrrd, .mha or .zip."


def _series_key(header: Dataset) -> tuple[str, int, str]:
    return str(header.get("SeriesInstanceUID")), int(header.get("SeriesNumber") or 0), str(header.get("Modality") or "")


def _add(new: Slice, stacks: list[list[Slice]]) -> None:
    for stack in stacks:
        if stack[0].size == new.size and np.abs(stack[0].axes - new.axes).max() < SAME_AXES_MM:
            stack.append(new)
            return
    stacks.append([new])


def _slices(file: File, header: Dataset) -> list[Slice]:
    """The file's frames that have a place in the patient."""
    if "LOCALIZER" in (header.get("ImageType") or ()) or header.get("Modality") in NOT_SCANS:
        return []
    if header.get("SamplesPerPixel") != 1:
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
                    axes=slice_axes(_numbers(cosines, 6), _numbers(spacing, 2)),
                    position=_numbers(position, 3),
                    slope=float(_value(sources, "PixelValueTransformationSequence", "RescaleSlope") or 1),
                    intercept=float(_value(sources, "PixelValueTransformationSequence", "RescaleIntercept") or 0),
                )
            )
    return slices


def _value(sources: tuple[Dataset, ...], group: str, keyword: str) -> Any:
    """An attribute from the first source that has it. Enhanced files keep it in a functional group."""
    for source in sources:
        holder = source[group][0] if group in source else source
        if keyword in holder:
            return holder[keyword].value
    return None


def _numbers(values: Any, count: int) -> NDArray[np.float64]:
    return np.asarray_chkfinite(list(values), dtype=float).reshape(count)
