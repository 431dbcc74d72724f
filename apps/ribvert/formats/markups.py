"""Fracture boxes as 3D Slicer markups."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ribvert.findings import rounded
from ribvert.fractures.finding import Fracture

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
LPS_AXES = [-1, 0, 0, 0, -1, 0, 0, 0, 1]  # without an orientation, Slicer cannot move a box
YELLOW = [1.0, 0.85, 0.0]


def write_fracture_markups(fractures: Sequence[Fracture], path: Path) -> None:
    """One ROI for each fracture. The plugin renames the nodes, so the rib's name is on the ROI's centre point.

    A hidden, empty ROI comes last. Slicer cannot load a file with no markups, and it shows that this task ran.
    """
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
    marker = _roi("task:fractures", "", [0, 0, 0], [0, 0, 0], {"visibility": False})
    path.write_text(
        json.dumps({"@schema": SCHEMA, "markups": [*boxes, marker]}, allow_nan=False) + "\n", encoding="utf-8"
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
