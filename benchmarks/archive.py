"""From pressing Run in OHIF to seeing ribs, against `ribvert analyze`: `python benchmarks/archive.py SCAN`.

It starts Orthanc, so it needs a network with loopback alone, as `make benchmark` gives it.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import pydicom
import requests

from chromium import chromium
from live_server import live_server
from ohif import Viewer
from orthanc import LOGIN, Orthanc
from reader import COMMAND, spread, timed
from ribvert.imaging.reader import read_scan
from to_archive import axial, ct_series

# The scan is grey, so the first coloured pixels in the axial view are ribs.
HAS_COLOUR = """() => {
  const canvas = services.cornerstoneViewportService.getCornerstoneViewport("mpr-axial").canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < data.length; at += 4) if (Math.abs(data[at] - data[at + 2]) > 40) return true;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Orthanc(Path(scratch, "orthanc")) as archive:
        folder = args.scan if args.scan.is_dir() else as_dicom(args.scan, Path(scratch, "series"))
        archive.add(files := sorted(folder.iterdir()))
        analyze = [COMMAND, "analyze", folder, "--out", Path(scratch, "out"), "--tasks", "ribs", "--no-report"]
        print(f"ribvert analyze, s: {spread([timed(subprocess.check_output, analyze) for _ in range(args.runs)])}")
        home, address = Path(scratch, "home"), archive.url.replace("//", f"//{':'.join(LOGIN)}@")
        command = [COMMAND, "serve", address, "--conf", "folder", home, "--conf", "work_ahead", "off"]
        laps = []
        for _ in range(args.runs):
            with live_server(command, Path(scratch, "log")) as server:
                laps.append(in_ohif(server.url, pydicom.dcmread(files[0]), home))
        for name, seconds in zip(("Run to ribs", "Save"), zip(*laps, strict=True), strict=True):
            print(f"{name}, s: {spread(seconds)}")


def as_dicom(ct: Path, folder: Path) -> Path:
    folder.mkdir()
    for image in ct_series(axial(read_scan(ct)), "benchmark"):
        image.save_as(folder / f"{image.InstanceNumber}.dcm")
    return folder


def in_ohif(url: str, image: pydicom.Dataset, home: Path) -> tuple[float, float]:
    """The series has been fetched, and has no stored result."""
    requests.head(f"{url}/datastore/image", params={"image": image.SeriesInstanceUID}).raise_for_status()
    shutil.rmtree(home / ".ribvert" / "cache" / "results", ignore_errors=True)
    with chromium(webgl=True) as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{url}/ohif/monai-label?StudyInstanceUIDs={image.StudyInstanceUID}")
        viewer = Viewer(page)
        viewer.set_option("infer", "ribs", "source", "model")
        page.wait_for_timeout(5000)  # until the scan itself is drawn

        def run() -> None:
            page.click(".modelSelector button")
            page.wait_for_function(HAS_COLOUR, polling=100)

        seen = timed(run)
        viewer.delete("rib_left_12")
        return seen, timed(viewer.save)


if __name__ == "__main__":
    main()
