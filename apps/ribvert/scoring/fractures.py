"""Fractures: FROC by RibFrac's masks and by boxes, and the right-rib rate."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.evaluation import plots
from ribvert.evaluation.bootstrap import Estimate, Sample
from ribvert.evaluation.curves import FALSE_PER_SCAN, THRESHOLDS, froc, reaching, sensitivity_at
from ribvert.evaluation.fractures import ScanScore, score_fractures
from ribvert.evaluation.ribfrac import instance_map, mask_overlaps
from ribvert.formats.rois import Roi, read_rois
from ribvert.formats.scene import marked, sort_scene, words
from ribvert.formats.segments import read_label_map
from ribvert.formats.tables import write_table
from ribvert.fractures.finding import TYPES, Fracture
from ribvert.fractures.plan import FracturePlan
from ribvert.learning.store import read_plan
from ribvert.learning.versions import Weights
from ribvert.ribs.names import LABELS, UNKNOWN
from ribvert.ribs.painted import Painted
from ribvert.scoring.ribs import cage_score, reference_map
from ribvert.scoring.scorer import Figure, Run, Samples, Tables
from ribvert.scoring.submission import CLASSES, keep_entry

RULES = {"mask": "RibFrac's rule", "box": "boxes"}
HEADLINES: Sequence[str] = (
    *(f"FROC score by {rule}, %" for rule in RULES.values()),
    "Found at the default, %",
    "Right rib, %",
)
KINDS = (*TYPES, "segmental", "unclassified")
COUNTS = ("true", "hits", "false")
NUMBERED = re.compile(r"rib_(left|right)_\d+")
NEAR_RIB_MM = 15.0


def own_threshold(weights: Weights) -> float:
    return FracturePlan.from_json(read_plan(weights.folder)).threshold


def measure(run: Run) -> Tables:
    case, grid = run.case, run.scan.grid
    threshold = own_threshold(run.weights)
    found = sorted(run.findings.fractures + run.findings.near_misses, key=lambda one: -one.score)
    rows = {one: _described(one, threshold) for one in found}
    tables: Tables = {"scans": [{"threshold": threshold}], "candidates": list(rows.values())}

    def judge(rule: str, score: ScanScore, among: Sequence[Fracture], truths: list[dict[str, Any]]) -> None:
        for one in among:
            rows[one][f"false_by_{rule}"] = one in score.false
        for row, hit in zip(truths, score.hits, strict=True):
            row |= {"score": hit and hit.score, "found": bool(hit and hit.score >= threshold)}
        tables[f"fractures_by_{rule}"] = truths
        tables["scans"][0][f"false_by_{rule}"] = sum(one.score >= threshold for one in score.false)

    if case.submitted_as:
        ids, drawn = instance_map(found, grid)
        keep_entry(ids, grid, drawn, threshold, run.folder)
        if case.label and case.origin and case.origin.instances:
            overlaps = mask_overlaps(read_label_map(case.origin.instances, grid), ids)
            codes = {at + 1: case.origin.codes.get(at + 1, -1) for at in range(overlaps.shape[1])}
            truths = [{"label_id": at, "type": CLASSES.get(code)} for at, code in codes.items()]
            judge("mask", ScanScore.of(overlaps, drawn), drawn, truths)
    if case.label:
        boxes, painted = sort_scene(read_rois(case.label)).boxes or [], None
        if case.ribs:
            painted = Painted.of(reference := reference_map(case.ribs, grid), grid)
            tables["scans"][0]["numbers_kept"] = cage_score(reference, run).numbers_kept
        score = score_fractures([marked(one) for one in boxes], found)
        truths = [_truth(box, hit, painted) for box, hit in zip(boxes, score.hits, strict=True)]
        judge("box", score, found, truths)
    return tables


def _described(one: Fracture, threshold: float) -> dict[str, Any]:
    place = dict(zip(("x", "y", "z"), one.center.tolist(), strict=True))
    return {"rib": one.rib.name, "type": one.type, "score": one.score, "reported": one.score >= threshold, **place}


def _truth(box: Roi, hit: Fracture | None, painted: Painted | None) -> dict[str, Any]:
    """Its rib is the nearest in the scan's rib label, or else the one that its own label names."""
    label, kind = words(box.label), marked(box).type
    if painted and len(painted.at):
        gaps = np.where(painted.values == UNKNOWN, np.inf, np.linalg.norm(painted.points - box.center, axis=1))
        label = list(LABELS)[painted.values[gaps.argmin()] - 1] if gaps.min() < NEAR_RIB_MM else label
    rib = named[0] if (named := NUMBERED.search(label)) else None
    return {
        "rib": rib,
        "type": kind,
        "segmental": "segmental" in words(box.label),
        "right_rib": hit and rib and hit.rib.name == rib,
        "right_type": hit and kind and hit.type == kind,
    }


