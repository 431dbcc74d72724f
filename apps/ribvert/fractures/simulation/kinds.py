"""What each type of fracture is, in millimetres and degrees."""

from dataclasses import dataclass, field

import numpy as np

from ribvert.fractures.finding import FractureType
from ribvert.fractures.simulation.fields import coin, log_uniform
from ribvert.fractures.simulation.section import OUT, Section
from ribvert.imaging.geometry import Points

GAP_MM = (0.3, 1.0)
FULL_CONTACT = 0.1  # a shift of up to this share of the rib's thickness is still "non-displaced"
ONE_CORTEX_SHARE = 0.4
SWELLING_SHARE = 0.3
PARTED_SHARE = 0.4  # of displaced fractures: the ends are in line, with a gap between them
NON_UNION_SHARE = 0.15


@dataclass(frozen=True, kw_only=True)
class Break:
    """Lengths are millimetres, on the axes of a `Section`."""

    type: FractureType
    shift: Points = field(default_factory=lambda: np.zeros(3))  # of the front fragment against the back one
    front_share: float = 0.5  # how much of that shift is the front fragment's own
    kink: Points = field(default_factory=lambda: np.zeros(3))  # the angle in radians, pointing where the apex does
    gap_mm: float = 0.0
    face: int = 0  # -1 if only the inner cortex gives way, 1 if only the outer, 0 if both
    dent_mm: float = 0.0  # of a buckled cortex, towards the marrow
    callus_mm: float = 0.0
    splay_mm: float = 0.0
    splinter: bool = False
    swelling: bool = False

    @property
    def travel_mm(self) -> float:
        """How far the fragment that moves most does."""
        return float(np.linalg.norm(self.shift)) * max(self.front_share, 1 - self.front_share)


def draw_break(kind: FractureType, section: Section, random: np.random.Generator) -> Break:
    """Random sizes within the type's definition, which is the Chest Wall Injury Society's by cortical contact."""
    turn = random.normal(0, 0.6) + np.pi * (random.random() < 0.5)
    across = np.array([0, np.cos(turn), np.sin(turn)])
    diameter = 2 / float(np.linalg.norm(across[OUT:] / section.radii_mm))
    swelling, front_share = random.random() < SWELLING_SHARE, random.uniform(0.15, 0.85)

    def kink(most_degrees: float) -> Points:
        return np.asarray(np.radians(most_degrees) * random.random() ** 2 * coin(random) * across)

    if kind == "non_displaced":
        face = coin(random) * (random.random() < ONE_CORTEX_SHARE)
        step = 0 if face else random.uniform(0, FULL_CONTACT) * diameter
        gap_mm, splay_mm = random.uniform(*GAP_MM), 0.25 * random.random() ** 2
        return Break(
            type=kind, shift=step * across, kink=kink(8), gap_mm=gap_mm, splay_mm=splay_mm, face=face, swelling=swelling
        )
    if kind == "buckle":
        face = coin(random, 0.4)
        angle = np.array([0, -face * np.radians(random.uniform(2, 16)), 0])
        dent_mm = random.uniform(0.6, 1.8) * coin(random, 0.7)
        return Break(type=kind, kink=angle, face=face, dent_mm=dent_mm, swelling=swelling)
    if kind == "healing":
        step = random.random() ** 3 * min(1.1 * diameter, 9)
        gap_mm, callus_mm = random.uniform(0, 1.3) * (random.random() < 0.6), log_uniform(random, 1.0, 3.3)
        if random.random() < NON_UNION_SHARE:
            gap_mm = log_uniform(random, 1.3, 5)
        return Break(
            type=kind,
            shift=step * across,
            kink=kink(14),
            gap_mm=gap_mm,
            splay_mm=random.uniform(0, 0.6),
            callus_mm=callus_mm,
        )
    if kind == "displaced" and random.random() < PARTED_SHARE:
        shift, gap_mm = random.random() ** 2 * 0.6 * diameter * across, log_uniform(random, 1.5, 8)
        return Break(
            type=kind, shift=shift, kink=kink(10), gap_mm=gap_mm, splay_mm=0.5 * random.random(), swelling=swelling
        )
    if kind == "offset":
        shift = log_uniform(random, 1.3 * FULL_CONTACT, 0.85) * diameter * across + (random.uniform(-2, 0.7), 0, 0)
    else:
        shift = min(random.uniform(1, 1.5) * diameter, diameter + 4) * across + (random.uniform(-9, 3), 0, 0)
    return Break(
        type=kind,
        shift=shift,
        front_share=front_share,
        kink=kink(22),
        gap_mm=random.uniform(0.1, 1.3),
        splay_mm=random.uniform(0.1, 0.8),
        splinter=random.random() < 0.3,
        swelling=random.random() < 2 * SWELLING_SHARE,
    )
