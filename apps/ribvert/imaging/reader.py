"""The one way from a file, a DICOM folder or an image in memory to a checked `Scan`.

Messages name no path and quote no free text from a header, since either may hold a patient's name.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from nibabel import Nifti1Pair
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.bitmap import read_bitmap
from ribvert.imaging.dicom.picture import Picture, read_picture
from ribvert.imaging.dicom.series import Series, find_series
from ribvert.imaging.dicom.volume import read_series
from ribvert.imaging.geometry import Grid
from ribvert.imaging.itk import from_itk
from ribvert.imaging.metaimage import read_metaimage
from ribvert.imaging.nifti import from_nibabel, read_nifti
from ribvert.imaging.nrrd import read_nrrd
from ribvert.imaging.picture import finite, slice_as_picture
from ribvert.imaging.scan import Scan

type Source = str | os.PathLike[str] | sitk.Image | Nifti1Pair | Series | Picture | Scan

VOLUME_READERS = {".nii.gz": read_nifti, ".nii": read_nifti, ".nrrd": read_nrrd, ".mha": read_metaimage}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
READERS: dict[str, Callable[[Path], Scan]] = {**VOLUME_READERS, **dict.fromkeys(PICTURE_SUFFIXES, read_bitmap)}
CONTAINER_SUFFIXES = (".zip", ".dcm")
MIN_SPACING_MM = 0.02
MAX_LENGTH_MM = 3000.0
MIN_UNIT_VOLUME = 0.5  # of the three axis directions; a gantry tilted by 30 degrees gives 0.87


def read_scan(source: Source) -> Scan:
    """Read one volume or picture with its values as stored and rescaled, or raise `InputError`."""
    with _as_input_errors():
        return _checked(_read(source))


def read_volume(source: Source) -> tuple[NDArray[Any], Grid]:
    """The voxels, indexed [i, j, k], and the grid of any volume, such as a label map."""
    scan = read_scan(source)
    return scan.voxels, scan.grid


def list_scans(path: str | os.PathLike[str]) -> list[tuple[str, Path | Series | Picture]]:
    """The name and source of each scan at a path. Only DICOM can hold several, and they are named by series."""
    path = Path(path)
    with _as_input_errors():
        if not path.exists():
            raise InputError("There is no such file or folder.")
        if path.is_file() and not path.stat().st_size:
            raise InputError("The file is empty.")
        suffix = _suffix(path)
        name = path.name[: -len(suffix)] if suffix else Path(os.path.abspath(path)).name  # noqa: PTH100 (keeps a link's name)
        if suffix in READERS:
            return [(name, path)]
        found = find_series(path)
    return list(zip(_names(name, found), found, strict=True))


def _names(name: str, found: Sequence[Series | Picture]) -> list[str]:
    """Scans that share a series number, such as two views or two echoes, are counted from 1."""
    if len(found) == 1:
        return [name]
    names = [
        f"{name}_series_{one.number}" + (f"_{one.dixon}" if isinstance(one, Series) and one.dixon else "")
        for one in found
    ]
    totals = Counter(names)
    return [one if totals[one] == 1 else f"{one}_{names[: k + 1].count(one)}" for k, one in enumerate(names)]


def _suffix(path: Path) -> str:
    known = (suffix for suffix in (*READERS, *CONTAINER_SUFFIXES) if path.name.lower().endswith(suffix))
    return next(known, "") if path.is_file() else ""


def _read(source: Source) -> Scan:
    if isinstance(source, str | os.PathLike):
        (_, found), *others = list_scans(source)
        if others:
            kind = "pictures" if isinstance(found, Picture) else "series"
            raise InputError(
                f"The DICOM files hold {len(others) + 1} {kind}; give one, or use `ribvert analyze` for all."
            )
        return _laid_out(READERS[_suffix(found)](found)) if isinstance(found, Path) else _read(found)
    if isinstance(source, Series):
        return read_series(source)
    if isinstance(source, Picture):
        return read_picture(source)
    if isinstance(source, sitk.Image):
        return _laid_out(from_itk(source))
    if isinstance(source, Nifti1Pair):
        return _laid_out(from_nibabel(source))
    if isinstance(source, Scan):
        return source
    raise InputError(f"Expected a path, a SimpleITK image or a nibabel NIfTI image, got {type(source).__name__}.")


def _laid_out(scan: Scan) -> Scan:
    return slice_as_picture(scan) if 1 in scan.grid.shape and scan.units == "mm" else scan


def _checked(scan: Scan) -> Scan:
    grid = scan.grid
    if scan.voxels.dtype.kind not in "iuf":
        raise InputError("The voxels are colours or complex numbers, where one real number each is needed.")
    if not np.isfinite(grid.index_to_lps).all() or not grid.spacing_mm.all():
        raise InputError("The header's voxel size or position is zero or not a number.")
    steps = grid.spacing_mm[: 2 if scan.is_picture else 3]
    lengths = steps * grid.shape[: len(steps)]
    if scan.units == "mm" and (steps.min() < MIN_SPACING_MM or lengths.max() > MAX_LENGTH_MM):
        size = " x ".join(f"{length:.4g}" for length in lengths)
        raise InputError(f"The header makes the scan {size} mm, so its voxel size or units are wrong.")
    if abs(np.linalg.det(grid.directions)) < MIN_UNIT_VOLUME:
        raise InputError("The header's axes are nearly parallel, so they do not describe a volume.")
    if scan.is_picture:
        return finite(scan)
    if np.array_equal(np.abs(grid.index_to_lps), np.eye(4)):
        return scan.warned(
            "The header has only default geometry (1 mm voxels at the origin), so check sides and sizes."
        )
    return scan


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"The file cannot be read: {(error.strerror or 'it is damaged').lower()}.") from error
