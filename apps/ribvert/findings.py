"""Everything that was found in one scan, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ribvert.fractures.finding import CAVEAT, Fracture
from ribvert.fractures.summary import ChestWall, segmental_ribs, summarise
from ribvert.imaging.geometry import Points
from ribvert.ribs.cage import Numbering, Rib, RibCage

FORMAT = 1
DECIMALS = 2


def rounded(millimetres: Points) -> Any:
    return millimetres.astype(float).round(DECIMALS).tolist()


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """Points are LPS millimetres. Nothing is known about a task that is not in `tasks`."""

    tasks: tuple[str, ...]
    scan_id: str
    cage: RibCage
    fractures: tuple[Fracture, ...] = ()
    fracture_threshold: float | None = None
    warnings: tuple[str, ...] = ()

    @property
    def ribs(self) -> tuple[Rib, ...]:
        return self.cage.ribs

    @property
    def rib_numbering(self) -> Numbering:
        return self.cage.numbering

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
            "units": "mm",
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
            "vertebrae": [],
            "lordosis_degrees": {"L1_S1": None, "L1_L5": None},
        }
