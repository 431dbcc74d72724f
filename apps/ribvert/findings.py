"""Everything that was found in one scan, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ribvert.ribs.cage import Numbering, Rib, RibCage

FORMAT = 1
DECIMALS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """Points are LPS millimetres. Nothing is known about a task that is not in `tasks`."""

    tasks: tuple[str, ...]
    scan_id: str
    cage: RibCage
    warnings: tuple[str, ...] = ()

    @property
    def ribs(self) -> tuple[Rib, ...]:
        return self.cage.ribs

    @property
    def rib_numbering(self) -> Numbering:
        return self.cage.numbering

    def to_dict(self) -> dict[str, Any]:
        """The contents of findings.json."""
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
                    "centerline": rib.centerline.astype(float).round(DECIMALS).tolist(),
                }
                for rib in self.ribs
            ],
            "fractures": [],
            "vertebrae": [],
            "lordosis_degrees": {"L1_S1": None, "L1_L5": None},
        }
