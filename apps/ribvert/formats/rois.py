"""Reading the ROIs and points of a 3D Slicer markups file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.geometry import RAS_TO_LPS, Points

MAX_BYTES = 32_000_000  # Slicer writes 3 kB for an ROI
MAX_MM = 1e6
SLICER_AXES = RAS_TO_LPS[:3, :3]  # those of a box that nobody has turned
TO_LPS = {"LPS": np.eye(3), "RAS": SLICER_AXES}
MM_PER_UNIT = {"MM": 1.0, "UM": 0.001}
WORDS = {"type": "", "coordinateSystem": "LPS", "coordinateUnits": "mm"}  # with their defaults


@dataclass(frozen=True, eq=False, kw_only=True)
class Roi:
    """In LPS millimetres. A point has no size."""

    label: str
    description: str = ""
    center: Points
    size: Points
    axes: NDArray[np.float64] = field(default_factory=SLICER_AXES.copy)  # the box's own, as columns

    @property
    def extent(self) -> Points:
        """The size of the box around this one on the patient's axes."""
        return np.asarray(np.abs(self.axes) @ self.size)


def read_rois(path: Path) -> list[Roi]:
    """In the file's order. Those that were never placed, as the plugin's own, are left out."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The markups file is past the limit of {MAX_BYTES // 10**6} MB.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"The markups file is not valid JSON: {error}.") from error
    markups = content.get("markups") if isinstance(content, dict) else None
    if not _is_objects(markups):
        raise InputError('The JSON has no list of "markups", so it is not a 3D Slicer markups file.')
    return [roi for count, one in enumerate(markups or (), start=1) for roi in _rois(one, f"Markup {count}")]


def _rois(markup: dict[str, Any], name: str) -> Iterator[Roi]:
    points = markup.get("controlPoints", [])
    kind, system, unit = (str(markup.get(*key)).strip().upper() for key in WORDS.items())
    if not _is_objects(points):
        raise InputError(f'{name} has no list of "controlPoints".')
    if kind not in ("ROI", "FIDUCIAL"):
        raise InputError(f"{name} is neither an ROI nor a point list: its type is {kind[:40]!r}.")
    if system not in TO_LPS or unit not in MM_PER_UNIT:
        raise InputError(f"{name} must be in LPS or RAS, and in mm or um.")
    turn, scale = TO_LPS[system], MM_PER_UNIT[unit]
    for point in points[:1] if kind == "ROI" else points:
        text = {key: str(point.get(key) or "").strip() for key in ("label", "description")}
        if str(point.get("positionStatus", "defined")).strip().lower() != "defined":
            continue
        if kind == "FIDUCIAL":
            yield Roi(**text, center=turn @ _numbers(point, "position", 3, name) * scale, size=np.zeros(3))  # type: ignore[arg-type]
            continue
        axes = turn @ _numbers(markup, "orientation", 9, name).reshape(3, 3) if "orientation" in markup else np.zeros(1)
        if axes.any() and not np.allclose(axes.T @ axes, np.eye(3), atol=0.02):
            raise InputError(f'The "orientation" of {name.lower()} is not a rotation.')
        # The point's own position can be stale on a hand-drawn ROI.
        center, size = (_numbers(markup, key, 3, name) * scale for key in ("center", "size"))
        yield Roi(**text, center=turn @ center, size=np.abs(size), axes=axes if axes.any() else SLICER_AXES)


def _is_objects(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(one, dict) for one in items)


def _numbers(holder: dict[str, Any], key: str, count: int, name: str) -> NDArray[np.float64]:
    values = holder.get(key)
    if not (
        isinstance(values, list)
        and len(values) == count
        and all(type(one) in (int, float) and abs(one) < MAX_MM for one in values)
    ):
        raise InputError(f'The "{key}" of {name.lower()} must be {count} finite numbers.')
    return np.array(values, dtype=float)
