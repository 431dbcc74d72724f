"""Everything that was found in one scan, as plain data."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ribvert.fractures.finding import CAVEAT, Fracture
from ribvert.fractures.summary import ChestWall, segmental_ribs, summarise
from ribvert.imaging.geometry import Grid, Points
from ribvert.ribs.cage import Numbering, Rib, RibCage
from ribvert.vertebrae import finding as vertebrae
from ribvert.vertebrae.finding import SpineFindings, Vertebra
from ribvert.vertebrae.landmarks import NAMES, PLACES

FORMAT = 1
DECIMALS = 2


def rounded(millimetres: Points) -> Any:
    return millimetres.astype(float).round(DECIMALS).tolist()


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """Points are LPS millimetres, or (column, row) if `units` is "px". Nothing is known of a task not in `tasks`."""

    tasks: tuple[str, ...]
    scan_id: str
    grid: Grid  # the scan's own
    units: Literal["mm", "px"] = "mm"
    cage: RibCage | None = None  # None unless the task "ribs" ran
    fractures: tuple[Fracture, ...] = ()
    near_misses: tuple[Fracture, ...] = ()  # candidates that fell a little short of the threshold
    fracture_threshold: float | None = None
    spine: SpineFindings = field(default_factory=SpineFindings)
    weights: dict[str, str] = field(default_factory=dict)  # the name of each model's that ran
    warnings: tuple[str, ...] = ()

    def warned(self, *warnings: str) -> Findings:
        return replace(self, warnings=self.warnings + warnings)

    @property
    def ribs(self) -> tuple[Rib, ...]:
        return self.cage.ribs if self.cage else ()

    @property
    def rib_numbering(self) -> Numbering:
        return self.cage.numbering if self.cage else "unanchored"

    @property
    def vertebrae(self) -> tuple[Vertebra, ...]:
        return self.spine.vertebrae

    @property
    def lordosis_degrees(self) -> dict[str, float | None]:
        return self.spine.lordosis_degrees

    @property
    def chest_wall(self) -> ChestWall | None:
        """None unless there were ribs to search."""
        return summarise(self.fractures, self.ribs) if "fractures" in self.tasks and self.ribs else None

    def to_dict(self) -> dict[str, Any]:
        """The contents of findings.json."""
        wall, searched = self.chest_wall, "fractures" in self.tasks
        return {
            "format": FORMAT,
            "tasks": list(self.tasks),
            "scan_id": self.scan_id,
            "weights": self.weights,
            "units": self.units,
            "warnings": list(self.warnings),
            "rib_numbering": self.rib_numbering,
            "ribs": [
                {
                    "name": rib.name,
                    "side": rib.side,
                    "number": rib.number,
                    "centerline": rounded(rib.centerline),
                }
                for rib in self.ribs
            ],
            "spine_line": rounded(self.cage.spine.line) if self.cage and self.cage.spine else None,
            "fractures": [
                {
                    "rib": one.rib.name,
                    "side": one.rib.side,
                    "number": one.rib.number,
                    "score": round(one.score, 3),
                    "center": rounded(one.center),
                    "size": rounded(one.size),
                    "distance_mm": round(one.distance_mm, 1),
                    "sector": one.sector,
                    "type": one.type,
                    "segmental": one.fresh and one.rib in segmental_ribs(self.fractures),
                }
                for one in self.fractures
            ],
            "fracture_search": {"threshold": self.fracture_threshold, "caveat": CAVEAT} if searched else None,
            "chest_wall": wall.to_dict() if wall else None,
            "vertebrae": [_vertebra(one) for one in self.vertebrae],
            "lordosis_degrees": {name: angle and round(angle, 1) for name, angle in self.lordosis_degrees.items()},
            "vertebra_search": _vertebra_search(self.spine) if "vertebrae" in self.tasks else None,
        }


def _vertebra(one: Vertebra) -> dict[str, Any]:
    lost = one.deformity
    return {
        "level": one.level,
        "score": round(one.score, 3),
        "genant_grade": one.genant_grade,
        "landmarks": dict(zip(NAMES, rounded(one.landmarks), strict=True)),
        "heights": dict(zip(PLACES, rounded(one.heights), strict=True)),
        "height_loss": lost and lost.losses,
        "graded_loss": lost and lost.loss,
        "loss_error": lost and lost.error,
        "shape": lost and lost.shape,
        "borderline": lost and lost.borderline,
    }


def _vertebra_search(spine: SpineFindings) -> dict[str, Any]:
    plane = spine.chosen_slice
    place = plane and {
        "center": rounded(plane.corners().mean(axis=0)),
        "normal": plane.directions[:, 0].round(4).tolist(),
    }
    return {"slice": place, "caveat": vertebrae.CAVEAT}
