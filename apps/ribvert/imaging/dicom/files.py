"""Single DICOM files, on disk or inside a zip: their headers and their pixels."""

import lzma
import struct
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels.utils import pixel_array
from pydicom.uid import UID, ImplicitVRLittleEndian, MultiFrameGrayscaleWordSecondaryCaptureImageStorage

from ribvert.errors import InputError
from ribvert.imaging.colour import grey
from ribvert.imaging.dicom.containers import File as File
from ribvert.imaging.dicom.parsing import OverlongError, frames_excess, frames_size, parsed
from ribvert.imaging.itk import itk_name
from ribvert.imaging.itk_process import read_apart

# What pydicom, zipfile and ITK raise on bytes that make no sense.
DAMAGE = (
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)
PREAMBLE_BYTES = 128
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # how a file with no preamble starts
ROWS, CONTENT = 0x0028_0010, 0x0040_A730  # reports and contours have their bulk from the second on
FRAME_GROUPS, PIXELS = (0x5200_9229, 0x5200_9230), (0x7FE0_0008, 0x7FE0_0009, 0x7FE0_0010)
PIXEL_KEYWORDS = (
    "Rows",
    "Columns",
    "NumberOfFrames",
    "SamplesPerPixel",
    "PlanarConfiguration",
    "BitsAllocated",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
    "PixelData",
)


def read_header(file: File) -> Dataset | None:
    """What describes the images, or None if the file is not a DICOM object. Frames past the limits are left out."""
    if file.name.upper() == "DICOMDIR":
        return None
    with file.open("rb") as stream:
        start = stream.read(PREAMBLE_BYTES + 4)
    if start[PREAMBLE_BYTES:] != b"DICM" and not start.startswith(FIRST_GROUPS):
        return None
    has_rows = has_frames = has_bulk = False

    def at_bulk(tag: int, *_: object) -> bool:
        nonlocal has_rows, has_frames, has_bulk
        tag = int(tag)  # pydicom's own compare slowly
        has_rows, has_frames = has_rows or tag == ROWS, tag in FRAME_GROUPS
        has_bulk = has_frames or tag in PIXELS or (tag >= CONTENT and not has_rows)
        return has_bulk

    header = parsed(file, at_bulk)
    if not has_bulk and (_is_image(header) or (not header and start[PREAMBLE_BYTES:] == b"DICM")):
        raise EOFError  # pydicom gives what there is of a header that is cut short
    if not has_frames or frames_excess(header):
        return header
    return parsed(file, lambda tag, *_: int(tag) in PIXELS, frames_size(header))


def _is_image(header: Dataset) -> bool:
    return (
        "Image Storage"
        in UID(str(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")).name
    )


def read_pixels(file: File) -> NDArray[Any]:
    """The stored values, indexed [frame, row, column]. Colours give their brightness."""
    try:
        dataset = _whole(file)
        dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
        pixels = _decoded(dataset) if dataset.file_meta.TransferSyntaxUID.is_compressed else _plain(dataset)
        frames = int(dataset.get("NumberOfFrames") or 1)
        pixels = grey(pixels.reshape(frames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel))
        spare_bits = dataset.BitsAllocated - dataset.BitsStored
    except InputError:
        raise
    except DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:  # the machine's fault, such as a full disk
            raise InputError(f"A DICOM image cannot be read: {error.strerror.lower()}.") from error
        raise InputError("A DICOM image is cut short, damaged or in an unknown compression.") from error
    if pixels.dtype.kind == "i" and spare_bits > 0 and pixels.min() >= 0:
        return np.asarray(pixels << spare_bits >> spare_bits)  # some scanners leave the sign in the highest stored bit
    return pixels


def _whole(file: File) -> Dataset:
    try:
        return _within_limits(parsed(file))
    except OverlongError:  # its header may give it a right to more
        return parsed(file, size=frames_size(_within_limits(read_header(file) or Dataset())))


def _within_limits(dataset: Dataset) -> Dataset:
    if excess := frames_excess(dataset):
        raise InputError(excess)
    return dataset


def _plain(dataset: Dataset) -> NDArray[Any]:
    """Some files understate BitsStored, so the bits above it are kept."""
    return pixel_array(dataset, correct_unused_bits=False)


def _decoded(dataset: Dataset) -> NDArray[Any]:
    """Decompress with ITK's codecs. They get the pixels alone, so that they neither rescale nor store a name."""
    bare = Dataset()
    bare.update({dataset[keyword].tag: dataset[keyword] for keyword in PIXEL_KEYWORDS if keyword in dataset})
    bare.PhotometricInterpretation = (
        "MONOCHROME2" if dataset.SamplesPerPixel == 1 else dataset.PhotometricInterpretation
    )
    bare.SOPClassUID, bare.SOPInstanceUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1.2"
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder, itk_name(Path(folder, "pixels.dcm")) as name:
        bare.save_as(name, enforce_file_format=True)
        return read_apart(name, "GDCMImageIO", voxels=True).voxels
