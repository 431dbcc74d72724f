"""MONAI Label's folder of studies, changed so that no upload or submission destroys an earlier one."""

import json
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

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.itk import to_itk
from ribvert.imaging.reader import read_volume

EXTENSIONS = (".nii.gz", ".nii", ".nrrd", ".mha")
OWN_FOLDER = ".ribvert"
SAME_PLACE_MM = 0.1
MAX_NAME_BYTES = 200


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
            files = (self._folder / f"{image_id}{extension}" for extension in EXTENSIONS)
            stored = next(filter(Path.exists, files), None)
            if stored is None:
                super().add_image(image_id, image_filename, image_info)
            elif not _same_scan(voxels, grid, *read_volume(stored)):
                raise InputError(f"A different scan is already called {image_id!r}: open this one under another name.")
        return image_id

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        """Store a label map that covers its scan, keeping a copy of the one that it replaces."""
        _check_name("tag", label_tag)
        if not _same_place(read_volume(label_filename)[1], read_volume(self.get_image_uri(image_id))[1]):
            raise InputError(f"The label map is not on the grid of the scan called {image_id!r}.")
        with self._writing:
            if previous := self.get_label_uri(image_id, label_tag):
                kept = self._folder / OWN_FOLDER / "replaced" / label_tag / image_id / str(time.time_ns())
                kept.mkdir(parents=True)
                shutil.copyfile(previous, kept / Path(previous).name)
                (kept / "info.json").write_text(json.dumps(self.get_label_info(image_id, label_tag)), encoding="utf-8")
            return str(super().save_label(image_id, label_filename, label_tag, label_info))

    def _list_files(self, path: str, patterns: list[str]) -> dict[str, str]:
        """Hidden files, such as the `._` companions that macOS writes, are not scans."""
        return {name: file for name, file in super()._list_files(path, patterns).items() if not name.startswith(".")}


def _check_name(kind: str, name: str) -> None:
    """Spaces and colons are allowed, because Slicer names a scan after its series."""
    plain = name.isprintable() and "\\" not in name and not name.startswith(".") and Path(name).name == name
    if not plain or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise InputError(f"A {kind} must be 1 to {MAX_NAME_BYTES} bytes with no slash or leading dot, got {name!r}.")


def _same_place(first: Grid, second: Grid) -> bool:
    """Whatever the order and direction of their axes, since Slicer reverses one when it loads a left-handed grid."""
    gap_mm = cdist(first.corners(), second.corners()).min(axis=1).max()
    return sorted(first.shape) == sorted(second.shape) and bool(gap_mm < SAME_PLACE_MM)


def _same_scan(voxels: NDArray[Any], grid: Grid, other_voxels: NDArray[Any], other_grid: Grid) -> bool:
    if not _same_place(grid, other_grid):
        return False
    first, second = (sitk.DICOMOrient(to_itk(*scan), "LPS") for scan in [(voxels, grid), (other_voxels, other_grid)])
    return np.array_equal(sitk.GetArrayViewFromImage(first), sitk.GetArrayViewFromImage(second), equal_nan=True)
