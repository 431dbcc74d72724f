"""Time and memory of `ribvert analyze` on a CT at the usual size and at ten times that.

`python benchmarks/scale.py TCGA-DE-A4MA.nii.gz SCRATCH`. The two scans stay in SCRATCH, and take about 1 GB.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid, Shape, as_box
from ribvert.imaging.reader import read_scan
from ribvert.imaging.resample import resample

SHAPES = {"usual": (512, 512, 300), "tenfold": (940, 610, 1372)}
SLAB = 32


def write_resampled(source: Path, shape: Shape, target: Path) -> None:
    scan = read_scan(source)
    grid = Grid(shape, scan.grid.coarsened(np.divide(scan.grid.shape, shape)).index_to_lps)
    voxels = np.empty(shape, np.int16, order="F")
    for start in range(0, shape[2], SLAB):
        box = as_box((0, 0, start), (*shape[:2], min(start + SLAB, shape[2])))
        voxels[box] = resample(scan.voxels, scan.grid, grid.cropped(box), limits=(-1024, 3071)).round().numpy()
    write_label_map(voxels, grid, target)


def measure(scan: Path, out: Path) -> str:
    command, start = [sys.executable, "-m", "ribvert", "analyze", scan, "--out", out], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, _, usage = os.wait4(process.pid, 0)
    wall_s, folder = time.monotonic() - start, out / scan.name.removesuffix(".nii.gz")
    found = json.loads((folder / "findings.json").read_bytes())
    return (
        f"{wall_s:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB, "
        f"report {(folder / 'report.html').stat().st_size / 1e6:.0f} MB; "
        + ", ".join(f"{len(found[task])} {task}" for task in ("ribs", "fractures", "vertebrae"))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--make", choices=SHAPES, help="only write this scan")
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    for name in [args.make] if args.make else SHAPES:
        path = args.scratch / f"{name}.nii.gz"
        if args.make:
            write_resampled(args.source, SHAPES[name], path)
            break
        if not path.exists():  # in another process, as a child's peak memory starts from its parent's
            subprocess.run([sys.executable, *sys.argv, "--make", name], check=True)
        print(f"{math.prod(SHAPES[name]) / 1e6:.0f} million voxels: {measure(path, args.scratch / 'out')}", flush=True)
