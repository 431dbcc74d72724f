"""Times writing and reading a 24-rib DICOM SEG of 512 x 512 x 300 voxels: `python benchmarks/dicom.py DATA`.

The series and the reference ribs of R_239 are stretched to 300 slices, which keep their real headers.
"""

import argparse
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import highdicom
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.uid import generate_uid

from ribvert.formats.dicom.export import dicom_objects
from ribvert.formats.dicom.seg_reader import read_seg
from ribvert.formats.dicom.segments import rib_segments
from ribvert.imaging.dicom.series import Series, find_series
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.review.reading import Reading

PATIENT, SLICES, RUNS = "R_239", 300, 5
LABELS = Path(__file__).resolve().parents[1] / "recipes" / "ribs" / "reference" / f"{PATIENT}.nii.gz"


def stretched(data: Path, folder: Path) -> tuple[Series, NDArray[np.uint8]]:
    with tarfile.open(data / "dicom" / f"{PATIENT}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    labels, grid = read_volume(LABELS)
    one, places = pydicom.dcmread(next((folder / PATIENT).iterdir())), np.linspace(0, grid.shape[2] - 1, SLICES)
    (folder / "large").mkdir()
    for count, place in enumerate(places):
        one.SOPInstanceUID, one.ImagePositionPatient = generate_uid(), grid.to_mm((0, 0, place)).round(4).tolist()
        one.save_as(folder / "large" / f"{count:03}.dcm", enforce_file_format=True)
    return find_series(folder / "large")[0], np.asfortranarray(labels[:, :, np.rint(places).astype(int)])


def write_with_highdicom(series: Series, labels: NDArray[np.uint8], grid: Grid, path: Path) -> None:
    headers = [pydicom.dcmread(one.file, stop_before_pixels=True) for one in series.slices]
    described = [one for one, _ in rib_segments(labels, grid, None, None)]
    identity = (generate_uid(), 1, generate_uid(), 1, "maker", "model", "version", "serial")
    highdicom.seg.Segmentation(headers, labels.T, "BINARY", described, *identity).save_as(path)


def report(name: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(f"| {name} | {median(seconds):.2f} ({min(seconds):.2f}-{max(seconds):.2f}) |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds dicom/{PATIENT}.tar.xz")
    parser.add_argument("--stock", action="store_true", help="also time highdicom's own constructor")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        series, labels = stretched(args.data, Path(folder))
        grid, path = read_scan(series).grid, Path(folder, "ribs.dcm")

        def write() -> None:
            objects = dicom_objects(series, Reading(grid=grid), ["ribs"], labels, grid)
            objects[path.name].save_as(path, enforce_file_format=True)

        report("Label map to file", write)
        report("File to voxels", lambda: read_seg(pydicom.dcmread(path), grid, series))
        seg = pydicom.dcmread(path, stop_before_pixels=True)
        sizes = f"{seg.NumberOfFrames} frames, {np.count_nonzero(labels)} voxels, {path.stat().st_size / 1e6:.0f} MB"
        print(f"{len(seg.SegmentSequence)} segments, {sizes}")
        if args.stock:
            report("Label map to file, by highdicom", lambda: write_with_highdicom(series, labels, grid, path))


if __name__ == "__main__":
    main()
