"""MONAI Label's folder of studies, changed so that no upload or submission destroys an earlier one."""

import json
import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from monailabel.datastore.local import LocalDatastore
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ribvert.atomic import replacing
from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.itk import to_itk
from ribvert.imaging.reader import READERS, VOLUME_READERS, read_scan, read_volume

EXTENSIONS = tuple(READERS)
OWN_FOLDER = ".ribvert"
SAME_PLACE_MM = 0.1
MAX_NAME_BYTES = 200
NOT_ON_WINDOWS = '<>:"|?*'


def extension_of(file_name: str) -> str:
    """Which of `EXTENSIONS` the name ends in, or the empty string."""
    return next((extension for extension in EXTENSIONS if file_name.lower().endswith(extension)), "")


class StudiesFolder(LocalDatastore):
    def __init__(self, folder: str) -> None:
        if not Path(folder).is_dir():
            raise InputError("The studies must be a folder of scans on this machine.")
        self._folder = Path(folder)
        self._writing = threading.Lock()
        super().__init__(folder, extensions=[f"*{extension}" for extension in EXTENSIONS], auto_reload=True)

    def add_image(self, image_id: str, image_filename: str, image_info: dict[str, Any]) -> str:
        """Store a new scan. The same scan again changes nothing, and a different one never takes a name in use."""
        _check_name("scan's name", image_id)
        voxels, grid = read_volume(image_filename)
        with self._writing:
            files = self._list_files(str(self._folder), [])
            stored = next((self._folder / file for file in files if self._to_id(file)[0] == image_id), None)
            if stored is None:
                super().add_image(image_id, image_filename, image_info)
            elif not _same_scan(voxels, grid, *read_volume(stored)):
                raise InputError(f"A different scan is already called {image_id!r}: open this one under another name.")
        return image_id

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        """Store a label map that covers its scan, keeping the one that it replaces."""
        _check_name("tag", label_tag)
        scan = read_scan(self.get_image_uri(image_id))
        if not _same_place(read_volume(label_filename)[1], scan.grid):
            raise InputError(f"The label map is not on the grid of the scan called {image_id!r}.")
        record = self._record(image_id, label_tag)
        with self._writing:
            files = (record.with_name(f"{image_id}{extension}") for extension in (*EXTENSIONS, record.suffix))
            previous = list(filter(Path.exists, files))
            kept = self._folder / OWN_FOLDER / "replaced" / label_tag / image_id / str(time.time_ns())
            for file in previous:
                kept.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, kept / file.name)
            super().save_label(image_id, label_filename, label_tag, label_info)
            info = self.get_label_info(image_id, label_tag)
            with replacing(record) as draft:
                draft.write_text(json.dumps({"scan_id": scan.fingerprint(), "info": info}), encoding="utf-8")
            for file in previous:
                if file.name not in (record.name, info["name"]):  # the earlier label, in another format
                    file.unlink()
        return image_id

    def _record(self, image_id: str, tag: str) -> Path:
        """Which scan a label belongs to, and what its values mean. Upstream's index forgets both when a scan moves."""
        return Path(self._datastore.label_path(tag), f"{image_id}.json")

    def _add_non_existing_labels(self, tag: str) -> int:
        """A scan that comes back gets its label whole. Another scan under its name does not get it."""
        self._init_from_datastore_file()
        unlabelled = [image_id for image_id, entry in self._datastore.objects.items() if tag not in entry.labels]
        added: int = super()._add_non_existing_labels(tag)
        for image_id in unlabelled:
            labels, record = self._datastore.objects[image_id].labels, self._record(image_id, tag)
            if tag in labels and record.exists():
                stored = json.loads(record.read_text(encoding="utf-8"))
                if _fingerprint(self.get_image_uri(image_id)) == stored["scan_id"]:
                    labels[tag].info = stored["info"]
                else:
                    del labels[tag]
                    added -= 1
        return added

    def _list_files(self, path: str, _patterns: list[str]) -> dict[str, str]:
        """Hidden files, such as the `._` companions that macOS writes, are not scans. Nor is a volume's preview."""
        names = sorted(file.name for file in Path(path).iterdir() if extension_of(file.name) and file.name[0] != ".")
        volumes = {self._to_id(name)[0] for name in names if extension_of(name) in VOLUME_READERS}
        return {
            name: name for name in names if extension_of(name) in VOLUME_READERS or self._to_id(name)[0] not in volumes
        }

    def _to_id(self, file: str) -> tuple[str, str]:
        """The id and the extension as it is spelt, in any case."""
        cut = len(file) - len(extension_of(file))
        return file[:cut], file[cut:]


def _fingerprint(path: str) -> str | None:
    try:
        return read_scan(path).fingerprint()
    except InputError:  # still being copied in, for one
        return None


def _check_name(kind: str, name: str) -> None:
    """Spaces and colons are allowed, because Slicer names a scan after its series."""
    plain = name.isprintable() and "\\" not in name and not name.startswith(".") and Path(name).name == name
    if not plain or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise InputError(f"A {kind} must be 1 to {MAX_NAME_BYTES} bytes with no slash or leading dot, got {name!r}.")
    if os.name == "nt" and set(name) & set(NOT_ON_WINDOWS):
        raise InputError(f"On Windows a {kind} cannot hold any of {NOT_ON_WINDOWS}, got {name!r}: rename it.")


def _same_place(first: Grid, second: Grid) -> bool:
    """Whatever the order and direction of their axes, since Slicer reverses one when it loads a left-handed grid."""
    gap_mm = cdist(first.corners(), second.corners()).min(axis=1).max()
    return sorted(first.shape) == sorted(second.shape) and bool(gap_mm < SAME_PLACE_MM)


def _same_scan(voxels: NDArray[Any], grid: Grid, other_voxels: NDArray[Any], other_grid: Grid) -> bool:
    if not _same_place(grid, other_grid):
        return False
    first, second = (sitk.DICOMOrient(to_itk(*scan), "LPS") for scan in [(voxels, grid), (other_voxels, other_grid)])
    return np.array_equal(sitk.GetArrayViewFromImage(first), sitk.GetArrayViewFromImage(second), equal_nan=True)
