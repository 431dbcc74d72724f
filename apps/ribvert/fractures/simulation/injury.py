"""Where ribs break and how: single fractures, series down one side, and segmental ones."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ribvert.fractures.finding import SECTORS, FractureType, MarkedBox, Sector
from ribvert.fractures.sectors import sector_at
from ribvert.fractures.simulation import breaks
from ribvert.fractures.simulation.section import NoRibError
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.polyline import distances_mm
from ribvert.ribs.cage import Rib
from ribvert.ribs.spine import Spine

# Counts among 470 real fractures in RibFrac scans, as classified in ribfracture123/classification (MIT licence).
BY_RIB = (8, 42, 62, 63, 65, 68, 46, 43, 35, 22, 11, 5)
BY_TYPE_AND_SECTOR: Mapping[FractureType, tuple[int, int, int]] = {  # posterior, lateral, anterior
    "non_displaced": (76, 68, 71),
    "buckle": (10, 29, 98),
    "offset": (24, 34, 31),
    "displaced": (13, 7, 9),
    "healing": (123, 138, 209),  # that table has no healing class, so these are all of its fractures
}
FROM_ENDS_MM = 15.0  # the head and the cartilage are not broken
APART_MM = 30.0
SEGMENT_MM = (APART_MM, 80.0)
SEGMENTAL_SHARE = 0.15
IN_SERIES_SHARE = 0.6
SERIES_DEGREES = 8.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Injury:
    box: MarkedBox
    rib: Rib
    along_mm: float
    sector: Sector
    segmental: bool = False


def injure(
    subject: Subject, spine: Spine, types: list[FractureType], random: np.random.Generator, *, sham: bool = False
) -> list[Injury]:
    """Make one fracture of each listed type, or its sham. Most follow the one before onto the next rib down."""
    places = {
        index: (
            along[usable],
            np.array([sector_at(point, spine) for point in rib.centerline])[usable],
            spine.sweep_degrees(rib.centerline)[usable],
        )
        for index, rib in enumerate(subject.ribs)
        for along in [distances_mm(rib.centerline)]
        if rib.number and (usable := (along > FROM_ENDS_MM) & (along < along[-1] - FROM_ENDS_MM)).any()
    }
    rates = np.array([BY_RIB[(subject.ribs[index].number or 0) - 1] for index in places])
    below = {at: at + 1 for at, (rib, lower) in enumerate(pairwise(subject.ribs)) if rib.side == lower.side}
    made: list[tuple[int, float, Injury]] = []
    for _ in range(50 * len(types)):
        if len(made) == len(types):
            return [injury for _, _, injury in made]
        kind, chance = types[len(made)], random.random()
        segmental = bool(made) and chance < SEGMENTAL_SHARE
        if segmental:
            index = made[-1][0]
            wanted_mm = made[-1][2].along_mm + random.choice([-1, 1]) * random.uniform(*SEGMENT_MM)
            within = np.flatnonzero(np.abs(places[index][0] - wanted_mm) < 3)
        elif made and chance < SEGMENTAL_SHARE + IN_SERIES_SHARE and (index := below.get(made[-1][0], -1)) in places:
            within = np.flatnonzero(np.abs(places[index][2] - made[-1][1]) < SERIES_DEGREES)
        else:
            index = int(random.choice(list(places), p=rates / rates.sum()))
            sector = random.choice(SECTORS, p=np.divide(BY_TYPE_AND_SECTOR[kind], sum(BY_TYPE_AND_SECTOR[kind])))
            within = np.flatnonzero(places[index][1] == sector)
        if not within.size:
            continue
        at = int(random.choice(within))
        along_mm = float(places[index][0][at])
        if any(other == index and abs(injury.along_mm - along_mm) < APART_MM for other, _, injury in made):
            continue
        with suppress(NoRibError):
            box = (breaks.sham if sham else breaks.fracture)(subject, index, along_mm, kind, random)
            injury = Injury(
                box=box, rib=subject.ribs[index], along_mm=along_mm, sector=places[index][1][at], segmental=segmental
            )
            made.append((index, places[index][2][at], injury))
    raise NoRibError
