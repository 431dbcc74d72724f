"""A reading as the JSON that the page draws. `web/types.d.ts` lists its keys."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ribvert.findings import rounded
from ribvert.fractures.finding import TYPES
from ribvert.review import wording
from ribvert.review.courses import courses
from ribvert.review.reading import Mark, Reading
from ribvert.review.validation import NOT_A_DEVICE, validations
from ribvert.vertebrae.levels import LEVELS


def described(reading: Reading) -> dict[str, Any]:
    """All that an edit can change."""
    return {
        "headlines": {task: wording.headline(reading, task) for task in reading.tasks},
        "ribs": [
            {"title": wording.rib_title(rib), "side": rib.side, "number": rib.number, "extra": rib.extra}
            for rib in reading.ribs
        ],
        "marks": [_mark(mark, reading) for mark in reading.marks],
        "markOrder": [reading.marks.index(mark) for mark in wording.in_list_order(reading)],
        "bodies": [
            {
                "title": wording.body_title(one, index),
                "level": one.level,
                "landmarks": rounded(one.landmarks),
                "heights": rounded(one.heights),
                "grade": one.genant_grade,
                "borderline": bool(one.deformity and one.deformity.borderline),
                "deformity": str(one.deformity or "not graded"),
            }
            for index, one in enumerate(reading.bodies)
        ],
        "lordosis": wording.lordosis_lines(reading),
        "chestWall": wording.chest_wall_lines(reading),
        "notes": list(wording.notes(reading)),
        "report": wording.report_text(reading),
        "labels": reading.labels,
        "changed": [task for task in reading.tasks if task in reading.changed],
    }


def opened(reading: Reading) -> dict[str, Any]:
    """The same, with all that stays as it is until the next save."""
    return {
        "reading": described(reading),
        "units": reading.units,
        "courses": courses(reading),
        "types": TYPES,
        "levels": LEVELS,
        **provenance(reading.weights),
    }


def provenance(weights: Mapping[str, str]) -> dict[str, Any]:
    return {"disclaimer": NOT_A_DEVICE, "validation": [asdict(one) for one in validations(weights)]}


def _mark(mark: Mark, reading: Reading) -> dict[str, Any]:
    placed = reading.placed.get(mark)
    return {
        "rib": reading.ribs.index(placed.rib) if placed else None,
        "sector": placed and placed.sector,
        "center": rounded(mark.box.center),
        "size": rounded(mark.box.extent),
        "score": mark.score,
        "modelType": mark.model_type,
        "statedType": mark.stated_type,
        "verdict": mark.verdict,
    }
