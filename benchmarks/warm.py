"""Times file to results on disk in a warm process, and prints JSON: `python benchmarks/warm.py SCAN OUT TASK RUNS`."""

import json
import sys
import time
from pathlib import Path

import ribvert
from ribvert.formats.results import ResultsFolder


def analyse(scan: str, out: str, task: str) -> tuple[float, int]:
    """The seconds taken, and the ribs numbered."""
    start = time.perf_counter()
    findings = ribvert.analyze(scan, tasks=[task])
    ResultsFolder(Path(out)).add("warm", findings)
    return time.perf_counter() - start, sum(rib.number is not None for rib in findings.ribs)


if __name__ == "__main__":
    *job, runs = sys.argv[1:]
    ribs = analyse(*job)[1]
    print(json.dumps({"ribs": ribs, "seconds": [analyse(*job)[0] for _ in range(int(runs))]}))
