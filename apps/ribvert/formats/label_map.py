"""Label maps, written on exactly the grid that they are given.

ITK's writers are not used: on a disk that fills, they can leave a file cut short and report nothing.
"""

from io import IOBase
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import isal_zlib
from numpy.typing import ArrayLike, NDArray

from ribvert.atomic import replacing
from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.metaimage import TYPES
from ribvert.imaging.streams import GzipFile

ZLIB, GZIP = 15, 31  # as `wbits`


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


def _write_nrrd(label_map: NDArray[Any], grid: Grid, path: Path) -> None:
    *axes, origin = (f"({_numbers(column, ',')})" for column in grid.index_to_lps[:3].T)
    header = {
        "type": {"float32": "float", "float64": "double"}.get(label_map.dtype.name, label_map.dtype.name),
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": _numbers(grid.shape),
        "space directions": " ".join(axes),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "gzip",
        "space origin": origin,
    }
    text = "".join(f"{key}: {value}\n" for key, value in header.items())
    path.write_bytes(f"NRRD0004\n{text}\n".encode() + _packed(label_map, GZIP))


def _write_metaimage(label_map: NDArray[Any], grid: Grid, path: Path) -> None:
    packed = _packed(label_map, ZLIB)
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": len(packed),
        "TransformMatrix": _numbers(grid.directions.T),
        "Offset": _numbers(grid.to_mm((0, 0, 0))),
        "ElementSpacing": _numbers(grid.spacing_mm),
        "DimSize": _numbers(grid.shape),
        "ElementType": next(name for name, code in TYPES.items() if code == label_map.dtype.str[1:]),
        "ElementDataFile": "LOCAL",
    }
    path.write_bytes("".join(f"{key} = {value}\n" for key, value in header.items()).encode() + packed)


def _numbers(values: ArrayLike, separator: str = " ") -> str:
    return separator.join(map(str, np.ravel(values).tolist()))


def _packed(label_map: NDArray[Any], container: int) -> bytes:
    packer, little = isal_zlib.compressobj(1, wbits=container), label_map.dtype.newbyteorder("<")
    return b"".join([*(packer.compress(plane.astype(little, order="C").data) for plane in label_map.T), packer.flush()])


WRITERS = {".nii.gz": _write_nifti_gz, ".nii": _write_nifti, ".nrrd": _write_nrrd, ".mha": _write_metaimage}
