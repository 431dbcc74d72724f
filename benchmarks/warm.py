"""Times file to label map on disk in a warm process, and prints JSON: `python benchmarks/warm.py SCAN OUT RUNS`."""

import json
import sys
import time

import ribvert
from ribvert.formats.label_map import write_label_map


def segment(scan: str, out: str) -> tuple[float, int]:
    """The seconds taken, and the ribs numbered."""
    start = time.perf_counter()
    cage = ribvert.analyze(scan, tasks=["ribs"]).cage
    write_label_map(cage.label_map, cage.grid, out)
    return time.perf_counter() - start, sum(rib.number is not None for rib in cage.ribs)


if __name__ == "__main__":
    scan, out, runs = sys.argv[1:]
    ribs = segment(scan, out)[1]
    print(json.dumps({"ribs": ribs, "seconds": [segment(scan, out)[0] for _ in range(int(runs))]}))
