"""Sorting DICOM files into stacks of parallel slices, or else pictures, from their headers alone."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from ribvert.errors import InputError
from ribvert.imaging.dicom.census import worth_parsing
from ribvert.imaging.dicom.containers import File, files_in
from ribvert.imaging.dicom.files import DAMAGE, read_header
from ribvert.imaging.dicom.loose import UNJOINED, Run, has_unjoined, joined, loose_slices
from ribvert.imaging.dicom.order import MIN_SLICES, count_positions
from ribvert.imaging.dicom.parsing import OverlongError, frames_excess
from ribvert.imaging.dicom.picture import Kind, Picture, picture_kind
from ribvert.imaging.dicom.slices import ANATOMICAL, Contrast, Key, Slice, may_be_scan, placed_slices
from ribvert.imaging.dicom.stacks import split_warnings, stacks_of

MOST = 0.8
MOST_OVERLONG = 1  # files that may be left out for their length, as each is slow to give up on
SERIAL = re.compile(r"[\da-f]+")  # what differs between the names of slices: a count, a UID or a hash
# The codes that makers put in ImageType.
DIXON = {
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "in_phase": {"IP", "IN_PHASE"},
    "opposed_phase": {"OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE"},
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Series:
    """Parallel slices of one DICOM series, in no particular order."""

    number: int
    modality: str | None
    slices: tuple[Slice, ...]
    dixon: str | None = None  # a key of `DIXON`, where the series holds several such images
    warnings: tuple[str, ...] = ()
    excess: str | None = None  # why it is too large to read, in which case its slices are not listed


def find_series(path: Path) -> list[Series] | list[Picture]:
    """The volumes in a folder, a zip or a file, without the scouts, reports and other files beside them.

    Pictures count only where there is no volume.
    """
    slices: dict[Key, list[Slice]] = defaultdict(list)
    pictures: list[tuple[Key, bool, Picture]] = []
    too_large: list[Series] = []
    images: list[File] = []
    clutter: list[File] = []
    readable = damaged = overlong = 0
    for file, excess in worth_parsing(files_in(path)):
        try:
            if (header := read_header(file)) is None:
                clutter.append(file)
                continue
            if "Rows" in header:
                images.append(file)
            key, scout = _series_key(header), "LOCALIZER" in (header.get("ImageType") or ())
            if (reason := excess or frames_excess(header)) and may_be_scan(header) and not scout:
                too_large.append(Series(number=key[1], modality=key[2] or None, slices=(), excess=reason))
                continue
            slices[key] += [] if scout else placed_slices(file, header)
            if (kind := picture_kind(file, header)) is not None:
                instance = 0 if kind == Kind.SLICE else int(header.get("InstanceNumber") or 0)
                pictures.append((key, scout, Picture(number=key[1], instance=instance, kind=kind, file=file)))
            readable += 1
        except DAMAGE as error:
            damaged, overlong = damaged + 1, overlong + isinstance(error, OverlongError)
            if overlong > MOST_OVERLONG:
                raise
    damaged += _named_alike(clutter, images)
    warnings = (f"{damaged} of the files could not be read and were left out.",) if damaged else ()
    loose = loose_slices(slices)
    runs = joined(loose)
    unjoined = (UNJOINED,) if has_unjoined(loose, runs) else ()
    if volumes := _volumes(slices, runs, too_large):
        return [replace(one, warnings=(*warnings, *unjoined, *one.warnings)) for one in volumes]
    if unjoined:
        raise InputError(UNJOINED)
    if chosen := _pictures(pictures, readable, damaged):
        return [replace(one, warnings=warnings) for one in chosen]
    raise OverlongError if overlong else InputError(_why_none(path, readable, damaged))


def _named_alike(clutter: list[File], images: list[File]) -> int:
    """Only its name tells a slice that was emptied or overwritten from any other file."""
    patterns = {SERIAL.sub("0", file.name) for file in images}
    return sum(SERIAL.sub("0", file.name) in patterns for file in clutter)


def _volumes(slices: dict[Key, list[Slice]], runs: list[Run], too_large: list[Series]) -> list[Series]:
    stacks = {key: stacks_of(own) for key, own in slices.items()}
    found = {
        key: [
            one
            for stack in parts
            if len(stack) >= MIN_SLICES
            for one in _series_in(key, stack, split_warnings(stack, parts))
        ]
        for key, parts in stacks.items()
    }
    for key, stack, warnings in runs:
        found[key] += _series_in(key, stack, warnings)
    volumes = [one for key in found if not _is_localiser(key, stacks[key]) for one in found[key]] + too_large
    volumes = volumes or [one for several in found.values() for one in several]
    return sorted([one for one in volumes if one.modality in ANATOMICAL] or volumes, key=lambda one: one.number)


def _is_localiser(key: Key, stacks: list[list[Slice]]) -> bool:
    """Not every maker marks an MR localiser as one. It has all three planes, and no one of them is most of it."""
    planes = Counter(int(np.abs(one.axes[:, 2]).argmax()) for stack in stacks for one in stack)
    return key[2] == "MR" and len(planes) == 3 and max(planes.values()) < MOST * planes.total()


def _series_in(key: Key, stack: list[Slice], warnings: tuple[str, ...]) -> list[Series]:
    """A stack as one volume, or as one for each echo or Dixon image where each of those has most of its positions."""
    if (positions := count_positions(stack)) < MIN_SLICES:
        return []
    whole = Series(number=key[1], modality=key[2] or None, slices=tuple(stack), warnings=warnings)
    parts: dict[Contrast, list[Slice]] = defaultdict(list)
    for one in stack:
        parts[one.contrast].append(one)
    if len(parts) == 1 or min(map(count_positions, parts.values())) < MOST * positions:
        return [whole]
    return [replace(whole, slices=tuple(parts[contrast]), dixon=_dixon(contrast)) for contrast in sorted(parts)]


def _dixon(contrast: Contrast) -> str | None:
    return next((name for name, codes in DIXON.items() if codes.intersection(contrast.image_type)), None)


def _pictures(found: list[tuple[Key, bool, Picture]], readable: int, damaged: int) -> list[Picture]:
    """The pictures of the likeliest kind. A CT or MR slice must be its whole series, and a scout the only file."""
    sizes = Counter(key for key, _, _ in found)
    pictures = [
        one
        for key, scout, one in found
        if one.kind != Kind.SLICE or (sizes[key] == 1 and not damaged and (readable == 1 or not scout))
    ]
    kind = min((one.kind for one in pictures), default=None)
    if kind == Kind.CAPTURE and any(one.kind == Kind.SLICE for _, _, one in found):
        return []  # it only accompanies a series that cannot be read
    return sorted((one for one in pictures if one.kind == kind), key=lambda one: (one.number, one.instance))


def _why_none(path: Path, readable: int, damaged: int) -> str:
    if damaged:
        return "The DICOM files are cut short, damaged or not readable."
    if readable == 1 and path.is_file():
        return "The DICOM file holds no volume, radiograph or placed slice; give the folder with the whole series."
    if readable:
        return f"The DICOM files hold no series of at least {MIN_SLICES} slices with a position and an orientation."
    if path.is_dir() or path.suffix.lower() == ".zip":
        return "There are no DICOM files inside; give other scans and pictures by their own file names."
    return "The file is not DICOM, and its name does not end in .nii.gz, .nii, .nrrd, .mha, .png, .jpg, .tif or .zip."


def _series_key(header: Dataset) -> Key:
    return str(header.get("SeriesInstanceUID")), int(header.get("SeriesNumber") or 0), str(header.get("Modality") or "")
