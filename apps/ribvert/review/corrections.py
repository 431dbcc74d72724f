"""Between a reading and the label files that Slicer also submits."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ribvert.errors import InputError
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import marked, sort_scene
from ribvert.fractures.finding import TYPES
from ribvert.fractures.pipeline import APART_MM
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_volume
from ribvert.review.reading import Mark, Reading
from ribvert.review.wording import counted, rib_title
from ribvert.ribs.painted import Painted
from ribvert.vertebrae.levels import LEVELS

OUR_LABEL = re.compile(rf"fracture:rib_\w+( ({'|'.join(TYPES)}))?")  # any other was typed by someone, and stays
ADDED = "added by a reader"
ABREAST_DEGREES = 15


def with_labels(reading: Reading, files: Mapping[str, Path], stored_on: Grid) -> tuple[Reading, Painted | None]:
    """With each task's label file, and the rib label's voxels if there is one."""
    painted = Painted.of(*read_volume(files["ribs"])) if "ribs" in files else None
    if painted:
        reading = with_painted(reading, painted)
    if "fractures" in files:
        reading = with_boxes(reading, files["fractures"])
    if "vertebrae" in files:
        reading = with_landmarks(reading, files["vertebrae"], stored_on)
    return reading, painted


def with_painted(reading: Reading, painted: Painted) -> Reading:
    if not len(painted.at):
        return replace(reading, ribs=())
    spine = reading.spine or painted.rough_spine()
    return replace(reading, ribs=painted.ribs(reading.ribs, spine), spine=spine)


def with_boxes(reading: Reading, markups: Path) -> Reading:
    """A stored box takes the score of the model's candidate there. The label rejects all other candidates."""
    spare, marks = list(reading.marks), []
    for box in sort_scene(read_rois(markups)).boxes or ():
        mark = Mark(box=replace(box, label="") if OUR_LABEL.fullmatch(box.label) else box, verdict="accepted")
        gaps = [np.linalg.norm(one.box.center - box.center) for one in spare]
        if gaps and min(gaps) < APART_MM and box.description != ADDED:
            candidate = spare.pop(int(np.argmin(gaps)))
            mark = replace(mark, score=candidate.score, model_type=candidate.model_type)
        marks.append(replace(mark, stated_type=marked(box).type))
    return replace(reading, marks=(*marks, *(replace(one, verdict="rejected") for one in spare)))


def with_landmarks(reading: Reading, markups: Path, stored_on: Grid) -> Reading:
    """`stored_on` is the scan's grid, which places even a picture that has no size."""
    bodies = (sort_scene(read_rois(markups)).bodies or {}).items()
    return reading.with_bodies(
        [(name if name in LEVELS else None, reading.grid.to_mm(stored_on.to_index(points))) for name, points in bodies]
    )


def check_numbers(reading: Reading) -> None:
    """Two pieces of one rib may share its number, but not two ribs that run side by side."""
    for one, other in itertools.combinations(reading.ribs, 2):
        if reading.spine and one.number and one.name == other.name:
            first, second = (reading.spine.sweep_degrees(rib.centerline) for rib in (one, other))
            if min(first.max(), second.max()) - max(first.min(), second.min()) > ABREAST_DEGREES:
                raise InputError(f"More than one rib is called {rib_title(one).lower()}.")


def write_marks(reading: Reading, path: Path, scan_id: str) -> None:
    """A label says that there are no other fractures, so no candidate may be left undecided."""
    if undecided := sum(one.verdict == "candidate" for one in reading.marks):
        raise InputError(
            f"Accept or reject the other {counted(undecided, 'candidate')} first: a label lists every fracture."
        )
    boxes = []
    for mark in (one for one in reading.marks if one.verdict == "accepted"):
        placed = reading.placed.get(mark)
        label = f"fracture{f':{placed.rib.name}' if placed else ''} {mark.stated_type or ''}".strip()
        boxes.append(replace(mark.box, label=mark.box.label or label))
    write_boxes(boxes, path, scan_id)


def write_landmarks(reading: Reading, path: Path, scan_id: str, stored_on: Grid) -> None:
    if not reading.bodies:
        raise InputError("A vertebra label needs at least one body.")
    names = [one.level or f"body{count}" for count, one in enumerate(reading.bodies, start=1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one body is called {twice[0]}.")
    points = (stored_on.to_mm(reading.grid.to_index(one.landmarks)).round(4) for one in reading.bodies)
    write_bodies(dict(zip(names, points, strict=True)), path, scan_id)
