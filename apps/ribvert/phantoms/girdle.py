"""Bones that could be taken for ribs: clavicles, scapulae, arms, skull and jaw."""

import numpy as np

from ribvert.imaging.geometry import Points
from ribvert.phantoms.canvas import FAT, MUSCLE, Canvas, Field, curve, profile

# Height; then the scapula's inner and outer edge (x), and its y at the inner edge of the chest's back.
BLADE = ((16, 72, 80, 40), (0, 66, 134, 49), (-30, 66, 134, 69), (-70, 72, 116, 85), (-135, 86, 94, 99))


def humerus(side: int, arms_down: bool) -> Points:
    if arms_down:
        return curve((side * 156, -2, -14), (side * 180, 6, -140), (side * 196, 14, -310), (side * 192, 0, -460))
    return curve((side * 154, -2, 0), (side * 158, -14, 110), (side * 150, -34, 290))


def draw_limbs(canvas: Canvas, fat_mm: float, *, arms_down: bool, head: bool) -> None:
    """The flesh of the arms and head."""
    for side in (1, -1):
        arm = canvas.tube(humerus(side, arms_down), np.add((42, 38, 34), fat_mm / 2))
        canvas.paint(arm, FAT)
        canvas.paint(arm.grown(-fat_mm / 2 - 2), MUSCLE)
    if head:
        canvas.paint(canvas.ellipsoid((0, -32, 182), (78, 100, 82)), MUSCLE)
        canvas.paint(canvas.ellipsoid((0, -76, 122), (62, 60, 72)), MUSCLE)


def draw_shoulder(
    canvas: Canvas, side: int, notch: Points, cortex_hu: float, marrow_hu: float, arms_down: bool
) -> None:
    """One clavicle, scapula and humerus. `notch` is the top of the sternum."""
    mirror, lift = np.array((side, 1, 1)), 0 if arms_down else 16

    def blade(x: Field, y: Field, z: Field) -> Field:
        inner, outer, back = profile(z, BLADE)
        inwards, outwards, beyond = inner - side * x, side * x - outer, np.abs(z + 60) - 76
        edge = np.maximum(np.maximum(inwards, outwards), beyond)
        surface = back - 62 * (np.maximum(side * x - 60, 0) / 75) ** 1.6
        return np.asarray(np.maximum(0.75 * np.abs(y - surface) - 1.3 - 2.2 * np.exp(np.minimum(edge, 0) / 7), edge))

    canvas.bone(canvas.solid(blade, mirror * (60, -20, -140), mirror * (138, 105, 20)), cortex_hu, 2 * marrow_hu)
    ridge = curve(*mirror * [(68, 62, -16), (110, 44, 2), (146, 20, 18 + lift / 2), (150, 0, 22 + lift)])
    clavicle = curve(
        *mirror * [np.add(notch, (20, 2, 6)), (58, -66, notch[2] / 2 + 10), (100, -30, 16 + lift), (138, -8, 23 + lift)]
    )
    arm = humerus(side, arms_down)
    canvas.bone(canvas.tube(ridge, (4, 9, 9), 3.5, (0, 0, 1)), cortex_hu, marrow_hu)
    canvas.bone(
        canvas.tube(clavicle, (11, 6.5, 6, 7, 10), (10, 6, 5, 5, 4.5), (0, 0, 1)), 1.3 * cortex_hu, marrow_hu, 2.2
    )
    canvas.bone(canvas.ellipsoid(mirror * (128, 8, -10), (8, 14, 18)), cortex_hu, marrow_hu)
    canvas.bone(canvas.tube(arm, (14, 10, 10, 11)), 1.5 * cortex_hu, 0, 3.5)
    canvas.bone(canvas.ellipsoid(arm[0], (22, 22, 22)), 0.6 * cortex_hu, marrow_hu)


def draw_skull(canvas: Canvas, cortex_hu: float, marrow_hu: float) -> None:
    canvas.bone(canvas.ellipsoid((0, -32, 184), (72, 93, 73)), 1.4 * cortex_hu, 32, cortex_mm=6)
    for side in (1, -1):
        jaw = curve((side * 50, -52, 135), (side * 46, -58, 92), (side * 32, -98, 78), (0, -122, 72))
        cheek = curve((side * 60, -50, 142), (side * 54, -95, 138), (side * 24, -116, 116), (0, -124, 108))
        canvas.bone(canvas.tube(jaw, (8, 12, 12), 5, (side, -1, 0)), 1.5 * cortex_hu, marrow_hu, 2.5)
        canvas.bone(canvas.tube(cheek, (4, 7, 10), (2.5, 4, 6), (side, -1, 0)), 1.3 * cortex_hu, marrow_hu)
