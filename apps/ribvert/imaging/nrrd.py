"""NRRD files.

ITK parses the header, but it would fill in a missing orientation, ignore units, follow the header to any other file and
skip gzip's checksum, so those are handled here.
"""

from pathlib import Path

import numpy as np

from ribvert.errors import InputError
from ribvert.imaging.itk import itk_grid, itk_name, itk_voxels
from ribvert.imaging.itk_process import read_apart
from ribvert.imaging.scan import Scan
from ribvert.imaging.streams import DAMAGED, GzipFile, read_fields, read_voxels

PATIENT_SPACES = {"leftposteriorsuperior", "lps", "rightanteriorsuperior", "ras", "leftanteriorsuperior", "las"}
MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "micron": 0.001, "microns": 0.001}


def read_nrrd(path: Path) -> Scan:
    with itk_name(path.absolute()) as name:
        return _read(Path(name))


def _read(path: Path) -> Scan:
    with path.open("rb") as file:
        if not file.readline(16).startswith(b"NRRD"):
            raise InputError("The file is named as NRRD but has no NRRD header.")
        fields = {name: value.lower() for name, value in read_fields(file, separator=":", last="").items()}
        _check(fields)
        try:
            header = read_apart(str(path), "NrrdImageIO")
        except RuntimeError as error:
            raise InputError("The NRRD file has a damaged header.") from error
        grid = itk_grid(header.size, header.channels, header.direction, header.spacing, header.origin)
        grid = grid.in_mm(_mm_per_unit(fields))
        if 1 not in grid.shape:
            _check_orientation(fields)

        skips = fields.get("byteskip", "0") != "0" or fields.get("lineskip", "0") != "0"
        if fields.get("encoding") in ("gzip", "gz") and not skips and header.channels == 1:
            order = np.dtype(header.dtype).newbyteorder(">" if fields.get("endian") == "big" else "<")
            return Scan(voxels=read_voxels(GzipFile(fileobj=file), grid.shape, order), grid=grid)
    try:
        return Scan(voxels=itk_voxels(read_apart(str(path), "NrrdImageIO", voxels=True).voxels, grid), grid=grid)
    except RuntimeError as error:
        raise InputError(DAMAGED) from error


def _check(fields: dict[str, str]) -> None:
    if "datafile" in fields:
        raise InputError("The NRRD header keeps its voxels in another file; save the scan as one .nrrd file.")
    if "" not in fields:  # the blank line that ends the header
        raise InputError(DAMAGED)


def _check_orientation(fields: dict[str, str]) -> None:
    if "".join(filter(str.isalpha, fields.get("space", ""))) not in PATIENT_SPACES or "spacedirections" not in fields:
        raise InputError("The NRRD header has no directions in the patient, so left and right cannot be known.")


def _mm_per_unit(fields: dict[str, str]) -> float:
    units = {unit.strip('"') for unit in fields.get("spaceunits", "mm").split()}
    if len(units) != 1 or not units <= MM_PER_UNIT.keys():
        raise InputError("The NRRD header's space units are not all mm, cm, m or um.")
    return MM_PER_UNIT[units.pop()]
