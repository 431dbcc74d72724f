"""The public scans behind the shipped rib model, and the labels that this project made for them."""

import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.imaging.scan import Scan
from ribvert.ribs.names import PAIRS

HERE = Path(__file__).parent
SUFFIX = ".nii.gz"
TRAINING = sorted(path.name.removesuffix(SUFFIX) for path in (HERE / "labels").glob(f"*{SUFFIX}"))
TEST = ("LIDC-IDRI-0013", "LIDC-IDRI-0314", "R_239")
TOTALSEGMENTATOR_FIRST_RIB = 92  # its ribs follow in our order


@dataclass(frozen=True, eq=False)
class Case:
    scan: Scan
    labels: NDArray[np.uint8]


def read_ct(data: Path, name: str) -> Scan:
    archive = data / "dicom" / f"{name}.tar.xz"
    if not archive.exists():
        return as_hounsfield(read_scan(data / "chest-ct" / f"{name}{SUFFIX}"))
    with tarfile.open(archive) as files, tempfile.TemporaryDirectory() as folder:
        files.extractall(folder, filter="data")
        return as_hounsfield(read_scan(folder))


def read_case(data: Path, name: str) -> Case:
    """A training or test scan with our model-made labels."""
    labels, _ = read_volume(HERE / ("reference" if name in TEST else "labels") / f"{name}{SUFFIX}")
    return Case(read_ct(data, name), labels)


def read_independent_case(data: Path) -> Case:
    """The one held-out scan whose labels owe nothing to our model: they are TotalSegmentator's output."""
    ids, _ = read_volume(data / "chest-ct" / "labels" / f"example_ct_sm{SUFFIX}")
    return Case(read_ct(data, "example_ct_sm"), from_totalsegmentator(ids))


def from_totalsegmentator(ids: NDArray[np.uint8]) -> NDArray[np.uint8]:
    values = ids.astype(np.int16) - TOTALSEGMENTATOR_FIRST_RIB + 1
    return np.where((values >= 1) & (values <= 2 * PAIRS), values, 0).astype(np.uint8)
