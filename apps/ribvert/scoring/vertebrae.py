"""Vertebrae: the paper's evaluation, and VerSe's identification rate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.evaluation import curves, plots
from ribvert.evaluation.bootstrap import Estimate, Sample
from ribvert.evaluation.vertebrae import (
    MATCH_IOU,
    PICTURE,
    Match,
    false_bodies,
    height_errors,
    identified_mm,
    landmark_gaps,
    match_bodies,
)
from ribvert.formats.tables import write_table
from ribvert.imaging.picture import in_own_units
from ribvert.scoring.scorer import Figure, Run, Samples, Tables
from ribvert.studies.submissions import read_bodies
from ribvert.vertebrae.grading import deformities
from ribvert.vertebrae.landmarks import NAMES, PLACES, depth
from ribvert.vertebrae.levels import LEVELS
from ribvert.vertebrae.morphometry import LORDOSES, MILD, MODERATE, Deformity, lordosis_degrees
from ribvert.vertebrae.sections import SAGITTAL

HEADLINES: Sequence[str] = ("Found at IoU 0.7, %", "Right level, %", "Height error, %", "Lordosis L1-S1 error, degrees")
IOUS = (0.5, 0.6, MATCH_IOU, 0.8, 0.9)  # at the first, a body is still graded
SHAPES = ("wedge", "biconcave", "crush")
LOSSES = (*SHAPES, "graded")
GRADES = range(4)
CLOSE = 0.02  # of a height
ANGLES = {name: f"Lordosis {name.replace('_', '-')}" for name in LORDOSES}


def measure(run: Run) -> Tables:
    scan, origin, found = run.scan, run.case.origin, run.findings.vertebrae
    centroids = [
        {"level": level, "identified": gap is not None, "distance_mm": gap}
        for level, at in (origin.centroids if origin else {}).items()
        for gap in [identified_mm(level, np.array(at), found)]
    ]
    if not (truth := read_bodies(run.case.label) if run.case.label else {}):
        return {"scans": [{"units": scan.units}], "centroids": centroids}
    plane = scan.grid.directions.T[:2] if scan.is_picture else SAGITTAL
    if scan.units == "px":
        truth = {name: scan.grid.to_index(body) * (1, 1, 0) for name, body in truth.items()}
    bodies, levels = np.array(list(truth.values())), [name if name in LEVELS else None for name in truth]
    lost = deformities(bodies, levels, range(len(bodies)), in_own_units(scan).grid, np.zeros((len(bodies), 3)))
    if scan.units == "px":
        truth, plane = {name: body[:, :2] for name, body in truth.items()}, PICTURE

    matches, rows = match_bodies(truth, found, IOUS[0], plane), []
    for at, match in enumerate(matches):
        row = {"level": match.level, "true": True, **_placing(match, scan.units), **_losses(match, lost.get(at))}
        if origin and (grade := origin.grades.get(match.level)) is not None:
            shape = origin.shapes.get(match.level)
            row |= {f"readers_{name}": grade * (name == shape) for name in SHAPES if shape or not grade}
            row["readers_grade"] = grade
        rows.append(row)
    rows += [{"true": False, "named": one.level, "score": one.score, "iou": 0} for one in false_bodies(matches, found)]
    angles = {f"true_{name}": angle for name, angle in lordosis_degrees(truth).items()} | run.findings.lordosis_degrees
    given = {f"has_{name}": angles[name] is not None for name in ANGLES if angles[f"true_{name}"] is not None}
    return {"scans": [{"units": scan.units, **angles, **given}], "bodies": rows, "centroids": centroids}


def _placing(match: Match, units: str) -> dict[str, Any]:
    found = match.found is not None and match.iou >= MATCH_IOU
    row = {"named": match.found and match.found.level, "score": match.found and match.found.score}
    row |= {"iou": match.iou, "found": found, "right_level": found and match.named if match.level in LEVELS else None}
    if match.found and found:
        gaps, (errors,) = landmark_gaps(match.landmarks, match.found.landmarks), height_errors([match])
        row |= {f"landmark_error_{units}": float(gaps.mean())}
        row |= dict(zip(NAMES, (gaps / depth(match.landmarks)).tolist(), strict=True))
        row |= dict(zip(PLACES, errors.tolist(), strict=True))
    return row


def _losses(match: Match, true: Deformity | None) -> dict[str, Any]:
    """A body that is not found, or not graded, counts as having lost nothing."""
    if not true:
        return {}
    lost = match.found and match.found.deformity
    wanted, got = ({**one.losses, "graded": one.loss} if one else {} for one in (true, lost))
    row = {key: one for name in LOSSES for key, one in ((f"true_{name}", wanted[name]), (name, got.get(name) or 0))}
    return row | {"loss_error": lost and lost.error}


def figures(samples: Samples) -> Iterator[Figure]:
    bodies = samples["bodies"]
    yield "Found at IoU 0.7, %", bodies.mean("found")
    yield "Precision at IoU 0.7, %", bodies.known("score").estimate(lambda iou: np.mean(iou >= MATCH_IOU), "iou")
    yield "Right level, %", bodies.mean("right_level")
    for iou in IOUS:
        yield f"Average precision at IoU {iou}", _ranked(bodies, curves.average_precision, iou)
    yield "VerSe's identification rate, %", samples["centroids"].mean("identified")
    yield "Identified centroids' distance, mm", samples["centroids"].mean("distance_mm")
    yield from _error_figures(bodies)
    yield from deformity_figures(bodies)
    for name, title in ANGLES.items():
        scans, pair = samples["scans"], (name, f"true_{name}")
        yield f"{title} measured, %", scans.mean(f"has_{name}")
        yield f"{title} error, degrees", scans.estimate(lambda given, true: np.abs(given - true).mean(), *pair)
        yield f"{title} r", scans.estimate(curves.correlation, *pair)
        limits = scans.estimate(curves.agreement, *pair)
        for at, part in enumerate(("bias", "lower limit of agreement", "upper limit of agreement")):
            yield f"{title} {part}, degrees", limits[at]


def _ranked(bodies: Sample, statistic: Callable[..., Any], least_iou: float) -> Estimate:
    """`statistic` takes the found bodies' scores, which of them are right, and the number of true ones."""

    def of(true: curves.Values, scores: curves.Values, ious: curves.Values) -> Any:
        return statistic(scores[scores >= 0], ious[scores >= 0] >= least_iou, true.sum())

    rows = [{**row, "score": -1} if row["score"] is None else row for row in bodies.rows]
    return replace(bodies, rows=rows).estimate(of, "true", "score", "iou")


