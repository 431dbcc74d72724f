"""NIfTI files, and nibabel images in memory."""

import io
import math
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.colour import grey
from ribvert.imaging.geometry import Grid, Shape
from ribvert.imaging.rescale import rescaled
from ribvert.imaging.scan import Scan, image_shape
from ribvert.imaging.streams import DAMAGED, STREAM_ERRORS, GzipFile, read_voxels

HEADERS: tuple[Any, ...] = (nibabel.Nifti1Header, nibabel.Nifti2Header)
GZIP_MAGIC = b"\x1f\x8b"
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by NIfTI's code; millimetres and "unknown" are 1
UNIT_BITS = 0b111
MAX_OFFSET_BYTES = 250 * 10**6  # the header with its extensions


def read_nifti(path: Path) -> Scan:
    """Inflate the voxels straight into their array, which takes half the time and memory of nibabel's own loader."""
    with path.open("rb") as file:
        stream = GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file
        try:
            header = _read_header(stream)
            shape, channels = _layout(header.get_data_shape())
            grid, warnings = _placement(header, shape, header.get_best_affine())
            if header.get_data_offset() > MAX_OFFSET_BYTES:
                raise InputError(f"The NIfTI header is past the limit of {MAX_OFFSET_BYTES // 10**6} MB.")
            stream.seek(max(header.get_data_offset(), header.single_vox_offset))
            stored = read_voxels(stream, (shape[0], shape[1], shape[2] * channels), header.get_data_dtype())
            slope, intercept = header.get_slope_inter()
        except InputError:
            raise
        except STREAM_ERRORS as error:
            raise InputError(DAMAGED) from error
        except (HeaderDataError, WrapStructError, KeyError, ValueError, OverflowError) as error:
            raise InputError("The NIfTI file has a damaged header.") from error
    return Scan(voxels=rescaled(_values(stored, shape), slope or 1, intercept or 0), grid=grid, warnings=warnings)


def from_nibabel(image: nibabel.Nifti1Pair) -> Scan:
    shape, _ = _layout(image.shape)
    grid, warnings = _placement(image.header, shape, image.affine)
    try:
        voxels = _values(np.asarray(image.dataobj), shape)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(DAMAGED) from error
    return Scan(voxels=voxels, grid=grid, warnings=warnings)


def _layout(sizes: tuple[int, ...]) -> tuple[Shape, int]:
    """The shape and the number of channels, which NIfTI keeps on its fifth axis."""
    channels = math.prod(sizes[4:])
    return image_shape(sizes[:4], channels), channels


def _values(stored: NDArray[Any], shape: Shape) -> NDArray[Any]:
    if stored.dtype.names and 1 in shape:  # the types RGB and RGBA
        return grey(structured_to_unstructured(stored).reshape(*shape, -1))
    return grey(stored.reshape((*shape, -1), order="F"))


def _read_header(stream: io.BufferedIOBase) -> Any:
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in HEADERS:
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr], check=False)
    raise InputError("The file is named as NIfTI but has no NIfTI header.")


def _placement(header: Any, shape: Shape, affine: NDArray[np.float64] | None) -> tuple[Grid, tuple[str, ...]]:
    mm_per_unit = MM_PER_UNIT.get(int(header["xyzt_units"]) & UNIT_BITS, 1.0)
    if affine is None or not (header["sform_code"] or header["qform_code"]):
        if 1 in shape:
            steps = (*header.get_zooms(), 1)[:3]
            return Grid.from_axes(shape, np.diag(steps), (0, 0, 0)).in_mm(mm_per_unit), ()
        raise InputError("The NIfTI header has no orientation (both codes are 0), so left and right cannot be known.")
    grid = Grid.from_ras(shape, affine).in_mm(mm_per_unit)
    qform_sign = -1 if header["pixdim"][0] < 0 else 1
    if header["sform_code"] and header["qform_code"] and np.linalg.det(header.get_sform()) * qform_sign < 0:
        return grid, ("The header's sform and qform are mirror images; sides follow the sform, so check them.",)
    return grid, ()
