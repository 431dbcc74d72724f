"""Ways to save a scan as archives and converters do. Each takes a scan and an empty folder, and gives the path."""

import copy
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from PIL import ExifTags, Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan

type Save = Callable[[Scan, Path], Path]
type Slices = list[Dataset]

PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"
AIR_BELOW_HU = -900
SYNTAXES = {"JPEG": uid.JPEGLosslessSV1, "JPEG2000": uid.JPEG2000Lossless}  # by ITK's name


def to_itk(voxels: NDArray[Any], grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(voxels.T)
    image.SetSpacing(grid.spacing_mm.tolist())
    image.SetDirection(grid.directions.ravel().tolist())
    image.SetOrigin(grid.to_mm((0, 0, 0)).tolist())
    return image


def named(name: str) -> Save:
    def save(scan: Scan, folder: Path) -> Path:
        write_label_map(scan.voxels, scan.grid, folder / name)
        return folder / name

    return save


def nifti(values: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray, **header: Any) -> Save:
    def save(scan: Scan, folder: Path) -> Path:
        voxels = values(scan.voxels)
        fields = nibabel.Nifti1Image(voxels, scan.grid.index_to_ras, dtype=voxels.dtype).header
        for key, value in {"vox_offset": fields.single_vox_offset, **header}.items():
            fields[key] = value
        (path := folder / "scan.nii").write_bytes(fields.binaryblock + bytes(4) + voxels.tobytes("F"))
        return path

    return save


def padded(value: float, dtype: type = np.int16) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """The air outside a round field of view gets this value."""

    def pad(voxels: NDArray[Any]) -> NDArray[Any]:
        x, y = np.ix_(*(np.linspace(-1, 1, size) for size in voxels.shape[:2]))
        return np.where((np.hypot(x, y) > 1)[:, :, None] & (voxels < AIR_BELOW_HU), value, voxels).astype(dtype)

    return pad


def spoilt(change: Callable[[bytes], bytes]) -> Save:
    def save(scan: Scan, folder: Path) -> Path:
        path = named("scan.nii.gz")(scan, folder)
        path.write_bytes(change(path.read_bytes()))
        return path

    return save


def bitmap(name: str, values: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray, orientation: int = 1) -> Save:
    def save(scan: Scan, folder: Path) -> Path:
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        options = {"quality": 90} if name.endswith(".jpg") else {}
        Image.fromarray(np.ascontiguousarray(values(scan.voxels[:, :, 0].T))).save(folder / name, exif=exif, **options)
        return folder / name

    return save


def image(pixels: NDArray[Any], **values: Any) -> Dataset:
    one = Dataset()
    one.file_meta = FileMetaDataset()
    one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    one.SOPClassUID, one.SOPInstanceUID, one.PatientName = uid.CTImageStorage, uid.generate_uid(), "Doe^Jane"
    one.Modality, one.SeriesInstanceUID, one.SeriesNumber = "CT", "1.2.2", 2
    one.Rows, one.Columns, one.PixelData = *pixels.shape, pixels.astype("<u2").tobytes()
    one.SamplesPerPixel, one.PhotometricInterpretation = 1, "MONOCHROME2"
    one.BitsAllocated, one.BitsStored, one.HighBit, one.PixelRepresentation = 16, 16, 15, 0
    one.update(values)
    return one


def slices_of(scan: Scan, intercept: int = -1024, **values: Any) -> Slices:
    grid = scan.grid
    shared = {
        "ImageOrientationPatient": grid.directions[:, :2].T.ravel().round(8).tolist(),
        "PixelSpacing": grid.spacing_mm[1::-1].round(6).tolist(),
        **({"RescaleSlope": 1, "RescaleIntercept": intercept} if intercept else {}),
        **values,
    }
    return [
        image(
            scan.voxels[:, :, k].T.astype(int) - intercept,
            ImagePositionPatient=grid.to_mm((0, 0, k)).round(5).tolist(),
            **shared,
        )
        for k in range(grid.shape[2])
    ]


def write_files(datasets: Sequence[Dataset], folder: Path) -> Path:
    """With no suffix, and in no order."""
    folder.mkdir(parents=True)
    for number, one in zip(np.random.default_rng(0).permutation(len(datasets)), datasets, strict=True):
        one.save_as(folder / f"IM{number}", enforce_file_format=True)
    return folder


def dicom(change: Callable[[Slices], Slices] = list, **values: Any) -> Save:
    return lambda scan, folder: write_files(change(slices_of(scan, **values)), folder / "scan")


def export(scan: Scan, folder: Path) -> Path:
    slices, top = slices_of(scan), folder / "export"
    write_files(slices[::2], top / "DICOM" / "0001")
    write_files(slices[1::2], top / "more")
    shutil.copy(PYDICOM_FILES / "dicomdirtests" / "DICOMDIR", top)
    (top / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    return top


def zipped(folder: Path) -> Path:
    return Path(shutil.make_archive(str(folder), "zip", folder))


def radiograph(
    values: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray, size: str = "PixelSpacing", **more: Any
) -> Save:
    def save(scan: Scan, folder: Path) -> Path:
        kind = {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, "Modality": "DX"}
        spacing = {size: scan.grid.spacing_mm[1::-1].round(6).tolist()}
        one = image(values(scan.voxels[:, :, 0].T), BitsStored=8, HighBit=7, **kind, **spacing, **more)
        one.save_as(folder / "film.dcm", enforce_file_format=True)
        return folder / "film.dcm"

    return save


def changed(dataset: Dataset, *removed: str, **values: Any) -> Dataset:
    result = copy.deepcopy(dataset)
    result.update({"SOPInstanceUID": uid.generate_uid(), **values})
    for keyword in removed:
        del result[keyword]
    return result


def compressed(codec: str) -> Callable[[Slices], Slices]:
    def compress(slices: Slices) -> Slices:
        with tempfile.TemporaryDirectory() as folder:
            for one in slices:
                if codec == "RLE":
                    one.compress(uid.RLELossless, encoding_plugin="pydicom")
                    continue
                pixels = np.frombuffer(one.PixelData, "<u2").reshape(one.Rows, one.Columns)
                sitk.WriteImage(sitk.GetImageFromArray(pixels), file := Path(folder, "a.dcm"), True, compressor=codec)
                packed = pydicom.dcmread(file)
                assert SYNTAXES[codec] == packed.file_meta.TransferSyntaxUID
                one["PixelData"] = packed["PixelData"]
                one.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
        return slices

    return compress


def in_jpeg_ls(scan: Scan, folder: Path) -> Path:
    """No library here writes it, so DCMTK does."""
    for file in sorted((series := dicom()(scan, folder)).iterdir()):
        subprocess.run(["dcmcjpls", file, file], check=True)
        assert pydicom.dcmread(file).file_meta.TransferSyntaxUID == uid.JPEGLSLossless
    return series


def enhanced(slices: Slices) -> Slices:
    def groups(source: Dataset, **keywords: tuple[str, ...]) -> Dataset:
        holder = Dataset()
        for sequence, own in keywords.items():
            setattr(holder, sequence, [Dataset({source[one].tag: source[one] for one in own})])
        return holder

    shared = {
        "PlaneOrientationSequence": ("ImageOrientationPatient",),
        "PixelMeasuresSequence": ("PixelSpacing",),
        "PixelValueTransformationSequence": ("RescaleSlope", "RescaleIntercept"),
    }
    whole = changed(
        slices[0],
        "ImagePositionPatient",
        *(keyword for own in shared.values() for keyword in own),
        SOPClassUID=uid.EnhancedCTImageStorage,
        NumberOfFrames=len(slices),
        PixelData=b"".join(one.PixelData for one in slices),
        SharedFunctionalGroupsSequence=[groups(slices[0], **shared)],
        PerFrameFunctionalGroupsSequence=[
            groups(one, PlanePositionSequence=("ImagePositionPatient",)) for one in slices
        ],
    )
    return [whole]


def with_scouts_and_reports(slices: Slices) -> Slices:
    scout = changed(slices[0], ImageOrientationPatient=[1, 0, 0, 0, 0, -1], ImageType=["ORIGINAL", "", "LOCALIZER"])
    unplaced = ("ImagePositionPatient", "ImageOrientationPatient")
    report = changed(slices[0], *unplaced, SOPClassUID=uid.SecondaryCaptureImageStorage)
    beside = [
        changed(one, SeriesInstanceUID=f"1.9.{at}", SeriesNumber=90 + at) for at, one in enumerate((scout, report))
    ]
    return [*slices, scout, report, *beside]


def without(gap_mm: float) -> Callable[[Slices], Slices]:
    """The middle slice is left out, and those within half the gap of it."""

    def leave_out(slices: Slices) -> Slices:
        middle = slices[len(slices) // 2].ImagePositionPatient[2]
        return [one for one in slices if abs(one.ImagePositionPatient[2] - middle) > gap_mm / 2]

    return leave_out
