"""Fracture boxes and vertebral landmarks as 3D Slicer markups."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.findings import Findings, rounded
from ribvert.fractures.finding import Fracture
from ribvert.vertebrae.finding import Vertebra
from ribvert.vertebrae.landmarks import NAMES, depth

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
LPS_AXES = [-1, 0, 0, 0, -1, 0, 0, 0, 1]  # without an orientation, Slicer cannot move a box
YELLOW = [1.0, 0.85, 0.0]
GRADE_COLOURS = ([0.2, 0.9, 0.4], YELLOW, [1.0, 0.55, 0.0], [1.0, 0.2, 0.2])
LANDMARK_SIZE = 0.12  # of its body's depth


def write_fracture_markups(fractures: Sequence[Fracture], path: Path) -> None:
    """One ROI for each fracture. The plugin renames the nodes, so the rib's name is on the ROI's centre point."""
    shown = {
        "pointLabelsVisibility": True,
        "propertiesLabelVisibility": False,
        "selectedColor": YELLOW,
        "fillOpacity": 0.1,
    }
    boxes = [
        _roi(
            f"fracture:{one.rib.name}",
            f"{one.type}, {one.sector}, {one.distance_mm:.0f} mm along the rib, score {one.score:.2f}",
            rounded(one.center),
            rounded(one.size),
            shown,
        )
        for one in fractures
    ]
    _write(boxes, "fractures", path)


def write_vertebra_markups(findings: Findings, path: Path) -> None:
    """A small ROI for each landmark, since the plugin submits ROIs and no points. Bodies with no level are numbered."""
    landmarks = []
    for count, one in enumerate(findings.vertebrae, start=1):
        points = (
            findings.grid.to_mm(np.pad(one.landmarks, ((0, 0), (0, 1)))) if findings.units == "px" else one.landmarks
        )
        size = rounded(np.full(3, LANDMARK_SIZE * depth(points)))
        for name, point in zip(NAMES, rounded(points), strict=True):
            shown = {
                "pointLabelsVisibility": name == NAMES[0],  # six labels a body would hide it
                "propertiesLabelVisibility": False,
                "handlesInteractive": False,
                "selectedColor": GRADE_COLOURS[one.genant_grade or 0],
                "fillOpacity": 0.1,
            }
            landmarks.append(
                _roi(f"landmark:{one.level or f'body{count}'}:{name}", _described(one), point, size, shown)
            )
    _write(landmarks, "vertebrae", path)


def _described(one: Vertebra) -> str:
    return f"{one.deformity or 'not graded'}, score {one.score:.2f}"


def _write(rois: list[dict[str, Any]], task: str, path: Path) -> None:
    """A hidden, empty ROI comes last. Slicer cannot load a file with no markups, and it shows that this task ran."""
    marker = _roi(f"task:{task}", "", [0, 0, 0], [0, 0, 0], {"visibility": False})
    path.write_text(
        json.dumps({"@schema": SCHEMA, "markups": [*rois, marker]}, allow_nan=False) + "\n", encoding="utf-8"
    )


def _roi(
    label: str, description: str, center: list[float], size: list[float], display: dict[str, Any]
) -> dict[str, Any]:
    return {
        "type": "ROI",
        "coordinateSystem": "LPS",
        "center": center,
        "size": size,
        "orientation": LPS_AXES,
        "controlPoints": [{"label": label, "description": description, "position": center}],
        "display": display,
    }
