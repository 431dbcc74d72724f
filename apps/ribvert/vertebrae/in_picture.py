"""Finding the bodies in one picture. Its scale may be missing or magnified, so that is taken from the bodies."""

from dataclasses import replace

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

# The size of a picture, as the root of its area in body depths: a lumbar one's, and then others.
SIZES = (8, 16, 4, 26)
LONGEST_SIDE = 50  # in body depths
WELL_SIZED = (0.7, 1.35)
LARGE_BODY = 70  # the percentile of a column's depths that stands for a lumbar body


def find_in_picture(scan: Scan, limits: tuple[float, float], model: VertebraModel) -> Measured | None:
    """A picture and its mirror image become the same pixels on the same grid, so that even rounding is the same."""
    sums = scan.voxels[:, :: max(scan.grid.shape[1] // 64, 1), 0].sum(axis=1, dtype=float).tolist()
    scan = flipped(scan, (COLUMNS,)) if sums > sums[::-1] else scan
    plain = Grid.upright(scan.grid.shape, scan.grid.spacing_mm)
    found = _find(replace(scan, grid=plain), limits, model)
    return found and replace(found, landmarks=scan.grid.to_mm(plain.to_index(found.landmarks)))


def _find(scan: Scan, limits: tuple[float, float], model: VertebraModel) -> Measured | None:
    grid, body_px = scan.grid, model.plan.body_px
    sides, middle = (grid.spacing_mm * grid.shape)[:2], grid.corners().mean(axis=0)

    def look(body_depth: float) -> tuple[Column, Points] | None:
        """The picture and its mirror image have one vote each."""
        pixel = max(body_depth, sides.max() / LONGEST_SIDE) / body_px
        frame = middle, grid.directions.T[:2] * pixel, padded_shape(sides[::-1] / pixel)
        picture = Block.around(scan, limits, grid.corners(), pixel).at(closeup.pixel_places(*frame))
        plain, mirrored = model.look(torch.stack([picture, picture.flip(-1)]))
        column = column_of(tracks_of([plain, [one.mirrored(picture.shape[1]) for one in mirrored]], 2))
        return (column, closeup.from_pixels(column.landmarks, *frame)) if column else None

    found = next(filter(None, (look(np.sqrt(sides.prod()) / size) for size in SIZES)), None)
    if found is None:
        return None
    column, rough = found
    if not WELL_SIZED[0] < np.percentile(depth(column.landmarks), LARGE_BODY) / body_px < WELL_SIZED[1]:
        column, rough = look(float(np.percentile(depth(rough), LARGE_BODY))) or found
    block = Block.around(scan, limits, grid.corners(), float(np.median(depth(rough))) / (closeup.ZOOM * body_px))
    return measure(column, rough, [block] * len(rough), model)
