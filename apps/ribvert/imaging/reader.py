"""The one way from a file, a DICOM folder or an image in memory to a checked `Scan`."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid
from ribvert.imaging.itk import read_metaimage, read_nrrd
from ribvert.imaging.nifti import read_nifti
from ribvert.imaging.scan import Scan

READERS = {".nii.gz": read_nifti, ".nii": read_nifti, ".nrrd": read_nrrd, ".mha": read_metaimage}


def read_scan(source: str | Path) -> Scan:
    path = Path(source)
    return next(read(path) for suffix, read in READERS.items() if path.name.lower().endswith(suffix))


def read_volume(path: str | Path) -> tuple[NDArray[Any], Grid]:
    scan = read_scan(path)
    return scan.voxels, scan.grid
