"""Every scan's state, findings and doubt in each task. It reads no scan, so it is quick for thousands."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.analysis import TASKS
from ribvert.imaging.geometry import Grid
from ribvert.review import corrections
from ribvert.review.reading import Reading
from ribvert.review.wording import counted, headline
from ribvert.studies.folder import Studies
from ribvert.studies.labels import Label
from ribvert.studies.results import Results

ANY_GRID = Grid((1, 1, 1), np.eye(4))  # grades are ratios


def overview(studies: Studies) -> list[dict[str, Any]]:
    results = {task: Results(studies, task) for task in TASKS}
    labels = {(name, task): label for name, task, label in studies.latest(quick=True)}
    return [
        {
            "name": name,
            "series": place.series and {"title": place.series.title, "study": place.series.study},
            "tasks": {
                task: _labelled(task, labels[name, task])
                if (name, task) in labels
                else _unlabelled(results[task].summary(name, place))
                for task in TASKS
            },
        }
        for name, place in studies.scans.places().items()
    ]


def _labelled(task: str, label: Label) -> dict[str, Any]:
    return {"state": label.state, "found": _found_in(task, label.file), "label": label.summary()}


def _unlabelled(summary: dict[str, Any] | None) -> dict[str, Any]:
    if not summary:
        return {"state": "waiting"}
    if "refused" in summary:
        return {"state": "unsuited", "reason": summary["refused"]}
    return {"state": "analysed", "found": summary["found"], "doubt": summary["score"], "reason": summary["reason"]}


@functools.lru_cache(100_000)
def _found_in(task: str, label: Path) -> str:
    """A label's file never changes. A rib map is too slow to open for this."""
    empty = Reading(grid=ANY_GRID)
    if task == "fractures":
        return counted(len(corrections.with_boxes(empty, label).marks), "box", "boxes")
    return headline(corrections.with_landmarks(empty, label, ANY_GRID), task) if task == "vertebrae" else ""
