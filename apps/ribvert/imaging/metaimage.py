"""MetaImage (.mha) files.

ITK's own reader is not used: a damaged header can crash it, and damaged compressed voxels come back as garbage.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.colour import read_grey
from ribvert.imaging.geometry import Grid
from ribvert.imaging.itk import header_grid
from ribvert.imaging.scan import Scan, image_shape
from ribvert.imaging.streams import ZlibFile, read_fields

TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
# The format has several names for one thing.
DIRECTIONS = ("transformmatrix", "rotation", "orientation")
ORIGIN = ("offset", "origin", "position")
SPACING = ("elementspacing", "elementsize")
BIG_ENDIAN = ("binarydatabyteordermsb", "elementbyteordermsb")
YES = ("t", "T", "1")


def read_metaimage(path: Path) -> Scan:
    with path.open("rb") as file:
        fields = read_fields(file, separator="=", last="elementdatafile")
        _check(fields)
        try:
            channels = int(fields.get("elementnumberofchannels", 1))
            grid = _grid(fields, channels)
            order = ">" if _value(fields, BIG_ENDIAN, "False").startswith(YES) else "<"
            dtype = np.dtype(order + TYPES[fields["elementtype"]])
        except InputError:
            raise
        except (KeyError, ValueError) as error:
            raise InputError("The MetaImage file has a damaged header.") from error
        stream = ZlibFile(file) if fields.get("compresseddata", "").startswith(YES) else file
        voxels = read_grey(stream, grid.shape, dtype, channels)
    modality = {"MET_MOD_CT": "CT", "MET_MOD_MR": "MR"}.get(fields.get("modality", ""))
    return Scan(voxels=voxels, grid=grid, modality=modality)


def _check(fields: dict[str, str]) -> None:
    if "elementdatafile" not in fields:
        raise InputError("The file is named as MHA but has no whole MetaImage header.")
    if fields["elementdatafile"].upper() != "LOCAL":
        raise InputError("The MetaImage header keeps its voxels in another file; save the scan as one .mha file.")
    if not fields.get("binarydata", "True").startswith(YES) or fields.get("headersize", "0") not in ("0", "-1"):
        raise InputError("The MetaImage file's voxels are text or do not follow its header; save it again with ITK.")


def _grid(fields: dict[str, str], channels: int) -> Grid:
    sizes = [int(size) for size in fields["dimsize"].split()]
    shape = image_shape(sizes, channels)
    if 1 not in shape and not fields.keys() & DIRECTIONS:
        raise InputError("The MetaImage header has no TransformMatrix, so left and right cannot be known.")
    unturned = " ".join(map(str, np.eye(len(sizes)).ravel()))
    count = int(fields["ndims"])
    directions = _numbers(_value(fields, DIRECTIONS, unturned), (count, len(sizes))).T
    spacing = _numbers(_value(fields, SPACING, "1 " * len(sizes) if 1 in shape else ""), count)
    origin = _numbers(_value(fields, ORIGIN, "0 " * count), count)
    return header_grid(shape, directions * spacing, origin)


def _value(fields: dict[str, str], names: tuple[str, ...], default: str) -> str:
    return next((fields[name] for name in names if name in fields), default)


def _numbers(text: str, shape: int | tuple[int, int]) -> NDArray[Any]:
    return np.array(text.split(), dtype=float).reshape(shape)
