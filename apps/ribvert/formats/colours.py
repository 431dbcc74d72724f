"""The colours in which viewers show our segments, as sRGB."""

from ribvert.ribs.names import PAIRS, SIDES

Colour = tuple[int, int, int]

# Warm and cool alternate, which red-green colour blindness keeps apart, and so do light and less light.
CYCLE = ((255, 235, 60), (70, 140, 255), (245, 105, 40), (150, 235, 255), (110, 190, 30), (200, 120, 255))
FRACTURE: Colour = (255, 30, 120)

COLOURS: dict[str, Colour] = {
    **{
        f"rib_{side}_{number + 1}": CYCLE[(number + start) % len(CYCLE)]
        for side, start in zip(SIDES, (0, len(CYCLE) // 2), strict=True)
        for number in range(PAIRS)
    },
    "rib_left_unnumbered": (255, 200, 140),
    "rib_right_unnumbered": (190, 190, 255),
    "rib_left_extra": (255, 255, 255),
    "rib_right_extra": (150, 150, 150),
}
