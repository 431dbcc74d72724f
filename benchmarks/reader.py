"""What the report costs, and how quickly its page moves: `python benchmarks/reader.py CT`.

The CT gets simulated fractures, so that there are findings to step through, and is resampled to 512 x 512 x 300.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import requests
from playwright.sync_api import Browser, Page

import ribvert
from chromium import chromium, settle
from live_server import live_server
from ribvert.formats.label_map import write_label_map
from ribvert.fractures.finding import TYPES
from ribvert.fractures.simulation.breaks import fracture
from ribvert.fractures.simulation.section import NoRibError
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.polyline import length_mm
from ribvert.imaging.reader import read_scan
from ribvert.review.report import write_report

COMMAND = Path(sys.executable).with_name("ribvert")
SCREENS = ((1366, 768), (1920, 1080))
STEPS = 30
# From the key's own time stamp to the end of the frame that shows every view moved, and then to the fine pictures.
STOPWATCH = """() => addEventListener("keydown", ({ timeStamp }) => {
  const since = () => performance.now() - timeStamp;
  const frame = new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(since()))));
  const fine = new Promise((done) => new MutationObserver((_, own) => {
    if (document.body.ariaBusy === "false") done((own.disconnect(), since()));
  }).observe(document.body, { attributes: true }));
  window.lap = Promise.all([frame, fine]);
})"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ct", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--noise", type=float, default=0, metavar="HU", help="white noise to add, which packs badly")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        (studies := Path(scratch, "studies")).mkdir()
        scan, report = broken(args.ct, args.noise, studies / "ct.nii.gz"), Path(scratch, "ct", "report.html")
        laps = [[analyze(scan, scratch, *more) for more in (["--no-report"], [])] for _ in range(args.runs)]
        print(f"ribvert analyze, s: {spread([without for without, _ in laps])} with no report")
        print(f"  the report adds {spread([with_one - without for without, with_one in laps])}")
        print(f"  and has {report.stat().st_size / 1e6:.1f} MB")
        voxels = read_scan(scan)
        findings, again = ribvert.analyze(voxels), Path(scratch, "again.html")
        print(f"write_report, s: {spread([timed(write_report, voxels, findings, again) for _ in range(args.runs)])}")
        for width, height in SCREENS:
            step_through(browser, report.as_uri(), width, height)
        served(browser, studies)


def broken(source: Path, noise_hu: float, target: Path) -> Path:
    scan, random = read_scan(source), np.random.default_rng(0)
    subject = Subject.of(scan, ribvert.analyze(scan, ["ribs"]).cage)
    for index in range(2, len(subject.ribs), 2):
        along_mm = length_mm(subject.ribs[index].centerline) * random.uniform(0.25, 0.8)
        with suppress(NoRibError):
            fracture(subject, index, along_mm, TYPES[index % len(TYPES)], random)
    write_label_map(subject.scan.voxels, scan.grid, target)
    subprocess.run([sys.executable, Path(__file__).with_name("large_ct.py"), target, target], check=True)
    if noise_hu:
        large = read_scan(target)
        large = replace(large, voxels=large.voxels + random.normal(0, noise_hu, large.grid.shape).astype(np.int16))
        write_label_map(large.voxels, large.grid, target)
    return target


def analyze(scan: Path, out: str, *options: str) -> float:
    return timed(subprocess.check_output, [COMMAND, "analyze", scan, "--out", out, *options])


def step_through(browser: Browser, address: str, width: int, height: int) -> None:
    page = browser.new_page(viewport={"width": width, "height": height})
    print(f"{width} x {height}: opens in {timed(show, page, address):.1f} s")
    page.evaluate(STOPWATCH)
    laps = []
    for _ in range(STEPS):
        page.keyboard.press("ArrowDown")
        laps.append(page.evaluate("window.lap"))
    frames, fine = zip(*laps, strict=True)
    print(f"  the next of {page.locator('#fractures [data-choice]').count()} findings, ms: {spread(frames)}")
    print(f"  its fine pictures, ms: {spread(fine)}")
    print(f"  {page.locator('#fidelity').text_content()}")
    page.close()


def served(browser: Browser, studies: Path) -> None:
    with live_server([COMMAND, "serve", studies, "--conf", "work_ahead", "off"], studies.with_name("log")) as server:
        page, address = browser.new_page(), f"{server.url}/review/?image=ct"
        print(f"served, s: {timed(show, page, address):.1f} with the models, then {timed(show, page, address):.1f}")
        query = {"image": "ct", "key": requests.post(f"{server.url}/review/open?image=ct").json()["key"]}

        def send(route: str, *tasks: str) -> float:
            body = {"edits": [{"op": "confirm", "of": task} for task in tasks], "by": "benchmark"}
            return timed(
                lambda: requests.post(f"{server.url}/review/{route}", params=query, json=body).raise_for_status()
            )

        print(f"  an edit, ms: {spread([1000 * send('preview', 'vertebrae') for _ in range(STEPS)])}")
        print(f"  saving all three tasks, s: {send('save', 'ribs', 'fractures', 'vertebrae'):.1f}")


def show(page: Page, address: str) -> None:
    page.goto(address)
    settle(page)


def timed(action: Callable[..., object], *args: object) -> float:
    start = time.perf_counter()
    action(*args)
    return time.perf_counter() - start


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


if __name__ == "__main__":
    main()
