"""The scans in a studies folder, by name."""

import hashlib
import itertools
import logging
import os
import shutil
import time
import unicodedata
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ribvert.archive.catalogue import Listed
from ribvert.atomic import PART, load_json, replacing, store, store_json
from ribvert.errors import InputError, NotFoundError
from ribvert.formats.label_map import write_label_map
from ribvert.formats.results import numbered
from ribvert.imaging.dicom.files import read_header
from ribvert.imaging.dicom.picture import Kind, Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.lattice import same_scan
from ribvert.imaging.reader import CONTAINER_SUFFIXES, READERS, VOLUME_READERS, list_scans, read_scan
from ribvert.imaging.scan import Scan

EXTENSIONS = tuple(READERS)  # volumes first
UPLOADS = (*EXTENSIONS, *CONTAINER_SUFFIXES)
OWN_FOLDERS = ("labels", "weights")
MAX_NAME_BYTES, LONGEST_LISTED_BYTES = 200, 238
SECOND_DICOM = ".dicom"
NOT_ON_WINDOWS = '<>:"|?*'
CONVERTED_KEPT = 20
SETTLED_NS = 2 * 10**9  # some file systems give two changes this close together one time
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identity:
    scan_id: str
    outline: str  # the same whichever way the axes are stored, and seldom the same for two scans
    patient: str | None  # a digest of DICOM's PatientID, where there is one


@dataclass(frozen=True)
class Place:
    path: Path  # a file, or what holds the DICOM
    stamp: str  # changes when that does
    series: Listed | None = field(default=None, compare=False)  # if it is an archive's

    @property
    def is_here(self) -> bool:
        return not self.series or self.path.exists()


def extension_of(file_name: str, extensions: tuple[str, ...] = EXTENSIONS) -> str:
    """Which of them the name ends in, or the empty string."""
    return next((extension for extension in extensions if file_name.lower().endswith(extension)), "")


def check_name(kind: str, name: str) -> None:
    """Spaces and colons are allowed, because Slicer names a scan after its series."""
    if not all(one.isprintable() or unicodedata.category(one) == "Zs" for one in name):
        raise InputError(f"A {kind} cannot hold control characters, got {name!r}.")
    plain = "\\" not in name and not name.startswith(".") and Path(name).name == name
    if not plain or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise InputError(f"A {kind} must be 1 to {MAX_NAME_BYTES} bytes with no slash or leading dot, got {name!r}.")
    if os.name == "nt" and set(name) & set(NOT_ON_WINDOWS):
        raise InputError(f"On Windows a {kind} cannot hold any of {NOT_ON_WINDOWS}, got {name!r}: rename it.")


