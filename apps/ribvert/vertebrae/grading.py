"""Which bodies of a column are graded, and against which neighbours."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, Points
from ribvert.vertebrae.landmarks import axes
from ribvert.vertebrae.levels import places
from ribvert.vertebrae.morphometry import Deformity, deformity


def deformities(
    bodies: Points, levels: Sequence[str | None], whole: Iterable[int], grid: Grid, height_errors: NDArray[np.float64]
) -> dict[int, Deformity]:
    """By index, for the `whole` ones among these bodies, which run from head to foot. The sacrum is not graded."""
    place, lowest = places(bodies), levels.index("L5") if "L5" in levels else len(levels)
    graded = {place[at]: at for at in whole if levels[at] != "S1" and at <= lowest}

    def of(at: int) -> Deformity:
        neighbours = [bodies[graded[other]] for other in (place[at] - 1, place[at] + 1) if other in graded]
        thickness = float(np.abs(axes(bodies[at])[1] @ grid.axes).max())
        return deformity(bodies[at], neighbours, thickness, height_errors[at])

    return {at: of(at) for at in graded.values()}
