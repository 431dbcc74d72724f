"""Rib names and their values in a label map."""

from typing import Literal

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")
PAIRS = 12

LABELS: dict[str, int] = {
    name: value
    for value, name in enumerate(
        [f"rib_{side}_{number}" for side in SIDES for number in range(1, PAIRS + 1)]
        + [f"rib_{side}_{kind}" for kind in ("unnumbered", "extra") for side in SIDES],
        start=1,
    )
}

# In training labels only: voxels whose truth is not known.
UNKNOWN = 255
