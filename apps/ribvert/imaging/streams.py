"""The parts that NIfTI, NRRD and MHA files share: a text header, and voxels that may be compressed."""

import io
from typing import Any, BinaryIO

import numpy as np
from isal import igzip, isal_zlib
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.geometry import Shape

DAMAGED = "The file is cut short or damaged."
HEADER_BYTES = 1 << 24
CHUNK_BYTES = 1 << 20
# isal's type stubs do not cover these two.
GzipFile: Any = igzip.IGzipFile
InflateError: Any = isal_zlib.error
STREAM_ERRORS = (EOFError, igzip.BadGzipFile, InflateError)


class ZlibFile(io.RawIOBase):
    """Reads the zlib stream that starts at a file's current position."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._inflater = isal_zlib.decompressobj()

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(CHUNK_BYTES // 8)
            data = self._inflater.decompress(packed, len(buffer) - filled)
            if not (packed or data or self._inflater.eof):
                raise EOFError
            buffer[filled : filled + len(data)] = data
            filled += len(data)
        return filled


def read_fields(file: BinaryIO, separator: str, last: str) -> dict[str, str]:
    """A text header's fields up to the one named `last`, with names in lower case and without spaces.

    Only an empty line has an empty name. `last` is absent if the header is not whole.
    """
    fields: dict[str, str] = {}
    while last not in fields and (line := file.readline(max(HEADER_BYTES - file.tell(), 0))):
        text = line.decode("latin-1").removesuffix("\n").removesuffix("\r")
        if "\r" in text:  # ITK would start a line there, and so see a field that we do not
            break
        name, _, value = text.partition(separator)
        if (name := "".join(name.lower().split())) or not text:
            fields[name] = value.strip()
    return fields


def read_voxels(stream: Any, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Read straight into the array, first index fastest, with no second copy of the volume."""
    stored = np.empty(shape[::-1], dtype.newbyteorder("="))
    memory = stored.reshape(-1).view(np.uint8).data
    try:
        for start in range(0, len(memory), CHUNK_BYTES):
            chunk = memory[start : start + CHUNK_BYTES]
            if stream.readinto(chunk) < len(chunk):
                raise InputError(DAMAGED)
        # A compressed stream compares its checksum on reaching its end, and damage can move that end.
        stream.read(CHUNK_BYTES)
    except STREAM_ERRORS as error:
        raise InputError(DAMAGED) from error
    return (stored if dtype.isnative else stored.byteswap(inplace=True)).T
