"""How much memory a scan will take, from its header."""

import math
from pathlib import Path

from nibabel import Nifti1Header

from ribvert.imaging.dicom.picture import Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.reader import PICTURE_SUFFIXES
from ribvert.imaging.scan import MAX_PIXELS
from ribvert.imaging.streams import GzipFile, read_fields

FLOAT_BYTES = 4
# By suffix: the separator, the header's last field, and those of the sizes and the type.
TEXT_HEADERS = {".nrrd": (":", "", "sizes", "type"), ".mha": ("=", "elementdatafile", "dimsize", "elementtype")}


def bytes_to_read(source: Path | Series | Picture) -> float:
    """Infinite where the header does not tell. Voxels count as floats at least, as rescaling may make them so."""
    if isinstance(source, Series):
        return FLOAT_BYTES * sum(math.prod(one.size) for one in source.slices)
    if isinstance(source, Picture) or source.suffix.lower() in PICTURE_SUFFIXES:
        return FLOAT_BYTES * MAX_PIXELS
    try:
        with source.open("rb") as file:
            if layout := TEXT_HEADERS.get(source.suffix.lower()):
                sizes, kind = map(read_fields(file, *layout[:2]).__getitem__, layout[2:])
                return math.prod(map(int, sizes.split())) * FLOAT_BYTES * (1 + ("double" in kind.lower()))
            start = (GzipFile(fileobj=file) if source.suffix.lower() == ".gz" else file).read(Nifti1Header.sizeof_hdr)
        if not Nifti1Header.may_contain_header(start):
            return math.inf
        header = Nifti1Header(start, check=False)
        return math.prod(header.get_data_shape()) * max(header.get_data_dtype().itemsize, FLOAT_BYTES)
    except Exception:  # noqa: BLE001 (reading it will say what is wrong)
        return math.inf