def _error_figures(bodies: Sample) -> Iterator[Figure]:
    for units in ("mm", "px"):
        yield f"Landmark error, {units}", bodies.mean(f"landmark_error_{units}")
    yield "Landmark error in body depths, %", bodies.estimate(lambda *gaps: np.mean(gaps), *NAMES)
    for name in NAMES:
        yield f"Landmark error in body depths, {name}, %", bodies.mean(name)
    yield "Height error, %", bodies.estimate(lambda *errors: np.abs(errors).mean(), *PLACES)
    for place in PLACES:
        yield f"Height error, {place}, %", bodies.estimate(lambda errors: np.abs(errors).mean(), place)
    yield "Height bias, %", bodies.estimate(lambda *errors: np.mean(errors), *PLACES)
    yield "Heights within 2%, %", bodies.estimate(lambda *errors: np.mean(np.abs(errors) < CLOSE), *PLACES)
    yield "Largest height error, %", bodies.extreme(lambda *errors: np.abs(errors).max(), *PLACES)


def _questions(bodies: Sample) -> Iterator[tuple[str, Sample]]:
    """Each one's name, and the bodies with their `loss` and whether they are `positive`."""
    asked = [
        (f"{name} loss of {least:.0%}", name, f"true_{name}", least) for name in LOSSES for least in (MILD, MODERATE)
    ]
    asked += [(f"readers' grade {grade} or more", "graded", "readers_grade", grade) for grade in (1, 2)]
    asked += [(f"readers' {name}", name, f"readers_{name}", 1) for name in SHAPES]
    for title, key, true, least in asked:
        rows = [{**row, "loss": row[key], "positive": row[true] >= least} for row in bodies.known(key, true).rows]
        yield title, replace(bodies, rows=rows)


def deformity_figures(bodies: Sample) -> Iterator[Figure]:
    for title, own in _questions(bodies):
        if positives := len(own.having(positive=True).rows):
            yield f"AUC for {title}", replace(own.estimate(curves.auc, "loss", "positive"), count=positives)
    pair, graded = ("graded", "true_graded"), bodies.known("loss_error")
    yield "Slope of measured on true loss", bodies.estimate(curves.slope, *pair)
    yield "Spread of the loss's error, %", graded.estimate(lambda given, true: np.std(given - true), *pair)
    within = graded.estimate(lambda given, true, error: np.mean(np.abs(given - true) <= error), *pair, "loss_error")
    yield "Losses within loss_error, %", within


def _grade(loss: float) -> int:
    return Deformity(wedge=float(loss), biconcave=0, crush=None, error=0).grade


def _confusions(bodies: Sample) -> dict[str, Any]:
    """Counts by true grade and ours."""
    pairs = {
        name: [(_grade(true), _grade(loss)) for true, loss in zip(*bodies.columns(f"true_{name}", name), strict=True)]
        for name in LOSSES
    }
    read = zip(*bodies.columns("readers_grade", "graded"), strict=True)
    pairs["readers"] = [(grade, _grade(loss)) for grade, loss in read]
    return {
        name: [[own.count((true, ours)) for ours in GRADES] for true in GRADES] for name, own in pairs.items() if own
    }


def save(samples: Samples, figures: Mapping[str, Estimate], out: Path) -> Tables:
    bodies, scans = replace(samples["bodies"], resamples=0), samples["scans"]
    ranked = {
        f"IoU {iou}: AP {figures[f'Average precision at IoU {iou}'].value:.3f}": _ranked(
            bodies, lambda *own: np.array(curves.precision_recall(*own))[::-1], iou
        ).value
        for iou in IOUS
        if bodies.rows
    }
    rocs = {
        f"{title}: AUC {area.value:.3f}": curves.roc(*own.columns("loss", "positive"))
        for title, own in _questions(bodies)
        if (area := figures.get(f"AUC for {title}")) and np.isfinite(area.value)
    }
    for name, own, axes in (
        ("precision_recall", ranked, ("recall", "precision")),
        ("roc", rocs, ("false positive rate", "sensitivity")),
    ):
        if own:
            rows = ((title, *point) for title, xy in own.items() for point in np.transpose(xy).round(4).tolist())
            write_table(out / f"{name}.csv", ("curve", *axes), rows)
            plots.unit_curves(own, *axes, out / f"{name}.png")
    angles = {title: scans.columns(name, f"true_{name}") for name, title in ANGLES.items()}
    if angles := {title: pair for title, pair in angles.items() if len(pair[0]) > 1}:
        plots.agreements(angles, out / "lordosis.png")
    if confusions := _confusions(bodies):
        plots.confusions(confusions, out / "confusion.png")
    table = [
        {"deformity": name, "true_grade": true, **{f"given_{ours}": count for ours, count in enumerate(row)}}
        for name, matrix in confusions.items()
        for true, row in enumerate(matrix)
    ]
    return {"confusion": table}
