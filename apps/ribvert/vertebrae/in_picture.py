"""Finding the bodies in one picture. Its scale may be missing or magnified, so that is taken from the bodies."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.picture import COLUMNS, flipped
from ribvert.imaging.scan import Scan
from ribvert.vertebrae import closeup
from ribvert.vertebrae.column import Column, column_of, tracks_of
from ribvert.vertebrae.landmarks import depth
from ribvert.vertebrae.measuring import Measured, measure
from ribvert.vertebrae.model import VertebraModel
from ribvert.vertebrae.sections import Block, padded_shape

UPRIGHT, SIDEWAYS = [0, 1], [1, 0]  # the picture's axes that run across and along the spine
CONVINCING, LEAST_EVIDENCE = 14.0, 6.0  # about three sure bodies, and two
LATERAL_ODDS = 2.5  # in logs, for each body: a coronal slice can show a faint column, but with no clear front
SMALLEST_BODY_PX = 10
# A picture's size, as the root of its area in body depths, and how it lies: a lumbar one's, and then others.
GUESSES = ((8, UPRIGHT), (16, UPRIGHT), (8, SIDEWAYS), (4, UPRIGHT), (16, SIDEWAYS), (26, UPRIGHT))
LONGEST_SIDE = 50  # in body depths
WELL_SIZED = (0.7, 1.35)
LARGE_BODY = 70  # the percentile of a column's depths that stands for a lumbar body


class Reading(NamedTuple):
    column: Column
    rough: Points  # its landmarks, in the picture's millimetres
    turn: list[int]


def find_in_picture(scan: Scan, limits: tuple[float, float], model: VertebraModel) -> Measured | None:
    """A picture and its mirror image become the same pixels on the same grid, so that even rounding is the same."""
    sums = scan.voxels[:, :: max(scan.grid.shape[1] // 64, 1), 0].sum(axis=1, dtype=np.float64).tolist()
    scan = flipped(scan, (COLUMNS,)) if sums > sums[::-1] else scan
    plain = Grid.upright(scan.grid.shape, scan.grid.spacing_mm)
    found = _find(replace(scan, grid=plain), limits, model)
    return found and replace(found, landmarks=scan.grid.to_mm(plain.to_index(found.landmarks)))


def _find(scan: Scan, limits: tuple[float, float], model: VertebraModel) -> Measured | None:
    grid, body_px = scan.grid, model.plan.body_px
    sides, middle = (grid.spacing_mm * grid.shape)[:2], grid.corners().mean(axis=0)

    def look(body_depth: float, turn: list[int]) -> Reading | None:
        """The picture and its mirror image have one vote each."""
        pixel = max(body_depth, sides.max() / LONGEST_SIDE) / body_px
        frame = middle, grid.directions.T[turn] * pixel, padded_shape(sides[turn][::-1] / pixel)
        picture = Block.around(scan, limits, grid.corners(), pixel).at(closeup.pixel_places(*frame))
        plain, mirrored = model.look(torch.stack([picture, picture.flip(-1)]))
        column = column_of(tracks_of([plain, [one.mirrored(picture.shape[1]) for one in mirrored]], 2))
        return Reading(column, closeup.from_pixels(column.landmarks, *frame), turn) if column else None

    readings = []
    for reading in filter(None, (look(np.sqrt(sides.prod()) / size, turn) for size, turn in GUESSES)):
        readings.append(reading)
        if reading.column.evidence > CONVINCING:
            break
    if not readings:
        return None
    column, rough, turn = found = max(readings, key=lambda one: one.column.evidence)
    if not WELL_SIZED[0] < np.percentile(depth(column.landmarks), LARGE_BODY) / body_px < WELL_SIZED[1]:
        column, rough, _ = look(float(np.percentile(depth(rough), LARGE_BODY)), turn) or found
    if column.evidence < LEAST_EVIDENCE or np.median(depth(rough)) < SMALLEST_BODY_PX * grid.spacing_mm[:2].min():
        return None
    if column.evidence < CONVINCING and column.facing_odds < LATERAL_ODDS:
        return None
    block = Block.around(scan, limits, grid.corners(), float(np.median(depth(rough))) / (closeup.ZOOM * body_px))
    return measure(column, rough, [block] * len(rough), model)
