"""Times file to results on disk in a warm process, and prints JSON: `python benchmarks/warm.py SCAN OUT TASK RUNS`."""

import json
import sys
import time
from pathlib import Path

import ribvert
from ribvert.formats.results import ResultsFolder


def analyse(scan: str, out: str, task: str) -> tuple[float, str]:
    """The seconds taken, and what was found."""
    start = time.perf_counter()
    findings = ribvert.analyze(scan, tasks=[task])
    ResultsFolder(Path(out)).add("warm", findings)
    seconds, ribs = time.perf_counter() - start, sum(rib.number is not None for rib in findings.ribs)
    return seconds, f"{len(findings.vertebrae)} vertebrae" if task == "vertebrae" else f"{ribs} ribs"


if __name__ == "__main__":
    *job, runs = sys.argv[1:]
    found = analyse(*job)[1]
    print(json.dumps({"found": found, "seconds": [analyse(*job)[0] for _ in range(int(runs))]}))
