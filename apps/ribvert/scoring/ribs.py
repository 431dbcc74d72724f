"""Ribs: label accuracy, Dice and centreline distance."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ribvert.evaluation import plots
from ribvert.evaluation.bootstrap import Estimate
from ribvert.evaluation.ribs import CageScore, compare_lines, score_ribs
from ribvert.formats.segments import read_label_map
from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.polyline import evenly
from ribvert.ribs.names import LABELS, PAIRS, SIDES, UNKNOWN
from ribvert.ribs.painted import Painted
from ribvert.scoring.scorer import Figure, Run, Samples, Tables

HEADLINES: Sequence[str] = ("Label accuracy, %", "Right number, %", "Dice", "Centreline distance, mm")
NUMBERS = {"first": [1], "intermediate": range(2, PAIRS), "twelfth": [PAIRS]}
PLACES = {f"rib_{side}_{number}": place for place, own in NUMBERS.items() for number in own for side in SIDES}
STEP_MM = 1.0


def reference_map(label: Path, grid: Grid) -> NDArray[np.uint8]:
    return read_label_map(label, grid).astype(np.uint8, copy=False)


def cage_score(reference: NDArray[np.uint8], run: Run) -> CageScore:
    cage = run.findings.cage
    return score_ribs(reference, cage.label_map if cage else np.zeros_like(reference), run.scan.grid)


def painted_lines(reference: NDArray[np.uint8], grid: Grid) -> dict[str, Points]:
    """Along the middle of each numbered rib's mask."""
    painted = Painted.of(reference * (reference <= 2 * PAIRS), grid)
    return {rib.name: rib.centerline for rib in painted.ribs((), painted.rough_spine())} if len(painted.at) else {}


def measure(run: Run) -> Tables:
    assert run.case.label
    grid, origin = run.scan.grid, run.case.origin
    score = cage_score(reference := reference_map(run.case.label, grid), run)
    published = origin.centrelines() if origin else {}
    true_lines, lines = (
        published or painted_lines(reference, grid),
        {one.name: one.centerline for one in run.findings.ribs},
    )

    def known(line: Points) -> Points:
        points = evenly(line, STEP_MM)
        at = np.rint(grid.to_index(points)).astype(int).clip(0, np.subtract(grid.shape, 1))
        is_known = reference[tuple(at.T)] != UNKNOWN
        return np.asarray(points[is_known])

    def line_cells(name: str) -> dict[str, float]:
        if name not in true_lines or not len(true := known(true_lines[name])):
            return {}
        if name not in lines or not len(found := known(lines[name])):
            return {"line_dice": 0}
        return dict(zip(("centreline_mm", "line_dice"), compare_lines(true, found), strict=True))

    names = dict(enumerate(LABELS, start=1))
    ribs = [
        {
            "rib": rib.name,
            "place": PLACES.get(rib.name),
            "mostly_named": names.get(rib.mostly_named),
            "right_number": rib.named_right,
            "covered": rib.right,
            "recall": rib.recall,
            "dice": rib.dice,
            "farthest_miss_mm": rib.farthest_miss_mm if np.isfinite(rib.farthest_miss_mm) else None,
            **line_cells(rib.name),
        }
        for rib in score.ribs
    ]
    scan = {
        "ribs": len(ribs),
        "right_number": sum(rib.named_right for rib in score.ribs),
        "numbering": run.findings.rib_numbering,
        "numbers_kept": score.numbers_kept,
        "invented": " ".join(score.invented),
        "stray_ml": score.stray_ml,
        "centrelines_from": "the collection" if published else "the masks",
    }
    return {"scans": [scan], "ribs": ribs}


def figures(samples: Samples) -> Iterator[Figure]:
    ribs, scans = samples["ribs"].known("place"), samples["scans"]
    yield "Label accuracy, %", ribs.mean("covered")
    for place in NUMBERS:
        yield f"Label accuracy of {place} ribs, %", ribs.having(place=place).mean("covered")
    yield "Right number, %", ribs.mean("right_number")
    yield "Scans with every number right, %", scans.mean("numbers_kept")
    yield "Dice", ribs.mean("dice")
    yield "Least Dice", ribs.extreme(np.min, "dice")
    yield "Greatest Dice", ribs.extreme(np.max, "dice")
    yield "Centreline distance, mm", ribs.mean("centreline_mm")
    yield "Line Dice", ribs.mean("line_dice")
    yield "Farthest miss, mm", ribs.extreme(np.max, "farthest_miss_mm")
    yield "Most stray in a scan, ml", scans.extreme(np.max, "stray_ml")
    for name in LABELS:
        yield f"Dice of {name}", ribs.having(rib=name).mean("dice")


def save(samples: Samples, _figures: Mapping[str, Estimate], out: Path) -> Tables:
    def by_side(key: str) -> dict[str, list[Estimate]]:
        numbers = range(1, PAIRS + 1)
        return {side: [samples["ribs"].having(rib=f"rib_{side}_{n}").mean(key) for n in numbers] for side in SIDES}

    titles = {"covered": "Label accuracy", "dice": "Dice", "centreline_mm": "Centreline distance, mm"}
    plots.by_number({title: by_side(key) for key, title in titles.items()}, out / "ribs.png")
    return {}
