"""Stores the sample CTs in a DICOMweb archive: `python sample_data/to_archive.py STUDIES_DIR DICOMWEB_URL`.

Each is one patient with one study. A series that the archive already has is not sent again. It logs in as the
server does.
"""

import argparse
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import orientations
from numpy.typing import ArrayLike
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, MRImageStorage

from ribvert.archive.client import Archive, text
from ribvert.archive.home import is_address, without_login
from ribvert.errors import ArchiveError, InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_scan
from ribvert.imaging.scan import Scan

# Only these are sent, as the folder may also hold a user's own scans.
SAMPLES = {
    "phantom_chest": "Simulated chest phantom, not a patient",
    "phantom_spine": "Simulated lumbar spine phantom, not a patient",
    "LIDC-IDRI-0001": "LIDC-IDRI (Armato et al., The Cancer Imaging Archive), CC BY 3.0",
}
KINDS: dict[str, dict[str, Any]] = {
    "CT": {
        "SOPClassUID": CTImageStorage,
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
        "RescaleType": "HU",
        "WindowCenter": 400,
        "WindowWidth": 1800,
        "WindowCenterWidthExplanation": "BONE",
        **dict.fromkeys(["KVP", "AcquisitionNumber"]),
    },
    "MR": {
        "SOPClassUID": MRImageStorage,
        "ImageType": ["DERIVED", "SECONDARY", "OTHER"],
        "ScanningSequence": "RM",
        "SequenceVariant": "NONE",
        **dict.fromkeys(["ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength"]),
    },
}
COMMON: dict[str, Any] = {
    "SpecificCharacterSet": "ISO_IR 192",
    "StudyDate": "20000101",
    "StudyTime": "000000",
    "StudyID": "1",
    "SeriesNumber": 1,
    "BodyPartExamined": "CHEST",
    "PatientPosition": "HFS",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 16,
    "BitsStored": 16,
    "HighBit": 15,
    "PixelRepresentation": 1,
    **dict.fromkeys(["PatientBirthDate", "PatientSex", "ReferringPhysicianName", "AccessionNumber"]),
    **dict.fromkeys(["Manufacturer", "PositionReferenceIndicator"]),
}
SLICES_PER_REQUEST = 32


def ct_series(scan: Scan, name: str, modality: str = "CT") -> list[Dataset]:
    """One "CT" or "MR" image for each k, with i along its rows. The UIDs follow from the arguments alone."""
    voxels, grid = np.rint(scan.voxels) if scan.voxels.dtype.kind == "f" else scan.voxels, scan.grid
    if not -(1 << 15) <= voxels.min() <= voxels.max() < 1 << 15:
        raise InputError("The voxels do not fit in 16 bits.")
    key = f"{name}/{modality}/{scan.fingerprint()}"
    normal = np.cross(grid.directions[:, 0], grid.directions[:, 1])
    shared = COMMON | KINDS[modality]
    shared |= {
        "Modality": modality,
        "PatientName": f"{name}^",
        "PatientID": name,
        "StudyDescription": SAMPLES.get(name, name),
        "SeriesDescription": name,
        "StudyInstanceUID": _uid(key, "study"),
        "SeriesInstanceUID": _uid(key, "series"),
        "FrameOfReferenceUID": _uid(key, "frame"),
        "Columns": grid.shape[0],
        "Rows": grid.shape[1],
        "PixelSpacing": _decimals(grid.spacing_mm[[1, 0]]),
        "SliceThickness": _decimals(abs(grid.axes[:, 2] @ normal))[0],
        "ImageOrientationPatient": _decimals(grid.directions[:, :2].T),
    }
    if modality == "MR" or "spine" in name:
        shared["BodyPartExamined"] = "SPINE"
    if modality == "MR":
        low, high = int(voxels.min()), int(voxels.max())
        shared |= {"WindowCenter": (low + high) // 2, "WindowWidth": high - low + 1}

    series = []
    for k in range(grid.shape[2]):
        image = Dataset()
        image.update(shared)
        image.SOPInstanceUID, image.InstanceNumber = _uid(key, k), k + 1
        image.ImagePositionPatient = _decimals(grid.to_mm((0, 0, k)))
        image.add_new("PixelData", "OW", voxels[:, :, k].T.astype("<i2").tobytes())
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
        image.file_meta.MediaStorageSOPInstanceUID, image.preamble = image.SOPInstanceUID, bytes(128)
        image.file_meta.FileMetaInformationGroupLength = 0  # pydicom fills it in as it writes
        series.append(image)
    return series


def _uid(key: str, part: str | int) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'ribvert/{key}/{part}').int}"


def _decimals(values: ArrayLike) -> list[str]:
    """DICOM allows 16 characters for each."""
    return [f"{value + 0.0:.9g}" for value in np.ravel(values)]


def axial(scan: Scan) -> Scan:
    """The same voxels in a scanner's order, as viewers show slices the way that they are stored."""
    turn = orientations.io_orientation(scan.grid.index_to_lps)
    voxels = orientations.apply_orientation(scan.voxels, turn)
    index_to_lps = scan.grid.index_to_lps @ orientations.inv_ornt_aff(turn, scan.grid.shape)
    return replace(scan, voxels=voxels, grid=Grid(voxels.shape, index_to_lps))


def store(archive: Archive, series: list[Dataset]) -> int:
    """Send the images that the archive lacks, and count them."""
    found = archive.search("instances", "SOPInstanceUID", [], SeriesInstanceUID=series[0].SeriesInstanceUID)
    held = {text(one, "SOPInstanceUID") for one in found}
    missing = [image for image in series if image.SOPInstanceUID not in held]
    for start in range(0, len(missing), SLICES_PER_REQUEST):
        archive.store(missing[start : start + SLICES_PER_REQUEST])
    return len(missing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, metavar="STUDIES_DIR")
    parser.add_argument("url", metavar="DICOMWEB_URL")
    args = parser.parse_args()
    paths = {name: path for name in SAMPLES if (path := args.studies / f"{name}.nii.gz").is_file()}
    if not paths:
        sys.exit(f"{args.studies} has no samples: phantoms.py and fetch.py write them.")
    if not is_address(args.url):
        sys.exit("The archive's address must start with http:// or https://.")
    archive = Archive(without_login(args.url))
    for name, path in paths.items():
        try:
            series = ct_series(axial(read_scan(path)), name)
            print(f"{name}: {store(archive, series)} of its {len(series)} images were new to the archive.")
        except (InputError, ArchiveError) as error:
            sys.exit(f"{name} was not stored. {error}")


if __name__ == "__main__":
    main()
