"""A cohort's tables: a row for each scan, fracture candidate and vertebra, and for each file that was left out."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ribvert.cohort.entry import Outcome
from ribvert.formats.results import FINDINGS
from ribvert.formats.tables import write_table
from ribvert.vertebrae.landmarks import NAMES, PLACES

type Row = dict[str, Any]


def _axes(name: str) -> list[str]:
    return [f"{name}_{axis}" for axis in "xyz"]


COLUMNS = {
    "scans.csv": (
        *("scan", "id", "path", "dicom_file", "status", "error", "tasks", "units", "ribs", "rib_numbering"),
        *("fractures", "fracture_threshold", "flail_segments", "ribscore", "ribscore_is_lower_bound"),
        *("vertebrae", "highest_genant_grade", "lordosis_l1_s1", "lordosis_l1_l5", "warnings", "weights", "scan_id"),
    ),
    "fractures.csv": (
        *("scan", "id", "rib", "side", "number", "score", "type", "sector", "segmental", "distance_mm"),
        *(*_axes("center"), *_axes("size")),
    ),
    "vertebrae.csv": (
        *("scan", "id", "body", "level", "score", "genant_grade", "shape", "borderline", "graded_loss", "loss_error"),
        *("wedge", "biconcave", "crush", "units", *(f"height_{place}" for place in PLACES)),
        *(column for name in NAMES for column in _axes(name)),
    ),
    "skipped.csv": ("path", "reason"),
}


def write_sheets(out: Path, outcomes: Sequence[Outcome]) -> None:
    scans = [one for one in outcomes if one.status != "skipped"]
    rows: list[Iterable[Row]] = [
        (_scan(one, _findings(out, one)) for one in scans),
        (_key(one) | row for one in scans for row in _fractures(_findings(out, one))),
        (_key(one) | row for one in scans for row in _vertebrae(_findings(out, one))),
        ({"path": one.entry.path, "reason": one.cause} for one in outcomes if one.status == "skipped"),
    ]
    for (name, columns), own in zip(COLUMNS.items(), rows, strict=True):
        write_table(out / name, columns, own)


def _findings(out: Path, outcome: Outcome) -> Row:
    return json.loads((out / outcome.folder / FINDINGS).read_bytes()) if outcome.folder else {}


def _key(outcome: Outcome) -> Row:
    return {"scan": outcome.folder or outcome.name, "id": outcome.entry.id}


def _scan(outcome: Outcome, found: Row) -> Row:
    """What belongs to a task that did not run is left empty, and is not 0."""
    row = _key(outcome) | {"path": outcome.entry.path, "dicom_file": outcome.dicom_file}
    row |= {"status": outcome.status, "error": outcome.cause}
    if not found:
        return row
    row |= {key: found[key] for key in ("units", "scan_id")} | {task: len(found[task]) for task in found["tasks"]}
    row |= {f"lordosis_{name.lower()}": angle for name, angle in found["lordosis_degrees"].items()}
    if wall := found["chest_wall"]:
        row |= {"flail_segments": len(wall["flail"]["segments"]), "ribscore": wall["ribscore"]["score"]}
        row["ribscore_is_lower_bound"] = wall["ribscore"]["lower_bound"]
    else:  # there were no ribs to search
        row["fractures"] = None
    grades = [one["genant_grade"] for one in found["vertebrae"] if one["genant_grade"] is not None]
    return row | {
        "tasks": " ".join(found["tasks"]),
        "rib_numbering": found["rib_numbering"] if found["ribs"] else None,
        "fracture_threshold": found["fracture_search"] and found["fracture_search"]["threshold"],
        "highest_genant_grade": max(grades, default=None),
        "warnings": " ".join((*found["warnings"], *outcome.warnings)),
        "weights": " ".join(f"{task}:{name}" for task, name in found["weights"].items()),
    }


def _fractures(found: Row) -> Iterator[Row]:
    for one in found.get("fractures", ()):
        yield one | _spread({key: one[key] for key in ("center", "size")})


def _vertebrae(found: Row) -> Iterator[Row]:
    for body, one in enumerate(found.get("vertebrae", ()), start=1):
        heights = {f"height_{place}": height for place, height in one["heights"].items()}
        yield (
            one
            | heights
            | (one["height_loss"] or {})
            | _spread(one["landmarks"])
            | {"body": body, "units": found["units"]}
        )


def _spread(points: dict[str, list[float]]) -> Row:
    return {column: value for name, point in points.items() for column, value in zip(_axes(name), point, strict=False)}
