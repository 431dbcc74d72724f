"""Renumbering a side's ribs when their count began at the wrong one, or could not begin."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, Z
from ribvert.ribs.cage import Rib, RibCage
from ribvert.ribs.names import LABELS, PAIRS, SIDES
lazy from ribvert.ribs.painted import Painted  # SciPy is slow to import


def shifted_map(label_map: NDArray[np.uint8], grid: Grid, left: int, right: int) -> NDArray[np.uint8]:
    result = label_map.copy(order="K")
    at = np.argwhere(label_map)
    values, heights = label_map[tuple(at.T)].astype(int), grid.to_mm(at)[:, Z]
    for side, by in zip(SIDES, (left, right), strict=True):
        before, extra = LABELS[f"rib_{side}_1"] - 1, LABELS[f"rib_{side}_extra"]
        counted = (values > before) & (values <= before + PAIRS)
        if counted.any():
            numbers = np.where(counted, values - before, _extra_number(heights, heights[counted].mean())) + by
            own = counted | (values == extra)
            result[tuple(at[own].T)] = np.where((numbers >= 1) & (numbers <= PAIRS), before + numbers, extra)[own]
    return result


def shifted_cage(cage: RibCage, left: int, right: int) -> RibCage:
    """A rib that is counted past either end becomes extra, and an extra one may get a number."""
    if not left and not right:
        return cage

    def shifted(rib: Rib, by: int) -> Rib:
        heights = [one.centerline[:, Z] for one in cage.ribs if one.side == rib.side and one.number]
        if not heights or not (rib.number or rib.extra):
            return rib
        number = by + (rib.number or int(_extra_number(rib.centerline[0, Z], np.concatenate(heights).mean())))
        return numbered(rib, number)

    ribs = tuple(shifted(rib, left if rib.side == "left" else right) for rib in cage.ribs)
    return replace(cage, ribs=ribs, label_map=shifted_map(cage.label_map, cage.grid, left, right))


def counted_from(cage: RibCage, top: int) -> RibCage:
    """If no rib has a number, each side's are counted down from `top`."""
    if not cage.ribs or any(rib.number for rib in cage.ribs):
        return cage
    numbers = {side: itertools.count(top) for side in SIDES}
    ribs = tuple(numbered(rib, next(numbers[rib.side])) for rib in cage.ribs)
    return replace(
        cage, ribs=ribs, label_map=Painted.of(cage.label_map, cage.grid).renamed(cage.ribs, ribs).label_map()
    )


def numbered(rib: Rib, number: int) -> Rib:
    """Counted past either end, it is an extra rib."""
    return replace(rib, number=number if 1 <= number <= PAIRS else None, extra=not 1 <= number <= PAIRS)


def _extra_number(height: NDArray[np.float64], middle: float) -> NDArray[np.int_]:
    """A cervical rib comes before the first, and a lumbar one after the twelfth."""
    return np.where(height > middle, 0, PAIRS + 1)
