"""Single DICOM files, on disk or inside a zip: their headers and their pixels."""

import struct
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels.utils import pixel_array
from pydicom.uid import ImplicitVRLittleEndian, MultiFrameGrayscaleWordSecondaryCaptureImageStorage

from ribvert.errors import InputError
from ribvert.imaging.colour import grey

File = Path | zipfile.Path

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
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)
PREAMBLE_BYTES = 128
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # how a file with no preamble starts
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


def files_in(path: Path) -> list[File]:
    """Every file under a folder or in a zip, or else the file itself."""
    if path.is_dir():
        return [file for file in sorted(path.rglob("*")) if file.is_file()]
    if path.suffix.lower() != ".zip":
        return [path]
    try:
        root = zipfile.Path(path)
    except zipfile.BadZipFile as error:
        raise InputError("The zip archive is cut short or damaged.") from error
    members = root.root.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise InputError("The zip archive needs a password; unpack it first.")
    return [root / name for name in sorted(member.filename for member in members if not member.is_dir())]


def read_header(file: File) -> Dataset | None:
    """Everything before the pixels, or None if the file is not a DICOM object."""
    if file.name.upper() == "DICOMDIR":
        return None
    with file.open("rb") as stream:
        start = stream.read(PREAMBLE_BYTES + 4)
        if start[PREAMBLE_BYTES:] != b"DICM" and not start.startswith(FIRST_GROUPS):
            return None
        stream.seek(0)
        return pydicom.dcmread(cast(BinaryIO, stream), stop_before_pixels=True, force=True)


def read_pixels(file: File) -> NDArray[Any]:
    """The stored values, indexed [frame, row, column]. Colours give their brightness."""
    try:
        with file.open("rb") as stream:
            dataset = pydicom.dcmread(cast(BinaryIO, stream), force=True)
        dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
        pixels = _decoded(dataset) if dataset.file_meta.TransferSyntaxUID.is_compressed else _plain(dataset)
        frames = int(dataset.get("NumberOfFrames") or 1)
        pixels = grey(pixels.reshape(frames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel))
        spare_bits = dataset.BitsAllocated - dataset.BitsStored
    except DAMAGE as error:
        raise InputError("A DICOM image is cut short, damaged or in an unknown compression.") from error
    if pixels.dtype.kind == "i" and spare_bits > 0 and pixels.min() >= 0:
        return np.asarray(pixels << spare_bits >> spare_bits)  # some scanners leave the sign in the highest stored bit
    return pixels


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
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO")))