def _counts(samples: Samples, rule: str, kind: str | None = None) -> Sample:
    """For each scan, its fractures of this kind, and its hits on them and all false candidates at each threshold."""
    scans, true, false = samples["scans"].known(f"false_by_{rule}"), defaultdict(list), defaultdict(list)
    for row in samples[f"fractures_by_{rule}"].rows:
        if kind in (None, row["type"], row.get("segmental") and "segmental"):
            true[row["scan"]].append(-1 if row["score"] is None else row["score"])
    for row in samples["candidates"].having(**{f"false_by_{rule}": True}).rows:
        false[row["scan"]].append(row["score"])
    rows = [
        {"patient": row["patient"], "true": len(own), "hits": reaching(own), "false": reaching(false[row["scan"]])}
        for row in scans.rows
        for own in [true[row["scan"]]]
    ]
    return replace(scans, rows=rows)


def _at_levels(counts: Sample) -> Estimate:
    """The sensitivity at each level, and then their mean."""
    total = sum(row["true"] for row in counts.rows)
    with_mean = replace(counts, resamples=counts.resamples * bool(total)).estimate(
        lambda *own: np.append(levels := sensitivity_at(*own), levels.mean()), *COUNTS
    )
    return replace(with_mean, count=total)


def figures(samples: Samples) -> Iterator[Figure]:
    for rule, by in RULES.items():
        levels = _at_levels(_counts(samples, rule))
        yield f"FROC score by {by}, %", levels[-1]
        for at, level in enumerate(FALSE_PER_SCAN):
            yield f"Found at {level} false a scan by {by}, %", levels[at]
        for kind in KINDS:
            own = _at_levels(_counts(samples, rule, kind))[FALSE_PER_SCAN.index(1)]
            yield f"Found at 1 false a scan by {by}, {kind}, %", own
        suffix = f" by {by}" * (rule == "mask")
        yield f"Found at the default{suffix}, %", samples[f"fractures_by_{rule}"].mean("found")
        yield f"False a scan at the default{suffix}", samples["scans"].mean(f"false_by_{rule}")
    found = samples["fractures_by_box"].having(found=True)
    yield "Right rib, %", found.mean("right_rib")
    yield "Right type, %", found.mean("right_type")
    yield "Scans with every number right, %", samples["scans"].mean("numbers_kept")


def save(samples: Samples, figures: Mapping[str, Estimate], out: Path) -> Tables:
    curves, rows = {}, []
    for rule, by in RULES.items():
        if score := figures.get(f"FROC score by {by}, %"):
            counts = _counts(samples, rule)
            band = counts.estimate(partial(sensitivity_at, levels=plots.FROC_LEVELS), *COUNTS)
            curves[f"By {by}: score {score.value:.1%}"] = band
            points = zip(THRESHOLDS[::-1], *froc(*counts.columns(*COUNTS)), strict=True)
            rows += [(rule, *np.round(point, 4).tolist()) for point in points]
    if curves:
        write_table(out / "froc.csv", ("rule", "threshold", "false_per_scan", "sensitivity"), rows)
        plots.froc(curves, out / "froc.png")
    return {}
