"""A volume that has been read and checked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """Voxels indexed [i, j, k] in the file's own order, with their place in the patient."""

    voxels: NDArray[np.generic]
    grid: Grid
    warnings: tuple[str, ...] = ()
