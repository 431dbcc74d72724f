"""A fracture, as plain data."""

from dataclasses import dataclass
from typing import Literal, get_args

from ribvert.imaging.geometry import Points
from ribvert.ribs.cage import Rib

CAVEAT = "The fracture model has seen only simulated fractures, and its sensitivity on real ones is unmeasured."
THICKEST_SLICE_MM = 1.5  # thicker slices hide most cracks and buckles

FractureType = Literal["non_displaced", "offset", "displaced", "buckle", "healing"]
TYPES: tuple[FractureType, ...] = get_args(FractureType)
Sector = Literal["posterior", "lateral", "anterior"]
SECTORS: tuple[Sector, ...] = get_args(Sector)


@dataclass(frozen=True, eq=False, kw_only=True)
class Box:
    """On the patient's axes."""

    center: Points
    size: Points


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkedBox(Box):
    """A known fracture, from a reader or the simulator."""

    type: FractureType | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(Box):
    """What the network takes for a fracture."""

    type: FractureType
    score: float

    @property
    def fresh(self) -> bool:
        return self.type != "healing"


@dataclass(frozen=True, eq=False, kw_only=True)
class Fracture(Candidate):
    """A candidate with its place in the chest wall."""

    rib: Rib
    distance_mm: float  # along the rib's centreline
    sector: Sector
