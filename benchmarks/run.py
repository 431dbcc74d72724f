"""Times ribvert against the peers' networks on the CPU, for a 512 x 512 x 300 CT. Linux and macOS.

Every measurement runs in a process of its own, one after another, so each has its own peak memory.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import requests

from live_server import live_server

HERE = Path(__file__).resolve().parent
SCRIPTS = Path(sys.executable).parent
SAMPLE = HERE.parent / "sample_data" / "studies" / "LIDC-IDRI-0001.nii.gz"
SLICE = SAMPLE.with_name("phantom_slice.png")
TASKS = {"ribs": "Ribs", "fractures": "Ribs and fractures", "vertebrae": "Vertebrae"}
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: list[float]
    peak_gb: float


def reap(process: subprocess.Popen[bytes]) -> float:
    """Wait for a process to succeed, and return its peak resident memory in GB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss * MAXRSS_BYTES / 1e9


def call(*command: str | Path) -> tuple[bytes, float]:
    """A command's output and peak memory."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        return process.stdout.read() if process.stdout else b"", reap(process)


def time_python(scan: Path, out: Path, task: str, runs: int) -> Timing:
    output, peak_gb = call(sys.executable, HERE / "warm.py", scan, out, task, str(runs))
    warm = json.loads(output)
    return Timing(f"Python, warm ({warm['found']})", warm["seconds"], peak_gb)


def time_command(scan: Path, out: Path, task: str, runs: int) -> Timing:
    seconds, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        peaks.append(call(SCRIPTS / "ribvert", "analyze", scan, "--out", out, "--tasks", task, "--no-report")[1])
        seconds.append(time.perf_counter() - start)
    return Timing("ribvert analyze, cold", seconds, max(peaks))


def time_server(scan: Path, out: Path, task: str, runs: int) -> Timing:
    """Slicer's request for a stored scan that has no result yet, after one that warms the server."""
    query, form = {"image": scan.name.partition(".")[0]}, {"params": json.dumps({"result_extension": ".nrrd"})}
    seconds = []
    with live_server(
        [SCRIPTS / "ribvert", "serve", scan.parent, "--conf", "work_ahead", "off"], out / "server.log"
    ) as server:
        for _ in range(runs + 1):
            scan.touch()
            start = time.perf_counter()
            reply = requests.post(f"{server.url}/infer/{task}", params=query, data=form, timeout=600)
            reply.raise_for_status()
            (out / "reply").write_bytes(reply.content)
            seconds.append(time.perf_counter() - start)
        server.process.terminate()
        return Timing("HTTP, warm", seconds[1:], reap(server.process))


def report(timings: list[Timing], peers: list[tuple[str, int, float]]) -> None:
    for name, tiles, seconds in peers:
        print(f"{name}, network only: {tiles} x {seconds:.3g} s = {tiles * seconds:.3g} s")
    print("\n| | median s | range s | peak GB |", *(f"times faster than {name} |" for name, _, _ in peers))
    print("|---" * (4 + len(peers)) + "|")
    for timing in timings:
        middle, spread = median(timing.seconds), f"{min(timing.seconds):.3g}-{max(timing.seconds):.3g}"
        ratios = (f"{tiles * seconds / middle:.1f} |" for _, tiles, seconds in peers)
        print(f"| {timing.name} | {middle:.3g} | {spread} | {timing.peak_gb:.2f} |", *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ct", nargs="?", type=Path, default=SAMPLE, help="a chest CT to resample; default: the sample")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each kind; default: %(default)s")
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=list(TASKS), help="to time on the CT")
    parser.add_argument("--spines", nargs="*", type=Path, default=[SLICE], help="pictures and MR to time for vertebrae")
    args = parser.parse_args()
    if not args.ct.exists():
        parser.error(f"{args.ct} does not exist; `make samples` fetches the sample")
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the peers are timed on the CPU, so ribvert is too
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        scan = out / "studies" / "large.nii.gz"
        scan.parent.mkdir()
        call(sys.executable, HERE / "large_ct.py", args.ct, scan)
        jobs = [(TASKS[task], task, scan) for task in args.tasks]
        jobs += [(f"Vertebrae in {one.name}", "vertebrae", Path(shutil.copy(one, scan.parent))) for one in args.spines]
        timings = [
            [way(path, out, task, args.runs) for way in (time_python, time_command, time_server)]
            for _, task, path in jobs
        ]
        peers = json.loads(call(sys.executable, HERE / "peers.py", scan)[0])
    print(f"{args.ct.name} at 512 x 512 x 300, on {os.cpu_count()} cores")
    for (title, task, _), own in zip(jobs, timings, strict=True):
        print(f"\n{title}")
        report(own, [(name, tiles, seconds) for name, its_task, tiles, seconds in peers if its_task == task])


if __name__ == "__main__":
    main()
