"""Parsing a DICOM file within an allowance of time and memory, as a few packed bytes can unpack to gigabytes."""

import io
import math
import os
import zlib
from collections.abc import Callable
from typing import IO, Any

from pydicom import filereader
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import DeflatedExplicitVRLittleEndian

from ribvert.errors import InputError
from ribvert.imaging.dicom.containers import File, size_of
from ribvert.imaging.scan import volume_excess
from ribvert.imaging.streams import CHUNK_BYTES

MAX_HEADER_BYTES = 1 << 26
MAX_READS, MAX_READS_PER_FRAME = 150_000, 3_000  # pydicom takes two or three for an attribute
ITEM, TAG_AND_LENGTH, READS_PER_ITEM = b"\xfe\xff\x00\xe0", 8, 10
MAX_BYTES_PER_PIXEL = 8  # float64, or colour that compression has enlarged
type Stop = Callable[[int, str | None, int], bool]


class OverlongError(InputError):
    """A file holds far more than its header and its pixels need."""

    def __init__(self) -> None:
        super().__init__("A DICOM file is past the limit for its size, as it holds far more than its images need.")


class _DeflatedError(Exception):
    """pydicom asks for the rest of a file only to inflate it, all at once."""


class _Inflating(io.BytesIO):
    """The rest of a deflated file, inflated little further than it has been read."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._inflater = stream, zlib.decompressobj(-zlib.MAX_WBITS)

    def read(self, count: Any = 0, /) -> bytes:
        start = self.tell()
        if self.seek(0, os.SEEK_END) < start + count:
            while not self._inflater.eof and self.tell() < start + count + CHUNK_BYTES:
                packed = self._inflater.unconsumed_tail or self._stream.read(CHUNK_BYTES)
                if not self.write(self._inflater.decompress(packed, CHUNK_BYTES)) and not packed:
                    raise EOFError
        self.seek(start)
        return super().read(count)


class _Metered:
    def __init__(self, stream: IO[bytes], size: int, most_bytes: int, most_reads: int, is_header: bool) -> None:
        self._stream, self._size, self._most_bytes, self._reads_left = stream, size, most_bytes, most_reads
        self.tell, self._is_header = stream.tell, is_header

    def read(self, count: int = -1) -> bytes:
        if count < 0:
            raise _DeflatedError
        self._reads_left -= 1
        if self._reads_left < 0 or (self._size > self._most_bytes and self.tell() + count > self._most_bytes):
            raise OverlongError
        content = self._stream.read(min(count, self._size))
        if self._is_header and count > TAG_AND_LENGTH:  # a sequence of known length is read whole, and parsed later
            self._reads_left -= READS_PER_ITEM * content.count(ITEM)
            if self._reads_left < 0:
                raise OverlongError
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if self._size > self._most_bytes and offset + self.tell() * (whence == os.SEEK_CUR) > self._most_bytes:
            raise OverlongError
        return self._stream.seek(offset, whence)


def frames_size(header: Dataset) -> tuple[int, int, int]:
    return int(header.get("Columns") or 0), int(header.get("Rows") or 0), int(header.get("NumberOfFrames") or 1)


def frames_excess(header: Dataset) -> str | None:
    """Why a file with several frames is too large, if it is."""
    return volume_excess(frames_size(header)) if int(header.get("NumberOfFrames") or 1) > 1 else None


def parsed(file: File, stop: Stop | None = None, size: tuple[int, int, int] = (0, 0, 0)) -> Dataset:
    """Up to the first attribute at which `stop` is true. The allowance grows with the `size` of the frames."""
    most_bytes = MAX_HEADER_BYTES * (2 if size[2] > 1 else 1) + (0 if stop else MAX_BYTES_PER_PIXEL * math.prod(size))
    most_reads = MAX_READS + MAX_READS_PER_FRAME * size[2]
    with file.open("rb") as stream:
        try:
            metered: Any = _Metered(stream, size_of(file), most_bytes, most_reads, bool(stop))
            return filereader.read_partial(metered, stop, force=True)
        except _DeflatedError:
            metered = _Metered(_Inflating(stream), most_bytes + 1, most_bytes, most_reads, bool(stop))
        dataset = filereader.read_dataset(metered, False, True, stop_when=stop)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    return dataset
