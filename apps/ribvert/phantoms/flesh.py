"""The chest phantom's soft tissue, and the table that it lies on."""

import numpy as np

from ribvert.phantoms.canvas import AIR, FAT, MUSCLE, Canvas, Field, Region, curve, ellipsoid, profile
from ribvert.phantoms.thorax import COLUMN, Ring, depth_mm

# Height; then the half-width, back and front of the muscle.
OUTLINE = (
    (150, 40, 20, -70),
    (120, 50, 32, -84),
    (65, 50, 32, -80),
    (42, 72, 44, -76),
    (24, 140, 58, -74),
    (0, 172, 76, -84),
    (-40, 172, 92, -102),
    (-90, 156, 101, -118),
    (-140, 148, 102, -125),
    (-200, 148, 98, -127),
    (-260, 148, 88, -124),
    (-340, 142, 78, -116),
    (-420, 146, 76, -110),
)
BACK_Y = 102.0
SPINE = [(z, y, half_depth) for y, z, _, half_depth, *_ in COLUMN.values()]


def draw_table(canvas: Canvas, fat_mm: float) -> None:
    top = BACK_Y + fat_mm + 4

    def distance(x: Field, y: Field, _: Field) -> Field:
        return np.asarray(np.maximum(np.abs(y - top - 11 + x**2 / 1400) - 11, np.abs(x) - 190))

    table = canvas.solid(distance, (-195, top - 30, -999), (195, top + 25, 999))
    canvas.bone(table, cortex_hu=300, marrow_hu=-900, cortex_mm=2)


def draw_trunk(canvas: Canvas, fat_mm: float) -> None:
    def distance(x: Field, y: Field, z: Field) -> Field:
        half_width, back, front = profile(z, OUTLINE)
        u, v = np.abs(x / half_width), np.abs((2 * y - back - front) / (back - front))
        outside = (np.cbrt(u**3 + v**3) - 1) * (back - front) / 2
        return np.asarray(np.maximum(outside, z - OUTLINE[0][0]))

    trunk = canvas.solid(distance)
    canvas.paint(trunk.grown(fat_mm), FAT)
    canvas.paint(trunk, MUSCLE)


def draw_organs(canvas: Canvas, rings: list[Ring], rng: np.random.Generator) -> None:
    dome_z, lung_hu, blood_hu = rng.uniform(-205, -165), rng.uniform(-890, -740), int(rng.choice([45, 45, 160, 320]))
    heart = ellipsoid((22, -48, dome_z + 18), (60, 48, 52))
    box = (-140, -120, -420), (140, 85, 20)
    inside = canvas.solid(lambda x, y, z: -depth_mm(rings, x, y, z), *box)

    def below_diaphragm(x: Field, y: Field, z: Field) -> Field:
        dome = dome_z - 7 * np.tanh(x / 30) - (np.abs(x) - 50) ** 2 / 130 - (y + 25) ** 2 / 150
        return np.asarray(0.7 * (z - dome))

    def beside_spine(x: Field, y: Field, z: Field) -> Field:
        centre, half_depth = profile(z, SPINE)
        behind = np.maximum(y - centre, 0)
        return np.asarray(np.sqrt(x**2 + (y - centre - behind) ** 2) - half_depth - 9 - behind**2 / 45 - 0.3 * behind)

    def mediastinum(x: Field, y: Field, z: Field) -> Field:
        return np.asarray(np.minimum(np.abs(x - 3) - 5 - 21 * np.exp(-(((y + 15) / 55) ** 4)), heart(x, y, z) - 3))

    belly, spine, middle = (
        canvas.solid(part, *box).distance_mm for part in (below_diaphragm, beside_spine, mediastinum)
    )
    cavity = np.maximum(inside.distance_mm + 5, -spine)
    lungs = Region(inside.index, np.maximum(cavity, -np.minimum(belly, middle)))
    canvas.paint(Region(inside.index, np.maximum(np.abs(inside.distance_mm - 10) - 2, -spine)), FAT / 2)
    canvas.paint(Region(inside.index, np.maximum(cavity + 2, 4 - np.abs(belly + 3))), FAT)
    for centre, radii, hu in (
        ((-55, -18, dome_z - 68), (66, 76, 64), 62),  # liver
        ((82, 25, dome_z - 75), (28, 34, 45), 52),  # spleen
        ((48, -45, dome_z - 70), (38, 36, 42), 20),  # stomach
        ((48, -62, dome_z - 62), (22, 15, 20), AIR),
        ((62, 22, -305), (25, 24, 50), 30 + blood_hu / 2),  # kidneys
        ((-62, 22, -320), (25, 24, 50), 30 + blood_hu / 2),
    ):
        canvas.paint(canvas.ellipsoid(centre, radii), hu)
    for place in rng.uniform((-90, -85, -400), (90, -25, -300), (12, 3)):  # bowel
        canvas.paint(canvas.ellipsoid(place, rng.uniform(9, 22, 3)), rng.choice([AIR, 25, 35, 120]))
    canvas.paint(lungs, lung_hu)
    canvas.paint(canvas.ellipsoid((22, -48, dome_z + 18), (58, 46, 50)), 25 + blood_hu / 2)

    for side in (1, -1):
        hilum = np.array((side * 28, 0, -112))
        for end in rng.uniform((55, -65, dome_z), (98, 48, -55), (9, 3)) * (side, 1, 1):
            vessel = curve(hilum, (hilum + end) / 2 + rng.normal(0, 5, 3), end)
            canvas.paint(canvas.tube(vessel, (4, 2, 0.8)), blood_hu)
        subclavian = curve((side * 10, -42, -60), (side * 32, -44, -12), (side * 68, -42, -2), (side * 125, -22, -32))
        canvas.paint(canvas.tube(subclavian, 4.5), blood_hu)
    aorta = curve(
        (0, -48, -135), (-5, -48, -95), (12, -20, -68), (25, 14, -100), (20, 10, -190), (6, -26, -300), (3, -36, -400)
    )
    canvas.paint(canvas.tube(aorta, (15, 12, 11, 9)), blood_hu)
    canvas.paint(canvas.tube(curve((0, -58, 70), (0, -38, -10), (-3, -10, -90)), 8), AIR)
