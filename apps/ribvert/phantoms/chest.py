"""A life-size chest CT whose ribs are known."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan
from ribvert.phantoms import flesh, girdle, thorax
from ribvert.phantoms.canvas import Build, Canvas, along, curve
from ribvert.phantoms.thorax import Ring
from ribvert.phantoms.vertebra import Vertebra
from ribvert.ribs.cage import Numbering, Rib, RibCage
from ribvert.ribs.names import PAIRS, Side

SIGNS: dict[Side, int] = {"left": 1, "right": -1}
STERNAL_RISE_MM = (0, 2, 6, 12, 22, 36, 52)  # how far each true rib's cartilage climbs to the sternum
LAST_JOINED_PAIR = 10


@dataclass(frozen=True, eq=False)
class ChestPhantom:
    scan: Scan
    cage: RibCage  # the truth


@dataclass(frozen=True, eq=False, kw_only=True)
class _Course:
    """A left rib in the standard body."""

    number: int | None
    path: Points
    wide: float
    thin: float
    flatness: float = 0.0  # 0 when its broad side faces outwards, and 1 when it faces up


def chest_phantom(
    seed: int = 0,
    *,
    spacing_mm: ArrayLike = 2.0,
    pairs: int = PAIRS,
    cervical_ribs: bool = False,
    arms_down: bool = False,
    head: bool = False,
) -> ChestPhantom:
    """Draw a supine patient from the neck (or the crown) to the third lumbar vertebra. The seed sets the build."""
    if pairs not in (11, 12, 13):
        raise ValueError(f"pairs must be 11, 12 or 13, got {pairs}")
    rng = np.random.default_rng(seed)
    size = rng.uniform(0.93, 1.1)
    build = Build(
        scale=tuple((size * rng.uniform((0.95, 0.9, 0.95), (1.08, 1.1, 1.05))).tolist()),
        sway_mm=(float(np.clip(rng.normal(0, 6), -14, 14)), rng.uniform(-5, 5)),
        sway_length_mm=rng.uniform(420, 650),
        sway_phase=rng.uniform(0, 2 * np.pi),
    )
    fat_mm, slope = rng.uniform(4, 22), rng.uniform(0.36, 0.64)
    cortex_hu, marrow_hu, cartilage_hu = rng.uniform((650, 90, 80), (1100, 230, 170))
    half_width = (240 if arms_down else 200) + fat_mm / 2
    low, high = (-half_width, -140 - fat_mm, -372), (half_width, 132 + fat_mm, 275 if head else 62)
    canvas = Canvas(low, high, spacing_mm, build)

    column = thorax.column()
    if pairs == 13:
        column["L1"] = replace(column["L1"], transverse_tip=column["T12"].transverse_tip)
    if pairs == 11:
        column["T12"] = replace(column["T12"], transverse_tip=column["L1"].transverse_tip)
    rings = [
        Ring(vertebra=column[f"T{number}"], back=back, half_width=half, front=front, droop=droop, slope=slope)
        for number, (back, half, front, _, droop, *_) in enumerate(thorax.RINGS, start=1)
    ]
    sternum = np.array(
        [np.add(ring.at(np.array(180.0)), (0, 0, rise)) for ring, rise in zip(rings, STERNAL_RISE_MM, strict=False)]
    )
    notch = sternum[0] + (0, 7, 12)

    flesh.draw_table(canvas, fat_mm)
    girdle.draw_limbs(canvas, fat_mm, arms_down=arms_down, head=head)
    flesh.draw_trunk(canvas, fat_mm)
    flesh.draw_organs(canvas, rings, rng)
    if head:
        girdle.draw_skull(canvas, cortex_hu, marrow_hu)
    for vertebra in column.values():
        vertebra.draw_disc(canvas)
    for vertebra in column.values():
        vertebra.draw(canvas, cortex_hu, marrow_hu)

    ribs: list[Rib] = []
    stoutness, last_reach = rng.uniform(0.88, 1.15), rng.uniform(0.5, 1.3)
    for side, sign in SIGNS.items():
        courses = _courses(rings, column, pairs, cervical_ribs, last_reach, rng)
        _draw_cartilage(canvas, courses, sternum, sign, cartilage_hu)
        girdle.draw_shoulder(canvas, sign, notch, cortex_hu, marrow_hu, arms_down)
        for course in courses:
            path = course.path * (sign, 1, 1)
            centerline = build.to_patient(path[np.linspace(0, len(path) - 1, len(path) // 3 + 2).astype(int)])
            ribs.append(Rib(side=side, number=course.number, centerline=centerline, extra=course.number is None))
            outwards = np.cross(np.gradient(path, axis=0), (0, 0, sign))
            face = (1 - course.flatness) * outwards + (0, 0, course.flatness)
            joined = (course.number or PAIRS) <= LAST_JOINED_PAIR
            wide = along(path, np.multiply(course.wide, (0.8, 0.85, 1, 1, 1, 0.95, 1 if joined else 0.55)))
            thin = along(path, np.multiply(course.thin, (1.25, 1.2, 1.05, 1, 0.9, 0.9, 1 if joined else 0.7)))
            knob = 1.5 * np.exp(-np.arange(len(path)) / 6)
            shaft = canvas.tube(path, stoutness * wide + knob, stoutness * thin + knob, face)
            canvas.bone(shaft, cortex_hu, marrow_hu, label=ribs[-1].value)
    plate = curve(notch, *sternum[[1, 3, 6]], sternum[6] + (0, 2, -22))
    canvas.bone(canvas.tube(plate, (22, 24, 13, 13, 15, 16, 13, 4), (7, 6, 5, 5, 5, 3)), 0.7 * cortex_hu, marrow_hu)

    scan, label_map = canvas.scanned(rng, noise_hu=rng.uniform(6, 22))
    numbering: Numbering = "both" if pairs == PAIRS else "first_pair"
    return ChestPhantom(scan, RibCage(ribs=tuple(ribs), numbering=numbering, label_map=label_map, grid=scan.grid))


def _courses(
    rings: list[Ring],
    column: dict[str, Vertebra],
    pairs: int,
    cervical_ribs: bool,
    last_reach: float,
    rng: np.random.Generator,
) -> list[_Course]:
    """One side's ribs from head to foot. The last thoracic rib is short, whichever number it has."""
    courses = []
    if cervical_ribs:
        ring = replace(rings[0], vertebra=column["C7"], back=-9, half_width=52, front=-62)
        courses.append(_Course(number=None, path=ring.rib(rng.uniform(50, 105)), wide=4.2, thin=2.7, flatness=0.6))
    for number, (ring, (*_, reach, _, wide, thin)) in enumerate(
        zip(rings[:pairs], thorax.RINGS, strict=False), start=1
    ):
        end = reach + rng.uniform(-3, 3)
        if number == min(pairs, PAIRS):
            end *= {11: 0.7, 12: last_reach, 13: 1.5}[pairs]
        flatness = {1: 0.75, 2: 0.45, 3: 0.25, 4: 0.12}.get(number, 0.0)
        courses.append(_Course(number=number, path=ring.rib(end), wide=wide, thin=thin, flatness=flatness))
    if pairs > PAIRS:
        ring = replace(rings[-1], vertebra=column["L1"], back=49)
        courses.append(_Course(number=None, path=ring.rib(rng.uniform(8, 28)), wide=4.4, thin=2.8))
    return courses


def _draw_cartilage(canvas: Canvas, courses: list[_Course], sternum: Points, sign: int, hu: float) -> None:
    """The true ribs' cartilage reaches the sternum, and each false rib's joins the one above."""
    joints = list(np.add(sternum, (12, 0, 0)))
    for course in courses:
        if course.number is not None and course.number <= LAST_JOINED_PAIR:
            tip, joint = course.path[-1], joints[course.number - 1]
            bend = tip + (tip - course.path[-2]) * 0.3 * np.linalg.norm(joint - tip)
            path = curve(tip, 0.8 * bend + 0.2 * joint, joint)
            canvas.paint(canvas.tube(path * (sign, 1, 1), 6, 4), hu)
            if course.number >= len(sternum):
                joints.append(path[len(path) // 2] - (0, 0, 7))
