"""Label maps, written on exactly the grid that they are given."""

from io import IOBase
from pathlib import Path
from typing import Any

import nibabel
import SimpleITK as sitk
from numpy.typing import NDArray

from ribvert.atomic import replacing
from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.itk import itk_name, to_itk
from ribvert.imaging.streams import GzipFile


def write_label_map(label_map: NDArray[Any], grid: Grid, path: str | Path) -> None:
    """Write integers indexed [i, j, k] in the format that the suffix names. The file appears whole or not at all."""
    path = Path(path)
    if label_map.shape != grid.shape:
        raise ValueError(f"The label map has shape {label_map.shape} but its grid has {grid.shape}.")
    write = next((write for suffix, write in WRITERS.items() if path.name.lower().endswith(suffix)), None)
    if write is None:
        raise InputError(f"A label map's name must end in one of {', '.join(WRITERS)}, got {path.suffix!r}.")
    with replacing(path) as draft:
        write(label_map, grid, draft)


def _write_nifti_gz(label_map: NDArray[Any], grid: Grid, path: Path) -> None:
    with path.open("wb") as file, GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        _stream_nifti(label_map, grid, stream)


def _write_nifti(label_map: NDArray[Any], grid: Grid, path: Path) -> None:
    with path.open("wb") as file:
        _stream_nifti(label_map, grid, file)


def _stream_nifti(label_map: NDArray[Any], grid: Grid, stream: IOBase) -> None:
    image = nibabel.Nifti1Image(label_map, grid.index_to_ras, dtype=label_map.dtype)
    image.set_qform(grid.index_to_ras, code="scanner")  # the nearest unsheared grid; the sform is exact
    image.set_sform(grid.index_to_ras, code="scanner")
    image.header.set_xyzt_units("mm")
    image.to_stream(stream)


def _write_with_itk(label_map: NDArray[Any], grid: Grid, path: Path) -> None:
    with itk_name(path) as name:
        sitk.WriteImage(to_itk(label_map, grid), name, useCompression=True, compressionLevel=1)


WRITERS = {".nii.gz": _write_nifti_gz, ".nii": _write_nifti, ".nrrd": _write_with_itk, ".mha": _write_with_itk}
