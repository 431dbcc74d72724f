"""What a reader sees of one scan: the models' findings, with whatever people have made of them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ribvert.formats.rois import Roi
from ribvert.fractures.finding import Fracture, FractureType
from ribvert.fractures.search import nearest_rib
from ribvert.fractures.sectors import sector_at
from ribvert.fractures.summary import ChestWall, summarise
from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.picture import in_own_units
from ribvert.imaging.polyline import nearest_place
from ribvert.imaging.scan import Scan
from ribvert.ribs.cage import Numbering, Rib
from ribvert.ribs.spine import Spine
from ribvert.vertebrae.finding import Vertebra
from ribvert.vertebrae.grading import deformities
from ribvert.vertebrae.landmarks import NAMES
from ribvert.vertebrae.morphometry import Deformity, lordosis_degrees

Verdict = Literal["candidate", "accepted", "rejected"]
Result = Mapping[str, Any]  # the contents of a findings.json
UNMOVED = 0.02
IN_DOUBT = ("held", "sent_back", "reassigned")
OFF_THE_RIBS_MM = 25.0  # from the nearest centreline; the search itself goes 16 mm past a rib's ends


@dataclass(frozen=True, eq=False, kw_only=True)
class Mark:
    """A fracture box: the model's if it has a `score`, and otherwise a reader's."""

    box: Roi
    verdict: Verdict
    score: float | None = None
    model_type: FractureType | None = None
    stated_type: FractureType | None = None

    @property
    def type(self) -> FractureType | None:
        return self.stated_type or self.model_type


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """Points have three coordinates, on `grid`. In a picture with no size they are column, row and 0."""

    grid: Grid
    units: Literal["mm", "px"] = "mm"
    tasks: tuple[str, ...] = ()
    ribs: tuple[Rib, ...] = ()
    numbering: Numbering = "unanchored"
    spine: Spine | None = None
    marks: tuple[Mark, ...] = ()
    threshold: float | None = None
    bodies: tuple[Vertebra, ...] = ()
    lordosis: Mapping[str, float | None] = field(default_factory=dict)
    weights: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    labels: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by task, the stored one that is shown
    changed: frozenset[str] = frozenset()  # the tasks with unsaved edits

    @classmethod
    def blank(cls, scan: Scan) -> Reading:
        return cls(grid=in_own_units(scan).grid, units=scan.units)

    def with_result(self, result: Result, tasks: Sequence[str]) -> Reading:
        """With what the models found for these tasks."""
        own = replace(
            self,
            tasks=(*self.tasks, *tasks),
            weights={**self.weights, **result["weights"]},
            notes=tuple(dict.fromkeys((*self.notes, *result["warnings"]))),
        )
        if "ribs" in tasks:
            spine = Spine(np.array(result["spine_line"])) if result["spine_line"] else None
            own = replace(own, ribs=tuple(map(_rib, result["ribs"])), numbering=result["rib_numbering"], spine=spine)
        if "fractures" in tasks:
            threshold = result["fracture_search"]["threshold"]
            own = replace(own, marks=tuple(map(_mark, result["fractures"])), threshold=threshold)
        if "vertebrae" in tasks:
            own = replace(own, bodies=tuple(map(_body, result["vertebrae"])), lordosis=result["lordosis_degrees"])
        return own

    def with_bodies(self, bodies: Sequence[tuple[str | None, Points]]) -> Reading:
        """With these levels and landmarks, from head to foot, measured anew. An unmoved body keeps its error."""
        levels, points = [level for level, _ in bodies], np.array([landmarks for _, landmarks in bodies])
        lost = deformities(points, levels, range(len(levels)), self.grid, np.zeros((len(levels), 3))) if bodies else {}
        for old, at in itertools.product(self.bodies, lost):
            if old.deformity and np.allclose(old.landmarks, points[at], rtol=0, atol=UNMOVED):
                lost[at] = replace(lost[at], error=old.deformity.error)
        return replace(
            self,
            bodies=tuple(
                Vertebra(level=level, score=1, landmarks=landmarks, deformity=lost.get(at))
                for at, (level, landmarks) in enumerate(bodies)
            ),
            lordosis=lordosis_degrees({level: landmarks for level, landmarks in bodies if level}),
        )

    def is_corrected(self, task: str) -> bool:
        return task in self.labels or task in self.changed

    def doubted(self, task: str) -> str:
        """The state of the task's label, if it is shown as stored and does not stand."""
        state = str(self.labels.get(task, {}).get("state"))
        return state if state in IN_DOUBT and task not in self.changed else ""

    @cached_property
    def placed(self) -> dict[Mark, Fracture]:
        """The marks that lie on a rib. One of no type counts as fresh and not displaced."""
        placed = {}
        for mark in self.marks if self.ribs else ():
            assert self.spine
            center = mark.box.center
            rib, distance_mm = nearest_rib(self.ribs, center)
            if nearest_place(rib.centerline, center)[0] < OFF_THE_RIBS_MM:
                placed[mark] = Fracture(
                    center=center,
                    size=mark.box.extent,
                    type=mark.type or "non_displaced",
                    score=mark.score or 1,
                    rib=rib,
                    distance_mm=distance_mm,
                    sector=sector_at(center, self.spine),
                )
        return placed

    @property
    def chest_wall(self) -> ChestWall | None:
        if "fractures" not in self.tasks or not self.ribs:
            return None
        standing = [one for mark, one in self.placed.items() if mark.verdict != "rejected"]
        decided = self.is_corrected("fractures") and all(mark.verdict != "candidate" for mark in self.marks)
        return summarise(standing, self.ribs, accepted=decided and not self.doubted("fractures"))


def _rib(one: Result) -> Rib:
    extra = one["name"].endswith("extra")
    return Rib(side=one["side"], number=one["number"], extra=extra, centerline=np.array(one["centerline"]))


def _mark(one: Result) -> Mark:
    box = Roi(label="", center=np.array(one["center"]), size=np.array(one["size"]))
    return Mark(box=box, verdict="candidate", score=one["score"], model_type=one["type"])


def _body(one: Result) -> Vertebra:
    points = np.array([[*one["landmarks"][name], 0][:3] for name in NAMES], dtype=float)
    lost = Deformity(**one["height_loss"], error=one["loss_error"]) if one["height_loss"] else None
    return Vertebra(level=one["level"], score=one["score"], landmarks=points, deformity=lost)
