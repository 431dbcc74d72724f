"""Runs the shipped models on each of `input_rows`, and compares with the clean phantom: `python benchmarks/inputs.py`.

Distances are the largest from a centreline's point to the other scan's centreline, either way, and between matching
fracture centres and landmarks. Inputs that reach the models as the same voxels on the same grid share one run.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

import input_scans as scans
import ribvert
from input_rows import ON_ANY_CT, ROWS, Row
from ribvert.analysis import checked_tasks, prepared
from ribvert.imaging.polyline import evenly
from ribvert.imaging.reader import Source, read_scan
from ribvert.imaging.scan import Scan

SPACING_MM = (1.25, 1.25, 1.25)
FINE_MM = 0.05
type Found = dict[str, Any]

_runs: dict[tuple[Any, ...], Found] = {}


def analysed(source: Source, task: str | None) -> Found:
    """findings.json, with a picture's landmarks in millimetres from its corner."""
    scan, _, tasks = prepared(read_scan(source), checked_tasks(task))
    if (key := (scan.fingerprint(), scan.modality if scan.is_picture else None, tasks)) not in _runs:
        _runs[key] = found = ribvert.analyze(Scan(**vars(scan) | {"warnings": ()}), tasks).to_dict()
        for body in found["vertebrae"]:
            points = np.array(list(body["landmarks"].values()))
            if scan.is_picture:
                points = (points if scan.units == "px" else scan.grid.to_index(points)[:, :2]) * scans.FILM_PIXEL_MM
            body["landmarks"] = points
    return _runs[key] | {"warnings": [*scan.warnings, *_runs[key]["warnings"]]}


def lines(one: Any, other: Any) -> float:
    return float(KDTree(evenly(np.array(other), FINE_MM)).query(one)[0].max())


def distances(found: Found, clean: Found) -> dict[str, float]:
    """By task. It is infinite where the two have other ribs, fractures or levels."""

    def points(one: Any, other: Any) -> float:
        return float(np.linalg.norm(np.subtract(one, other), axis=-1).max())

    kinds = {"ribs": ("name", "centerline", lines), "fractures": ("rib", "center", points)}
    kinds |= {"vertebrae": ("level", "landmarks", points)}
    result = {}
    for task in found["tasks"]:
        name, place, apart = kinds[task]
        if [one[name] for one in found[task]] != [one[name] for one in clean[task]]:
            result[task] = np.inf
        elif pairs := [(one[place], other[place]) for one, other in zip(found[task], clean[task], strict=True)]:
            result[task] = max(max(apart(one, other), apart(other, one)) for one, other in pairs)
    return result


def outcome(row: Row, clean: scans.Clean, folder: Path) -> tuple[bool, str]:
    scan = row.make(clean)
    try:
        results = [analysed(source, row.task) for _, source in ribvert.list_scans(row.save(scan, folder))]
    except ribvert.InputError as error:
        return bool(row.refused) and row.refused in str(error), f"refused: {error}"
    right = not row.refused and len(results) == (len(row.results) or 1)
    right &= all(row.shows(one) and row.warns in " ".join(one["warnings"]) for one in results)
    if row.refused or row.within_mm is None:
        counts = ", ".join(f"{len(results[0][task])} {task}" for task in results[0]["tasks"])
        return right, f"{counts}; {results[0]['rib_numbering']}"
    reference = analysed((row.clean or (scans.film if scan.is_picture else scans.ct))(clean), None)
    if row.make is scans.facing_the_other_way:
        width = ((scan.grid.shape[0] - 1) * scans.FILM_PIXEL_MM, 0)
        turned = [one | {"landmarks": one["landmarks"] * (-1, 1) + width} for one in reference["vertebrae"]]
        reference = reference | {"vertebrae": turned}
    each = [distances(one, reference) for one in results]
    worst = {task: max(one[task] for one in each) for task in each[0]}
    same = "ribs" in worst and ("same rib numbers" if np.isfinite(worst["ribs"]) else "other rib numbers")
    figures = [f"{task} {mm:.2f} mm" if np.isfinite(mm) else f"other {task}" for task, mm in worst.items()]
    text = ", ".join(filter(None, [same, *figures]))
    return right and max(
        worst.get(task, 0) for task in row.judged
    ) <= row.within_mm, f"{text} (limit {row.within_mm:g})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows with one of these in their name")
    parser.add_argument("--ct", help="a real axial CT, in place of the phantom in the rows that need no known anatomy")
    args = parser.parse_args()
    words, phantoms, short = args.words or [""], scans.Clean(SPACING_MM, real=args.ct and read_scan(args.ct)), 0
    for row in (one for one in (ON_ANY_CT if args.ct else ROWS) if any(word in one.name for word in words)):
        with tempfile.TemporaryDirectory() as scratch:
            is_right, text = outcome(row, phantoms, Path(scratch))
        short += not is_right
        print(f"{'ok' if is_right else 'SHORT':5} {row.name}: {text}", flush=True)
    sys.exit(f"{short} rows fall short." if short else 0)
