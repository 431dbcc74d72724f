"""From a scan and its known landmarks to examples."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from skimage.draw import polygon2mask
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points, X, Y, Z
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.closeup import pixel_places, to_pixels
from ribvert.vertebrae.examples import Example, Modality
from ribvert.vertebrae.in_picture import LARGE_BODY
from ribvert.vertebrae.in_volume import LUMBAR_DEPTH_MM
from ribvert.vertebrae.landmarks import axes, centre, depth
from ribvert.vertebrae.levels import places
from ribvert.vertebrae.sections import SAGITTAL, Block

PIXEL_MM = 0.75
BODY_PX = 50  # pictures are kept at about this size
LEFT = np.eye(3)[X]


def beyond(landmarks: Points, shape: tuple[int, ...], upwards: bool = True) -> Tensor:
    """The fan above (or below) a body in which the spine goes on."""
    back, down = axes(landmarks) * depth(landmarks)
    onwards = -down if upwards else down
    start = landmarks[1 if upwards else 4] + 0.1 * onwards
    fan = [start - back, start + back, start + 8 * back + 20 * onwards, start - 8 * back + 20 * onwards]
    return torch.from_numpy(polygon2mask(shape, np.array(fan)[:, ::-1]))


def run_example(pixels: Tensor, bodies: Points, has_sacrum: bool, modality: Modality, body_px: float) -> Example:
    """From bodies listed head to foot. The spine is unknown above them, in any gap, and below unless it ends in S1."""
    unknown = torch.zeros(pixels.shape, dtype=torch.bool)
    if len(bodies):
        unknown = beyond(bodies[0], pixels.shape) | (beyond(bodies[-1], pixels.shape, False) & (not has_sacrum))
        for at in np.flatnonzero(np.diff(places(bodies)) > 1):
            unknown |= beyond(bodies[at], pixels.shape, False) & beyond(bodies[at + 1], pixels.shape)
    sacral = (np.arange(len(bodies)) == len(bodies) - 1) & has_sacrum
    return Example(
        pixels=pixels.half(), landmarks=bodies, sacral=sacral, unknown=unknown, modality=modality, body_px=body_px
    )


def sagittal_frame(grid: Grid, pixel_mm: float) -> tuple[Points, Points, tuple[int, int]]:
    """The middle, steps and shape of a sagittal picture that covers the grid."""
    cover = grid.upright_cover(pixel_mm)
    return cover.corners().mean(axis=0), SAGITTAL * pixel_mm, (cover.shape[Z], cover.shape[Y])


def volume_examples(
    scan: Scan,
    limits: tuple[float, float],
    bodies: Points,
    has_sacrum: bool,
    modality: Modality,
    offsets_mm: Sequence[float] = (-3, -1.5, 0, 1.5, 3),
) -> Iterator[Example]:
    """Sagittal slices, each of which bends sideways to pass the same distance from the middle of every body."""
    frame, centres = sagittal_frame(scan.grid, PIXEL_MM), centre(bodies)[::-1]
    points = pixel_places(*frame)
    points[..., X] = np.interp(points[..., Z], centres[:, Z], centres[:, X])
    block = Block.around(scan, limits, np.array([points - 5 * LEFT, points + 5 * LEFT]), PIXEL_MM)
    for offset in offsets_mm:
        pixels = block.at(points + offset * LEFT)
        yield run_example(pixels, to_pixels(bodies, *frame), has_sacrum, modality, LUMBAR_DEPTH_MM / PIXEL_MM)


def picture_example(
    picture: Scan, limits: tuple[float, float], bodies: Points, has_sacrum: bool, modality: Modality
) -> Example:
    """The picture in its own pixels or in coarser ones, turned by quarters until the head is up."""
    grid, body = picture.grid, float(np.percentile(depth(bodies), LARGE_BODY))
    bodies = grid.to_mm(grid.to_index(bodies) * (1, 1, 0))
    pixel, sides = max(body / BODY_PX, grid.spacing_mm[:2].min()), (grid.spacing_mm * grid.shape)[:2]
    downwards = axes(bodies)[:, 1].mean(axis=0) @ grid.directions[:, :2]
    along = int(np.abs(downwards).argmax())
    steps = grid.directions.T[[1 - along, along]] * [[pixel], [pixel * np.sign(downwards[along])]]
    frame = grid.corners().mean(axis=0), steps, (round(sides[along] / pixel), round(sides[1 - along] / pixel))
    pixels = Block.around(picture, limits, grid.corners(), pixel).at(pixel_places(*frame))
    return run_example(pixels, to_pixels(bodies, *frame), has_sacrum, modality, body / pixel)
