"""The scans in a folder tree, without the masks, previews and results beside them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from ribvert.cohort.entry import Entry
from ribvert.formats.results import FILES, FINDINGS
from ribvert.imaging.dicom.containers import File, files_in
from ribvert.imaging.dicom.files import DAMAGE, read_header
from ribvert.imaging.dicom.slices import may_be_scan
from ribvert.imaging.reader import CONTAINER_SUFFIXES, PICTURE_SUFFIXES, READERS, VOLUME_READERS
from ribvert.imaging.scan import Scan

MASK = r"label(map)?s?|masks?|msk|segs?|segmentations?|gt"
MASK_FILE = re.compile(rf"(?<![a-z])({MASK})(?![a-z])", re.IGNORECASE)
MASK_FOLDER = re.compile(rf"({MASK})[-_ ]?(tr|ts|train|val|test)?|derivatives|__macosx", re.IGNORECASE)
PREVIEW = re.compile(r"(?<![a-z])(preview|thumb(nail)?|snapshot|snp|screenshot)s?(?![a-z])", re.IGNORECASE)
SUFFIX = re.compile(f"({'|'.join(map(re.escape, (*READERS, *CONTAINER_SUFFIXES)))})$", re.IGNORECASE)
NAMED = (*READERS, ".zip")  # any other file may be DICOM
UNREAD = (".mhd", ".nhdr", ".hdr", ".mgz", ".mnc", ".bmp", ".dcm.gz", ".tar", ".tar.gz", ".tgz", ".7z")
SLICED = ("CT", "MR", "PT")
MOST_LABELS, FLAT_SHARE = 128, 0.9


@dataclass(frozen=True)
class _Glance:
    """Of one DICOM image."""

    patient: str = ""
    study: str = ""
    series: str = ""
    number: str = ""
    is_slice: bool = False


DAMAGED = _Glance()


@dataclass
class _Found:
    entries: list[Entry] = field(default_factory=list)
    glances: set[_Glance] = field(default_factory=set)
    mixed: bool = False  # it has scans that reading it as a DICOM folder would miss

    @property
    def is_one_patients_dicom(self) -> bool:
        """Patients who were all given one name still show, as two studies that use one series number."""
        known = self.glances - {DAMAGED}
        if self.mixed or not self.glances or len({one.patient for one in known}) > 1:
            return False
        return not any(
            a.number == b.number and a.series != b.series and a.study != b.study for a, b in combinations(known, 2)
        )

    def as_one(self, whole: Entry) -> list[Entry]:
        """The DICOM folder, and what reading it leaves out."""
        rest = (
            one for one in self.entries if one.excuse or one.fault or (_is_picture(one.path) and one.path.is_file())
        )
        beside = "It is a picture in one patient's DICOM folder."
        return [whole, *(replace(one, excuse=one.excuse or one.fault or beside, fault="") for one in rest)]


def entries_under(path: Path, out: Path) -> list[Entry]:
    """A file, one patient's DICOM folder and a folder with nothing in it are each their own only scan."""
    if not path.is_dir():
        return [Entry(path)]
    found = _walk(path, {path.resolve(), out.resolve()})
    if found.is_one_patients_dicom or not found.entries:
        return found.as_one(Entry(path))
    if all(one.excuse for one in found.entries):
        first = found.entries[0]
        return [Entry(path, fault=f"All in the folder is left out, such as {first.path.name}. {first.excuse}")]
    return found.entries


def stem(path: Path) -> str:
    return path.name if path.is_dir() else SUFFIX.sub("", path.name)


def is_label_map(scan: Scan) -> bool:
    """A few values from 0 up, in flat regions."""
    rows = scan.voxels[:, ::5, ::5]
    return bool(rows.min() == 0 and np.mean(rows[1:] == rows[:-1]) > FLAT_SHARE and len(np.unique(rows)) <= MOST_LABELS)


def _walk(folder: Path, barred: set[Path]) -> _Found:
    """`barred` has the folders above this one too, as a link may lead back to them."""
    try:
        children = sorted((one for one in folder.iterdir() if not one.name.startswith(".")), key=lambda one: one.name)
    except OSError as error:
        return _Found([Entry(folder, fault=f"The folder cannot be read: {error.strerror}.")])
    own = FILES if folder / FINDINGS in children else ()
    folders = {one: one.resolve() for one in children if one.is_dir()}
    found = _among(folder, [one for one in children if one not in folders and one.name not in own])
    for child, real in folders.items():
        if real in barred:
            continue
        if MASK_FOLDER.fullmatch(child.name):
            found.entries.append(Entry(child, excuse="It is named as a folder of masks."))
            continue
        below = _walk(child, barred | {real})
        found.entries += below.as_one(Entry(child, chanced_on=True)) if below.is_one_patients_dicom else below.entries
        found.glances |= below.glances
        found.mixed |= below.mixed or (child.is_symlink() and bool(below.glances))
    return found


def _among(folder: Path, files: Sequence[Path]) -> _Found:
    """Of a series' folder only two files are opened."""
    others = [one for one in files if not one.name.lower().endswith(NAMED) and one.is_file()]
    glances = {first, _first(reversed(others)) or first} if (first := _first(others)) else set()
    entries = [Entry(folder, chanced_on=True, shallow=True)]
    if not (sliced := any(one.is_slice for one in glances)):  # films and whole volumes are a scan each
        each = {one: glance for one in others if glances and (glance := _first([one]))}
        glances = set(each.values())
        if glances != {DAMAGED} or len(each) == 1:
            alone = [Entry(one, chanced_on=True) for one, glance in each.items() if not glance.is_slice]
            entries = alone + entries * (len(alone) < len(each))
    volumes = {stem(one) for one in files if one.name.lower().endswith(tuple(VOLUME_READERS))}
    named = [
        Entry(one, chanced_on=True, excuse="It lies among DICOM slices." if sliced else _excuse(one, volumes))
        for one in files
        if one.name.lower().endswith(NAMED)
    ]
    entries += [Entry(one, excuse="Its format is not read.") for one in others if one.name.lower().endswith(UNREAD)]
    return _Found(entries + named, glances, any(not (one.excuse or _is_picture(one.path)) for one in named))


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in PICTURE_SUFFIXES


def _excuse(file: Path, volumes: set[str]) -> str:
    if MASK_FILE.search(file.name):
        return "It is named as a mask."
    if _is_picture(file) and (stem(file) in volumes or PREVIEW.search(file.name)):
        return "It is named as a preview."
    try:
        return "It holds no DICOM images." if file.suffix.lower() == ".zip" and not _first(files_in(file)) else ""
    except DAMAGE:  # reading it will say what is wrong
        return ""


def _first(files: Iterable[File]) -> _Glance | None:
    """The first image that can be read, or else a damaged one."""
    damaged = None
    for file in files:
        try:
            if (header := read_header(file)) is None and file.name.lower().endswith(".dcm"):
                damaged = DAMAGED
            elif header and may_be_scan(header):
                study = header.get("StudyInstanceUID")
                return _Glance(
                    patient=f"{header.get('PatientID') or study} {header.get('PatientName')}",
                    study=str(study or (file.parent if isinstance(file, Path) else "")),
                    series=str(header.get("SeriesInstanceUID")),
                    number=str(header.get("SeriesNumber")),
                    is_slice=header.get("Modality") in SLICED and int(header.get("NumberOfFrames") or 1) == 1,
                )
        except DAMAGE:
            damaged = DAMAGED
    return damaged
