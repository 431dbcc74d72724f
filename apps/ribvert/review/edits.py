"""What a reader can change. The page sends its list of edits, so every measurement is made here and none there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ribvert.errors import InputError
from ribvert.formats.rois import MAX_MM, SLICER_AXES, Roi
from ribvert.fractures.finding import FractureType
from ribvert.fractures.search import nearest_rib, straightened
from ribvert.imaging.geometry import Points
from ribvert.review.corrections import ADDED
from ribvert.review.reading import OFF_THE_RIBS_MM, Mark, Reading
from ribvert.ribs.names import PAIRS
from ribvert.ribs.shifting import numbered
from ribvert.vertebrae.landmarks import axes, centre, depth, heights
from ribvert.vertebrae.levels import LEVELS, places

MAX_EDITS = 2_000
MAX_ITEMS = 200  # boxes or bodies in one scan
NEW_BOX_MM = (20.0, 12.0, 16.0)  # along the rib, through it and up it, as the model's boxes are
NEW_BODY = np.array([[back, down] for down in (-0.4, 0.4) for back in (-0.5, 0, 0.5)])  # in depths
NEW_DEPTH_MM, DEPTHS_A_PICTURE = 30.0, 10
THINNEST = 0.01  # a height, in depths

Index = Annotated[int, Field(ge=0)]
Coordinate = Annotated[float, Field(gt=-MAX_MM, lt=MAX_MM)]
Side = Annotated[float, Field(ge=1, le=200)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Others = Literal["all", "below", "none"]  # which of the rest are counted from the one that is named


class _Edit(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    task: ClassVar[str]

    def changes(self) -> str:
        return self.task

    def apply(self, reading: Reading) -> Reading:
        raise NotImplementedError


class _MarkEdit(_Edit):
    task = "fractures"
    mark: Index

    def edited(self, mark: Mark, reading: Reading) -> Mark:
        raise NotImplementedError

    def apply(self, reading: Reading) -> Reading:
        old = _picked(reading.marks, self.mark)
        return replace(reading, marks=tuple(self.edited(one, reading) if one is old else one for one in reading.marks))


class Decide(_MarkEdit):
    op: Literal["decide"]
    verdict: Literal["accepted", "rejected"]

    def edited(self, mark: Mark, _reading: Reading) -> Mark:
        return replace(mark, verdict=self.verdict)


class StateType(_MarkEdit):
    op: Literal["type"]
    type: FractureType | None

    def edited(self, mark: Mark, _reading: Reading) -> Mark:
        return replace(mark, stated_type=self.type, box=replace(mark.box, label=""))


class MoveBox(_MarkEdit):
    op: Literal["move_box"]
    to: Point

    def edited(self, mark: Mark, reading: Reading) -> Mark:
        return replace(mark, box=replace(mark.box, center=_inside(self.to, reading)))


class ResizeBox(_MarkEdit):
    op: Literal["resize_box"]
    size: tuple[Side, Side, Side]

    def edited(self, mark: Mark, _reading: Reading) -> Mark:
        return replace(mark, box=replace(mark.box, size=np.array(self.size), axes=SLICER_AXES))


class AddFracture(_Edit):
    task = "fractures"
    op: Literal["add_fracture"]
    at: Point

    def apply(self, reading: Reading) -> Reading:
        center, size = _inside(self.at, reading), np.full(3, np.mean(NEW_BOX_MM))
        if any((2 * np.abs(one.box.center - center) < one.box.extent / 2).all() for one in reading.marks):
            raise InputError("There is already a box here: choose it, and accept or move it.")
        if reading.ribs:
            rib, along_mm = nearest_rib(reading.ribs, center)
            strip = straightened(rib.centerline, rib.side, 2, past_ends_mm=1)
            (on_rib,), (turned,) = strip.boxes_to_mm(np.array([[along_mm, 0, 0]]), np.array([NEW_BOX_MM]))
            size = turned if np.linalg.norm(on_rib - center) < OFF_THE_RIBS_MM else size
        added = Mark(box=Roi(label="", description=ADDED, center=center, size=size.round(2)), verdict="accepted")
        return replace(reading, marks=(*reading.marks, added))


class NumberRib(_Edit):
    task = "ribs"
    op: Literal["number_rib"]
    rib: Index
    number: Annotated[int, Field(ge=0, le=PAIRS + 1)]  # the two ends are a cervical and a thirteenth rib
    others: Others

    def apply(self, reading: Reading) -> Reading:
        chosen = _picked(reading.ribs, self.rib)
        side = [rib for rib in reading.ribs if rib.side == chosen.side]
        counts = _recounted(
            [rib.number for rib in side], range(len(side)), side.index(chosen), self.number, self.others
        )
        new = {side[at]: numbered(side[at], count) for at, count in counts.items()}
        return replace(reading, ribs=tuple(new.get(rib, rib) for rib in reading.ribs))


class NameLevel(_Edit):
    """A body that is counted past S1 is dropped, as it is part of the sacrum. One above C2 has no level."""

    task = "vertebrae"
    op: Literal["name_level"]
    body: Index
    level: Literal[LEVELS]  # type: ignore[valid-type]
    others: Others

    def apply(self, reading: Reading) -> Reading:
        _picked(bodies := _bodies(reading), self.body)
        known = [LEVELS.index(level) if level else None for level, _ in bodies]
        steps = places(np.array([points for _, points in bodies])).tolist()
        counts = _recounted(known, steps, self.body, LEVELS.index(self.level), self.others)
        names = {at: LEVELS[count] if count >= 0 else None for at, count in counts.items() if count < len(LEVELS)}
        kept = (at for at in range(len(bodies)) if at in names or at not in counts)
        return reading.with_bodies([(names.get(at, bodies[at][0]), bodies[at][1]) for at in kept])


class MoveLandmark(_Edit):
    task = "vertebrae"
    op: Literal["move_landmark"]
    body: Index
    landmark: Annotated[int, Field(ge=0, le=5)]
    to: Point

    def apply(self, reading: Reading) -> Reading:
        level, points = _picked(bodies := _bodies(reading), self.body)
        bodies[self.body] = level, (points := points.copy())
        points[self.landmark] = _inside(self.to, reading, slack=0.05)
        if not 0 < THINNEST * depth(points) < heights(points).min():
            raise InputError("Two landmarks of a body cannot be in the same place.")
        return reading.with_bodies(bodies)


class AddBody(_Edit):
    """It has no level yet, and the shape of the nearest one."""

    task = "vertebrae"
    op: Literal["add_body"]
    at: Point

    def apply(self, reading: Reading) -> Reading:
        middle, bodies = _inside(self.at, reading), _bodies(reading)
        if not bodies:
            return reading.with_bodies([(None, middle + NEW_BODY @ _first_body_axes(reading))])
        at = int(np.argmin([np.linalg.norm(centre(points) - middle) for _, points in bodies]))
        model = bodies[at][1]
        below = (middle - centre(model)) @ axes(model)[1]
        if abs(below) < heights(model).mean() / 2:
            raise InputError("There is already a vertebra at this height: click in the middle of the one to add.")
        bodies.insert(at + int(below > 0), (None, model + middle - centre(model)))
        return reading.with_bodies(bodies)


class RemoveBody(_Edit):
    task = "vertebrae"
    op: Literal["remove_body"]
    body: Index

    def apply(self, reading: Reading) -> Reading:
        _picked(bodies := _bodies(reading), self.body)
        return reading.with_bodies(bodies[: self.body] + bodies[self.body + 1 :])


class Confirm(_Edit):
    """The rest of a task is right as it stands."""

    op: Literal["confirm"]
    of: Literal["ribs", "fractures", "vertebrae"]

    def changes(self) -> str:
        return self.of

    def apply(self, reading: Reading) -> Reading:
        if self.of != "fractures":
            return reading
        marks = (replace(one, verdict="accepted") if one.verdict == "candidate" else one for one in reading.marks)
        return replace(reading, marks=tuple(marks))


Edit = Annotated[
    Decide
    | StateType
    | MoveBox
    | ResizeBox
    | AddFracture
    | NumberRib
    | NameLevel
    | MoveLandmark
    | AddBody
    | RemoveBody
    | Confirm,
    Field(discriminator="op"),
]
EDITS: TypeAdapter[list[Edit]] = TypeAdapter(Annotated[list[Edit], Field(max_length=MAX_EDITS)])


def edited(reading: Reading, edits: Any) -> Reading:
    """`edits` are as they came in JSON. Each counts ribs, marks and bodies as the one before left them."""
    try:
        checked = EDITS.validate_python(edits)
    except ValidationError as error:
        fault = error.errors()[0]
        where = " ".join(["edits", *map(str, fault["loc"])])
        raise InputError(f"{where[:100]}: {fault['msg'][:300]}.") from error
    for edit in checked:
        if edit.changes() not in reading.tasks:
            raise InputError(f"This scan has no {edit.changes()} to correct.")
        reading = replace(edit.apply(reading), changed=reading.changed | {edit.changes()})
        if max(len(reading.marks), len(reading.bodies)) > MAX_ITEMS:
            raise InputError(f"A scan is limited to {MAX_ITEMS} boxes and as many bodies.")
    return reading


def _recounted(known: Sequence[int | None], steps: Iterable[int], at: int, to: int, others: Others) -> dict[int, int]:
    """The new counts by index, when the one `at` becomes `to`. Gaps in the `known` stay; `steps` fill the rest."""
    pairs = list(zip(known, steps, strict=True))
    offset = next((count - step for count, step in pairs if count is not None), 0)
    counts = []
    for count, step in pairs:
        offset = offset if count is None else count - step
        counts.append(step + offset)
    moved = {"all": range(len(counts)), "below": range(at, len(counts)), "none": [at]}[others]
    return {one: counts[one] + to - counts[at] for one in moved}


def _picked[Item](items: Sequence[Item], index: int) -> Item:
    if index >= len(items):
        raise InputError(f"An edit names item {index}, and there are only {len(items)}.")
    return items[index]


def _bodies(reading: Reading) -> list[tuple[str | None, Points]]:
    return [(one.level, one.landmarks) for one in reading.bodies]


def _inside(point: Point, reading: Reading, slack: float = 0) -> Points:
    """The model itself may put a landmark a little past the edge, so they get `slack`, a share of the longest side."""
    if reading.grid.depth_mm(point) < -slack * np.max(reading.grid.spacing_mm * reading.grid.shape):
        raise InputError("That place is outside the scan.")
    return np.array(point).round(2)


def _first_body_axes(reading: Reading) -> Points:
    """Backwards and downwards, one depth long. A picture is taken to face left."""
    grid = reading.grid
    if grid.shape[2] > 1:
        return np.array([[0, NEW_DEPTH_MM, 0], [0, 0, -NEW_DEPTH_MM]])
    return np.asarray(grid.directions.T[:2] * grid.spacing_mm[1] * grid.shape[1] / DEPTHS_A_PICTURE)
