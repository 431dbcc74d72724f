"""Time and peak memory of an import and of a round on all its scans, for few and for many tiny simulated scans.

`python benchmarks/streaming.py SCRATCH`. It takes about 5 GB there for a while, and runs on Linux.
"""

import argparse
import itertools
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np

from ribvert.cli import main as ribvert
from ribvert.formats.label_map import write_label_map
from ribvert.fractures.examples import labelled_examples
from ribvert.fractures.plan import PRESETS
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.phantoms.chest import chest_phantom
from ribvert.phantoms.spine import spine_phantom
from ribvert.retraining import rounds
from ribvert.retraining.course import Case
from ribvert.retraining.fractures import FractureCourse
from ribvert.ribs.cage import Rib
from ribvert.studies.folder import Studies

STEPS, STRIPS = 10, 3
LAYOUTS = {  # the collection, and the names of a scan and its mask
    "ribs": ("ribseg", "RibFrac{}-image.nii.gz", "RibFrac{}-rib-seg.nii.gz"),
    "fractures": ("ribfrac", "RibFrac{}-image.nii.gz", "RibFrac{}-label.nii.gz"),
    "vertebrae": ("verse", "sub-verse{}_ct.nii.gz", "sub-verse{}_seg-vert_msk.nii.gz"),
}
PAST_RIBFRAC = 1000  # so that all of them may train


class ShortFractureCourse(FractureCourse):
    """The scans are too small to trace ribs in, so a few strips are cut through each box, with no simulation."""

    def examples(self, case: Case, random: np.random.Generator) -> list:
        rib = Rib(side="left", number=5, centerline=case.truth[0].center + np.outer(np.arange(-20, 21), (1, 0, 0)))
        return list(
            itertools.islice(labelled_examples(case.scan, [rib], case.truth, PRESETS["compact"], random), STRIPS)
        )


def tiny(task: str) -> tuple[Scan, np.ndarray]:
    if task == "vertebrae":
        spine = spine_phantom(spacing_mm=(3, 2, 2), width_mm=12)
        scan, mask = spine.scan, np.where(np.isin(spine.label_map, (1, 2)), spine.label_map + 19, 0)
        box = box_around(scan.grid, spine.bodies[:2], np.array([4, 12, 5]))
    else:
        chest = chest_phantom(spacing_mm=3)
        middle = chest.cage.ribs[4].centerline[len(chest.cage.ribs[4].centerline) // 2]
        scan, mask, box = chest.scan, chest.cage.label_map, box_around(chest.scan.grid, middle, 8)
        mask = mask * (mask == 5) if task == "ribs" else mask == 5
    return replace(scan, voxels=scan.voxels[box].copy(), grid=scan.grid.cropped(box)), mask[box].astype(np.uint8)


def write_collection(task: str, count: int, folder: Path) -> None:
    (part := folder / "download" / "01_training").mkdir(parents=True)
    (scan, mask), (_, image_name, mask_name) = tiny(task), LAYOUTS[task]
    for number in range(PAST_RIBFRAC, PAST_RIBFRAC + count):
        scan.voxels[0, 0, :2] = divmod(number, 100)
        write_label_map(scan.voxels, scan.grid, part / image_name.format(number))
        write_label_map(mask, scan.grid, part / mask_name.format(number))


def peak() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"


def time_import(task: str, _count: int, folder: Path) -> None:
    for name in ("import", "again"):
        start = time.process_time()
        with redirect_stdout(StringIO()):
            failed = ribvert(["import", LAYOUTS[task][0], f"{folder}/download", "--studies", f"{folder}/studies"])
        print(f"  {name}: {time.process_time() - start:.1f} CPU s, {peak()}{', with failures' * failed}")


def time_round(task: str, count: int, folder: Path) -> None:
    """The peak only grows, so each phase's includes those before it."""
    rounds.COURSES["fractures"] = ShortFractureCourse
    studies, times = Studies(folder / "studies"), [time.process_time()]
    ends = {"Preparing scan 1 ": "listing and split", "Step ": "preparing and steps", "Version ": "the check"}

    def say(line: str) -> None:
        for start in [one for one in ends if line.startswith(one)]:
            times.append(time.process_time())
            print(f"  {ends.pop(start)}: {times[-1] - times[-2]:.1f} CPU s, {peak()}", flush=True)
        if line.startswith(("Left out", "Too few")):
            sys.exit(line)

    rounds.train(studies, task, steps=STEPS, scans=count, say=say)
    (entry,) = studies.versions(task).rounds()
    print(f"  {len(entry.record['training'])} scans trained and {len(entry.record['validation'])} validated")


PHASES = {"write": write_collection, "import": time_import, "round": time_round}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--tasks", nargs="*", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--counts", nargs="*", type=int, default=[50, 3100])
    parser.add_argument("--phase", choices=PHASES, help="only this, in SCRATCH itself")
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    for task, count in itertools.product(args.tasks, args.counts):
        if args.phase:
            PHASES[args.phase](task, count, args.scratch)
            continue
        print(f"{task}, {count} scans", flush=True)
        own = tempfile.mkdtemp(dir=args.scratch)
        for phase in PHASES:  # each in a process of its own, for its peak
            options = ["--tasks", task, "--counts", str(count), "--phase", phase]
            subprocess.run([sys.executable, __file__, own, *options], check=True)
        shutil.rmtree(own)
