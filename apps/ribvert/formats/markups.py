"""Fracture boxes and vertebral landmarks as 3D Slicer markups."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.findings import Findings, rounded
from ribvert.formats.rois import Roi
from ribvert.fractures.finding import Fracture
from ribvert.imaging.geometry import Points
from ribvert.vertebrae.landmarks import NAMES, depth

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
YELLOW, BLUE = [1.0, 0.85, 0.0], [0.3, 0.7, 1.0]
GRADE_COLOURS = ([0.2, 0.9, 0.4], YELLOW, [1.0, 0.55, 0.0], [1.0, 0.2, 0.2])
SHOWN = {"pointLabelsVisibility": True, "propertiesLabelVisibility": False, "fillOpacity": 0.1}
LANDMARK_SIZE = 0.12  # of its body's depth
Markup = dict[str, Any]


def write_fracture_markups(fractures: Sequence[Fracture], path: Path, scan_id: str = "") -> None:
    """One ROI for each fracture. The plugin renames the nodes, so the rib's name is on the ROI's centre point."""
    boxes = [
        Roi(
            label=f"fracture:{one.rib.name}",
            description=f"{one.type}, {one.sector}, {one.distance_mm:.0f} mm along the rib, score {one.score:.2f}",
            center=np.array(rounded(one.center)),
            size=np.array(rounded(one.size)),
        )
        for one in fractures
    ]
    write_boxes(boxes, path, scan_id)


def write_boxes(boxes: Iterable[Roi], path: Path, scan_id: str = "") -> None:
    _write([_markup(one, {**SHOWN, "selectedColor": YELLOW}) for one in boxes], "fractures", {"scan_id": scan_id}, path)


def write_vertebra_markups(findings: Findings, path: Path, shift: int = 0) -> None:
    """`shift` is what was added to the model's levels. Bodies with no level are numbered."""
    markups = []
    for count, one in enumerate(findings.vertebrae, start=1):
        points = (
            findings.grid.to_mm(np.pad(one.landmarks, ((0, 0), (0, 1)))) if findings.units == "px" else one.landmarks
        )
        description = f"{one.deformity or 'not graded'}, score {one.score:.2f}"
        colour = GRADE_COLOURS[one.genant_grade or 0]
        markups += _body(one.level or f"body{count}", np.array(rounded(points)), description, colour)
    _write_landmarks(markups, findings.scan_id, shift, path)


def write_bodies(bodies: Mapping[str, Points], path: Path, scan_id: str = "", shift: int = 0) -> None:
    """Landmarks that someone has corrected."""
    _write_landmarks(
        [one for name in bodies for one in _body(name, bodies[name], "corrected", BLUE)], scan_id, shift, path
    )


def _body(level: str, points: Points, description: str, colour: list[float]) -> list[Markup]:
    """A small ROI for each landmark, since the plugin submits ROIs and no points."""
    size, shown = np.full(3, rounded(LANDMARK_SIZE * depth(points))), {**SHOWN, "selectedColor": colour}
    return [
        _markup(
            Roi(label=f"landmark:{level}:{name}", description=description, center=point, size=size),
            # Six labels a body would hide it.
            {**shown, "pointLabelsVisibility": name == NAMES[0], "handlesInteractive": False},
        )
        for name, point in zip(NAMES, points, strict=True)
    ]


def _write_landmarks(markups: list[Markup], scan_id: str, shift: int, path: Path) -> None:
    """The plugin adds each reply to the last. With what was served on record, a submission can be untangled."""
    _write(
        markups,
        "vertebrae",
        {
            "scan_id": scan_id,
            "shift": shift,
            "served": {one["controlPoints"][0]["label"]: one["center"] for one in markups},
        },
        path,
    )


def _write(markups: list[Markup], task: str, note: dict[str, Any], path: Path) -> None:
    """A hidden, empty ROI comes last. Slicer cannot load a file with no markups, and it shows that this task ran."""
    marker = Roi(label=f"task:{task}", description=json.dumps(note), center=np.zeros(3), size=np.zeros(3))
    content = {"@schema": SCHEMA, "markups": [*markups, _markup(marker, {"visibility": False})]}
    path.write_text(json.dumps(content, allow_nan=False) + "\n", encoding="utf-8")


def _markup(roi: Roi, display: Markup) -> Markup:
    center = roi.center.tolist()
    return {
        "type": "ROI",
        "coordinateSystem": "LPS",
        "center": center,
        "size": roi.size.tolist(),
        "orientation": roi.axes.ravel().tolist(),  # without one, Slicer cannot move a box
        "controlPoints": [{"label": roi.label, "description": roi.description, "position": center}],
        "display": display,
    }
