"""The pixels that are set in each frame of a DICOM SEG, found one frame at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.pixels.utils import iter_pixels
from pydicom.uid import ExplicitVRLittleEndian, RLELossless

from ribvert.errors import InputError

CUT_SHORT = "The segmentation has fewer pixels than its header describes."


def set_pixels(dataset: Dataset, count: int) -> Iterator[NDArray[np.intp]]:
    """For each of `count` frames, as `row * Columns + column`. A fraction counts from one half."""
    size = dataset.Rows * dataset.Columns
    syntax = getattr(dataset, "file_meta", Dataset()).get("TransferSyntaxUID", ExplicitVRLittleEndian)
    if dataset.BitsAllocated not in (1, 8) or dataset.get("SegmentationType") == "LABELMAP":
        raise InputError("The segmentation is neither binary nor fractional.")
    if syntax.is_compressed and (syntax != RLELossless or dataset.BitsAllocated == 1):
        raise InputError("The segmentation is compressed in a way that ribvert cannot read.")
    if not syntax.is_compressed and 8 * len(dataset.PixelData) < count * size * dataset.BitsAllocated:
        raise InputError(CUT_SHORT)
    if dataset.BitsAllocated == 1:
        packed = np.frombuffer(dataset.PixelData, np.uint8)
        return (_set_bits(packed, frame * size, size) for frame in range(count))

    def frames() -> Iterator[NDArray[np.uint8]]:
        if syntax.is_compressed:
            return _run_length_decoded(dataset, count)
        return (np.frombuffer(dataset.PixelData, np.uint8, size, frame * size) for frame in range(count))

    # Some writers call their zeros and ones fractions of 255.
    whole = (dataset.get("MaximumFractionalValue") or 1) if any(one.max() > 1 for one in frames()) else 1
    return (np.flatnonzero(one >= -(-whole // 2)) for one in frames())


def _set_bits(packed: NDArray[np.uint8], start: int, size: int) -> NDArray[np.intp]:
    """A frame may begin and end within a byte."""
    own = packed[start // 8 : -(-(start + size) // 8)]
    filled = np.flatnonzero(own != 0)
    bits = np.flatnonzero(np.unpackbits(own[filled], bitorder="little").view(bool))
    at = filled[bits >> 3] * 8 + (bits & 7) - start % 8
    return np.asarray(at[(at >= 0) & (at < size)])


def _run_length_decoded(dataset: Dataset, count: int) -> Iterator[NDArray[np.uint8]]:
    decoded = iter_pixels(dataset, decoding_plugin="pydicom")
    for _ in range(count):
        if (frame := next(decoded, None)) is None:
            raise InputError(CUT_SHORT)
        yield frame.ravel()
