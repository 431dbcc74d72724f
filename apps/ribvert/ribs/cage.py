"""What the rib model finds in one scan."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, Points
from ribvert.ribs.names import LABELS, Side
lazy from ribvert.ribs.spine import Spine  # SciPy is slow to import

Numbering = Literal["both", "first_pair", "twelfth_pair", "unanchored"]
NUMBERING: dict[Numbering, str] = {
    "both": "counted from the first and the twelfth pair",
    "first_pair": "counted from the first pair",
    "twelfth_pair": "counted from the twelfth pair",
    "unanchored": "not numbered",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Rib:
    """One rib. `number` is None for an extra (cervical or thirteenth) rib and for one that cannot be counted."""

    side: Side
    number: int | None
    centerline: Points  # from the spine outwards
    extra: bool = False

    @property
    def name(self) -> str:
        return f"rib_{self.side}_{self.number or ('extra' if self.extra else 'unnumbered')}"

    @property
    def value(self) -> int:
        """This rib's value in the label map."""
        return LABELS[self.name]


@dataclass(frozen=True, eq=False, kw_only=True)
class RibCage:
    """The left ribs and then the right, each from head to foot, and their masks on the scan's own grid."""

    ribs: tuple[Rib, ...]
    numbering: Numbering
    label_map: NDArray[np.uint8]
    grid: Grid
    spine: Spine | None = None
    entropy: float = 0  # the network's, in bits, as a mean over the voxels that may be rib
    warnings: tuple[str, ...] = ()
