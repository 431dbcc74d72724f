"""Sorting the ROIs of a Slicer scene, which all come in one file, into fracture boxes and vertebral bodies."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ribvert.errors import InputError
from ribvert.formats.rois import Roi
from ribvert.fractures.finding import TYPES, MarkedBox
from ribvert.imaging.geometry import Points
from ribvert.vertebrae.landmarks import NAMES, centre
from ribvert.vertebrae.levels import LEVELS, shifted_level

Bodies = dict[str, Points]  # (6, 3) landmarks by level, or by `body1` and so on, from head to foot
SAME_MM = 0.005
# In full or by initials, as `anterior_superior` or `AS`.
PLACES = {spelling: name for name in NAMES for spelling in (name, "".join(word[0] for word in name.split("_")))}
LANDMARK = re.compile(r"(?:landmark_)?(?P<level>[ctls]\d+|body\d+)_(?P<place>\w+)")


@dataclass(frozen=True)
class Scene:
    """None for a task of which the scene shows nothing."""

    boxes: list[Roi] | None
    bodies: Bodies | None


@dataclass(frozen=True)
class Run:
    shift: int  # of the levels
    served: dict[tuple[str, str], tuple[float, ...]]  # each landmark's place, by level and name


def words(text: str) -> str:
    """Typed text in lower case, with one underscore between its words."""
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def sort_scene(rois: Sequence[Roi], expect_boxes: bool = False) -> Scene:
    markers = [one.label for one in rois if one.label.startswith("task:")]
    boxes = [one for one in rois if not one.label.startswith("task:") and not _is_landmark(one)]
    has_bodies = any(map(_is_landmark, rois))
    has_boxes = expect_boxes or "task:fractures" in markers or any(map(_says_fracture, boxes))
    if boxes and not has_boxes and (has_bodies or "task:vertebrae" in markers):
        raise InputError(
            f"The ROI {boxes[0].label!r} could be a landmark or a fracture: "
            "label its point as 'L1 anterior_superior' or as 'fracture'."
        )
    return Scene(_distinct(boxes) if boxes or has_boxes else None, _bodies(rois) if has_bodies else None)


def served_for(rois: Sequence[Roi], task: str = "") -> list[str]:
    """The id of the scan in each run's marker, of one task or of all."""
    notes = " ".join(one.description for one in rois if one.label.startswith(f"task:{task}"))
    return re.findall(r'"scan_id": "(\w+)"', notes)


def marked(box: Roi) -> MarkedBox:
    """The type counts only where it is in the label. That in the description is the model's, which nobody checked."""
    kind = next((one for one in TYPES if one in words(box.label)), None)
    return MarkedBox(center=box.center, size=box.extent, type=kind)


def head_to_foot(bodies: Mapping[str, Points]) -> Bodies:
    down = np.sum([body[3:] - body[:3] for body in bodies.values()], axis=(0, 1))
    if all(name in LEVELS for name in bodies):
        return {name: bodies[name] for name in LEVELS if name in bodies}
    return dict(sorted(bodies.items(), key=lambda item: float(centre(item[1]) @ down)))


def whole_bodies(points: Mapping[tuple[str, str], Points]) -> Bodies:
    """From each landmark by its level and name."""
    levels = dict.fromkeys(level for level, _ in points)
    for level in levels:
        if missing := [name for name in NAMES if (level, name) not in points]:
            raise InputError(f"{level} lacks {', '.join(missing)}: a body needs all six landmarks, or none.")
    if not levels:
        raise InputError("There are no landmarks.")
    return head_to_foot({level: np.array([points[level, name] for name in NAMES]) for level in levels})


def _is_landmark(roi: Roi) -> bool:
    match = LANDMARK.fullmatch(text := words(roi.label))
    return text.startswith("landmark") or bool(match and not match["place"].isdecimal() and "fracture" not in text)


def _says_fracture(roi: Roi) -> bool:
    return "fracture" in roi.label.lower()


def _distinct(boxes: Sequence[Roi]) -> list[Roi]:
    """Running the model again adds its boxes again."""
    kept = {}
    for box in boxes:
        if not box.size.all():
            raise InputError(f"The ROI {box.label!r} has no size, so it is no fracture box.")
        named = box if _says_fracture(box) else replace(box, label=f"fracture:{box.label}".rstrip(":"))
        kept[tuple(np.round([*box.center, *box.size, *box.axes.flat], 3))] = named
    return list(kept.values())


def _bodies(rois: Sequence[Roi]) -> Bodies:
    """Each run of the model ends in a marker. The last run's levels hold, and a copy that was moved beats the rest."""
    runs = [_run(one) for one in rois if one.label == "task:vertebrae"] or [Run(0, {})]
    latest = {place: level for (level, _), place in runs[-1].served.items()}
    copies, at = defaultdict(list), 0
    for roi in rois:
        if roi.label == "task:vertebrae":
            at = min(at + 1, len(runs) - 1)
        elif _is_landmark(roi):
            level, name = _identity(roi.label)
            same_body = latest.get(runs[at].served.get((level, name), ())) if at < len(runs) - 1 else None
            if now := same_body or shifted_level(level, runs[-1].shift - runs[at].shift):
                copies[now, name].append(roi.center)
    served = np.reshape([place for run in runs if len(runs) > 1 for place in run.served.values()], (-1, 3))
    chosen = {}
    for (level, name), places in copies.items():
        moved = [one for one in places if not (np.abs(served - one).max(axis=1) < SAME_MM).any()] or places[-1:]
        if np.ptp(moved, axis=0).max() > SAME_MM:
            raise InputError(f"{level} has its {name} landmark in more than one place: delete the wrong ones.")
        chosen[level, name] = moved[0]
    return whole_bodies(chosen)


def _run(marker: Roi) -> Run:
    try:
        note = json.loads(marker.description)
        served = {_identity(label): (float(x), float(y), float(z)) for label, (x, y, z) in note["served"].items()}
        return Run(int(note["shift"]), dict(served))
    except ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError:  # typed over
        return Run(0, {})


def _identity(label: str) -> tuple[str, str]:
    match = LANDMARK.fullmatch(words(label))
    if not match or match["place"] not in PLACES:
        raise InputError(f"The landmark {label!r} needs a level and one of {', '.join(NAMES)}.")
    level = match["level"] if match["level"].startswith("body") else match["level"].upper()
    if level not in LEVELS and not level.startswith("body"):
        raise InputError(f"The landmark {label!r} has no level from C2 to S1: call any other body 'body1' and so on.")
    return level, PLACES[match["place"]]
