"""NRRD and MetaImage files, and SimpleITK images in memory.

ITK fills in a missing orientation, ignores units and follows a header to any other file, so each header is looked at
first.
"""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import SimpleITK as sitk
from isal import isal_zlib
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan, volume_shape

HEADER_BYTES = 1 << 24
CHUNK_BYTES = 1 << 16
PATIENT_SPACES = {"leftposteriorsuperior", "lps", "rightanteriorsuperior", "ras", "leftanteriorsuperior", "las"}
MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "micron": 0.001, "microns": 0.001}


def read_nrrd(path: Path) -> Scan:
    with path.open("rb") as file:
        if not file.readline(16).startswith(b"NRRD"):
            raise InputError("The file is named as NRRD but has no NRRD header.")
        fields = _fields(file, separator=":", last="")
    if "datafile" in fields:
        raise InputError("The NRRD header keeps its voxels in another file; save the scan as one .nrrd file.")
    space = "".join(filter(str.isalpha, fields.get("space", "").lower()))
    if space not in PATIENT_SPACES or "spacedirections" not in fields:
        raise InputError("The NRRD header has no directions in a patient's space, so left and right cannot be known.")
    units = {unit.strip('"') for unit in fields.get("spaceunits", "mm").lower().split()}
    if len(units) != 1 or not units <= MM_PER_UNIT.keys():
        raise InputError("The NRRD header's space units are not all mm, cm, m or um.")
    scan = _load(_open(path, "NrrdImageIO"))
    return replace(scan, grid=scan.grid.in_mm(MM_PER_UNIT[units.pop()]))


def read_metaimage(path: Path) -> Scan:
    with path.open("rb") as file:
        fields = _fields(file, separator="=", last="elementdatafile")
        if not {"ndims", "dimsize", "elementtype", "elementdatafile"} <= fields.keys():
            raise InputError("The file is named as MHA but has no whole MetaImage header.")
        if fields["elementdatafile"].upper() != "LOCAL":
            raise InputError("The MetaImage header keeps its voxels in another file; save the scan as one .mha file.")
        if not {"transformmatrix", "rotation", "orientation"} & fields.keys():
            raise InputError("The MetaImage header has no TransformMatrix, so left and right cannot be known.")
        reader = _open(path, "MetaImageIO")
        # ITK hands back garbage, with no error, from a damaged compressed file.
        compressed = fields.get("compresseddata", "").lower() in ("true", "t", "1")
        needed = math.prod(reader.GetSize()) * sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        if (_inflated_size(file, needed) if compressed else path.stat().st_size - file.tell()) < needed:
            raise InputError("The file is cut short or damaged.")
    return _load(reader)


def from_itk(image: sitk.Image) -> Scan:
    grid = _grid(image, image.GetNumberOfComponentsPerPixel())
    modality = image.GetMetaData("0008|0060").strip() if image.HasMetaDataKey("0008|0060") else None
    return Scan(voxels=sitk.GetArrayFromImage(image).reshape(grid.shape[::-1]).T, grid=grid, modality=modality or None)


def to_itk(voxels: NDArray[Any], grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(grid.spacing_mm.tolist())
    image.SetDirection(grid.directions.ravel().tolist())
    image.SetOrigin(grid.to_mm((0, 0, 0)).tolist())
    return image


def _fields(file: BinaryIO, separator: str, last: str) -> dict[str, str]:
    """A text header's fields up to the one named `last`, with names in lower case and without spaces."""
    fields: dict[str, str] = {}
    while last not in fields and (line := file.readline(max(HEADER_BYTES - file.tell(), 0))):
        name, _, value = line.decode("latin-1").partition(separator)
        fields["".join(name.lower().split())] = value.strip()
    return fields


def _inflated_size(file: BinaryIO, limit: int) -> int:
    """The size of the zlib stream that starts here, or 0 if it is damaged or longer than `limit`."""
    inflater, size = isal_zlib.decompressobj(), 0
    try:
        while size <= limit and not inflater.eof and (chunk := file.read(CHUNK_BYTES)):
            size += len(inflater.decompress(chunk))
    except isal_zlib.error:
        return 0
    return size if inflater.eof else 0


def _open(path: Path, image_io: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise InputError("The file has a damaged header.") from error
    _grid(reader, reader.GetNumberOfComponents())
    return reader


def _load(reader: sitk.ImageFileReader) -> Scan:
    try:
        return from_itk(reader.Execute())
    except RuntimeError as error:
        raise InputError("The file is cut short or damaged.") from error


def _grid(header: sitk.Image | sitk.ImageFileReader, channels: int) -> Grid:
    sizes = header.GetSize()
    shape = volume_shape(sizes if channels == 1 or len(sizes) < 3 else (*sizes, channels))
    directions = np.reshape(header.GetDirection(), (len(sizes), -1))[:3, :3]
    return Grid.from_axes(shape, directions * header.GetSpacing()[:3], header.GetOrigin()[:3])