class Scans:
    """What is slow to learn about a file is kept in `cache` until the file changes."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self._folder, self._cache = folder, cache
        self._series: dict[tuple[Path, int], dict[str, Place]] = {}
        self._listing: tuple[int | None, dict[str, Place]] = None, {}  # the last one, and the folder's time then

    def places(self, thorough: bool = False) -> dict[str, Place]:
        """Of several with one name, a volume has it before DICOM, and the others keep their suffix.

        A picture beside either is its preview, and is left out. `thorough` looks deep into folders.
        """
        files, changed = [], self._folder.stat().st_mtime_ns
        settled = time.time_ns() - changed > SETTLED_NS
        series: dict[str, Place] = {}
        for path in self._folder.iterdir():
            # Hidden files include the `._` companions that macOS writes.
            if not path.name.startswith(".") and path.name not in OWN_FOLDERS:
                with suppress(OSError):  # a broken link, or gone since
                    if (extension := extension_of(path.name)) and path.is_file():
                        files.append((EXTENSIONS.index(extension), path.name[: -len(extension)], path, _stamp(path)))
                    elif path.is_dir() or extension_of(path.name, CONTAINER_SUFFIXES):
                        series |= self._series_in(path, thorough)
        ranked = [(0 if _is_volume_file(path) else 2, at, name, Place(path, stamp)) for at, name, path, stamp in files]
        ranked += [(1, 0, name, place) for name, place in series.items()]
        places, first = {}, dict[str, int]()
        for kind, _, name, place in sorted(ranked, key=lambda one: (*one[:3], one[3].path)):
            if name not in first:
                places[_listed_as(name)], first[name] = place, kind
            elif kind < 2 or first[name] == 2:
                places.setdefault(_listed_as(name + SECOND_DICOM if kind == 1 else place.path.name), place)
        self._listing = changed if settled else None, places
        return dict(sorted(places.items()))

    def place(self, name: str) -> Place:
        """A file is looked up in the last listing while that holds, so that a pass over thousands lists them once."""
        changed, places = self._listing
        found = places.get(name) if changed == self._folder.stat().st_mtime_ns else None
        if not (found and extension_of(found.path.name) and found.path.is_file()):
            found = self.places().get(name)
        if found is None:
            raise NotFoundError(f"The studies folder has no scan called {name!r}.")
        return Place(found.path, _stamp(found.path))

    def fetch(self, name: str) -> None:
        """Have the scan on this machine, so that the models need not wait for it."""
        self.place(name)

    def read(self, name: str, place: Place | None = None) -> Scan:
        return read_scan(self.source(name, place or self.place(name)))

    def identity(self, name: str, place: Place | None = None, read: Scan | None = None) -> Identity:
        """It takes a reading of the scan, once, unless that is given."""
        place = place or self.place(name)

        def learn() -> dict[str, Any]:
            source = self.source(name, place)
            scan = read or read_scan(source)
            return {"scan_id": scan.fingerprint(), "outline": _outline(scan), "patient": _patient(source)}

        return Identity(**self._remembered(f"scan {name}", place.stamp, learn))

    def known_id(self, name: str, place: Place) -> str | None:
        known = load_json(self._note(f"scan {name}"))
        return known["value"].get("scan_id") if known and known["stamp"] == place.stamp else None

    def file(self, name: str) -> Path:
        """One file that a viewer can open. DICOM is converted, onto the grid that results have."""
        place = self.place(name)
        if place.path.is_file() and extension_of(place.path.name):
            return place.path
        folder = self._cache / "converted"
        converted = folder / f"{self.identity(name, place).scan_id}.nii.gz"
        if not converted.exists():
            folder.mkdir(parents=True, exist_ok=True)
            for old in sorted(folder.glob("[!.]*"), key=os.path.getmtime)[:-CONVERTED_KEPT]:
                old.unlink(missing_ok=True)
            scan = self.read(name, place)
            write_label_map(scan.voxels, scan.grid, converted)
        return converted

    def add(self, name: str, file: Path, rename: bool) -> str:
        """The name that the scan is stored under. If another has this one, `rename` allows `NAME_2` and so on.

        Each series in a zip becomes a scan, and the name is that of the first.
        """
        check_name("scan's name", name)
        found = list_scans(file)
        if any(_is_lone_slice(file, one) for _, one in found):
            raise InputError("The file is one slice of a DICOM series: upload the whole series as a zip.")
        scan, endings = read_scan(found[0][1]), [own.removeprefix(file.name.partition(".")[0]) for own, _ in found]
        self._cache.mkdir(parents=True, exist_ok=True)
        with FileLock(self._cache / "adding.lock"):
            places = self.places()
            suffix, files = extension_of(file.name, UPLOADS), (one.name for one in self._folder.iterdir())
            taken = {one.casefold() for one in (*places, *files)}  # some file systems ignore case
            for own in numbered(name):
                if not {(own + one).casefold() for one in ("", endings[0], suffix)} & taken:
                    store(self._folder / f"{own}{suffix}", file)
                    break
                with suppress(InputError):
                    scans = itertools.chain([scan], (read_scan(one) for _, one in found[1:]))
                    if all(self._holds(own + end, places, one) for end, one in zip(endings, scans, strict=True)):
                        break
                if not rename:
                    raise InputError(f"A different scan is already called {name!r}: give this one another name.")
        return own + endings[0]

    def _holds(self, name: str, places: dict[str, Place], scan: Scan) -> bool:
        """Whether the scan of that name is this one, however it was saved. That is noted for `is_same`."""
        if name not in places or (known := self.identity(name, places[name])).outline != _outline(scan):
            return False
        if is_same := same_scan(scan, self.read(name, places[name])):
            store_json(self._note(f"copy {scan.fingerprint()} of {known.scan_id}"), True)
        return is_same

    def is_same(self, scan_id: str, other: str) -> bool:
        """Whether `other` is that scan's id, or the id of a copy of it that was uploaded."""
        return other == scan_id or self._note(f"copy {other} of {scan_id}").exists()

    def link(self, name: str, file: Path, taken: Container[str], copy: bool) -> tuple[str, Place]:
        """Under the first of `NAME`, `NAME_2` and so on that is not `taken` in lower case."""
        check_name("scan's name", name)
        own = next(one for one in numbered(name) if one.casefold() not in taken)
        path = self._folder / (own + extension_of(file.name))
        with replacing(path, PART) as draft:
            for make in () if copy else (draft.hardlink_to, draft.symlink_to):
                with suppress(OSError):  # another file system, or one with no links
                    make(file.resolve())
                    break
            else:
                shutil.copy2(file, draft)
        return own, Place(path, _stamp(path))

    def namesake(self, name: str, scan_id: str, preferred: str) -> str:
        """Of the scans that were uploaded as `name`, the one with this id, or else the `preferred` one."""
        places = self.places()
        uploads = (preferred, *itertools.takewhile(places.__contains__, numbered(name)))
        return next((own for own in uploads if own in places and self.known_id(own, places[own]) == scan_id), preferred)

    def source(self, name: str, place: Place) -> Path | Series | Picture:
        found = {_listed_as(own): one for own, one in list_scans(place.path)}
        names = (name, name.removesuffix(SECOND_DICOM), name[: -len(extension_of(name))])
        if (source := next((found[one] for one in names if one in found), None)) is None:
            raise NotFoundError(f"The files of the scan called {name!r} have changed.")
        return source

    def _series_in(self, path: Path, thorough: bool) -> dict[str, Place]:
        def learn() -> dict[str, Any]:
            logger.info("Looking for DICOM in a new or changed folder")
            return {"names": [name for name, one in list_scans(path) if not _is_lone_slice(path, one)]}

        key = path, path.stat().st_mtime_ns
        if thorough or key not in self._series:
            place, names = Place(path, _stamp(path)), []
            with suppress(InputError):
                names = self._remembered(f"folder {path.name}", place.stamp, learn)["names"]
            self._series[key] = dict.fromkeys(names, place)
        return self._series[key]

    def _remembered(self, key: str, stamp: str, learn: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """A refusal is remembered too."""
        known = load_json(self._note(key))
        if not known or known["stamp"] != stamp:
            try:
                known = {"stamp": stamp, "value": learn()}
            except InputError as error:
                if isinstance(error.__cause__, OSError):  # which may pass
                    raise
                known = {"stamp": stamp, "value": {"error": str(error)}}
            store_json(self._note(key), known)
        if "error" in known["value"]:
            raise InputError(known["value"]["error"])
        return dict(known["value"])

    def _note(self, key: str) -> Path:
        return self._cache / "scans" / f"{digest(key)}.json"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _listed_as(name: str) -> str:
    """Its labels' folder has a longer name still, which must fit too."""
    if len(raw := sendable(name).encode()) <= LONGEST_LISTED_BYTES:
        return raw.decode()
    return f"{raw[:MAX_NAME_BYTES].decode(errors='ignore')}_{digest(name)}"


def sendable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="backslashreplace").decode().replace("\\udc", "%")


def _outline(scan: Scan) -> str:
    return f"{sorted(scan.grid.shape)} {np.count_nonzero(np.greater(scan.voxels, 0))}"


def _is_lone_slice(path: Path, found: Path | Series | Picture) -> bool:
    """A CT or MR slice beside the other scans belongs to a series that is not in a folder of its own."""
    return path.suffix.lower() == ".dcm" and getattr(found, "kind", None) == Kind.SLICE


def _is_volume_file(path: Path) -> bool:
    return bool(extension_of(path.name, tuple(VOLUME_READERS)))


def _stamp(path: Path) -> str:
    states = (one.stat() for one in (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]))
    return digest(str([(one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in states]))


def _patient(source: Path | Series | Picture) -> str | None:
    if isinstance(source, Path):
        return None
    header = read_header(source.slices[0].file if isinstance(source, Series) else source.file)
    patient = str(header.get("PatientID") or "").strip() if header else ""
    return digest(patient) if patient else None
