"""Time and memory of `ribvert analyze` on cohorts of 1, 10 and 100 copies of a scan, and of resuming the last.

`python benchmarks/cohort.py SCAN [--sizes 1 10 100] [OPTION...]`. Other options go to `ribvert analyze`.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

from run import SCRIPTS, call


def measure(tree: Path, out: Path, options: list[str]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak GB."""
    start, before = time.perf_counter(), os.times()
    _, peak_gb = call(SCRIPTS / "ribvert", "analyze", tree, "--out", out, *options)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak_gb


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scan", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10, 100])
    args, options = parser.parse_known_args()
    print(
        "| Scans | Seconds for each | CPU seconds for each | The same, without the first | Peak GB |\n"
        + "|---" * 5
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        tree, alone_s = Path(scratch, "tree"), None
        for size in sorted(args.sizes):
            for number in range(size):
                (tree / str(number)).mkdir(parents=True, exist_ok=True)
                shutil.copy(args.scan, tree / str(number))
            seconds, cpu_s, peak_gb = measure(tree, out := Path(scratch, f"out{size}"), options)
            further = f"{(cpu_s - alone_s) / (size - 1):.2f}" if alone_s else ""
            alone_s = cpu_s if size == 1 else alone_s
            print(f"| {size} | {seconds / size:.2f} | {cpu_s / size:.2f} | {further} | {peak_gb:.2f} |", flush=True)
        print(
            "\nRun again, with nothing left to do: {:.1f} s, {:.1f} CPU s, {:.2f} GB".format(
                *measure(tree, out, options)
            )
        )
