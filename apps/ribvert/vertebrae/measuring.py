"""From a column's rough landmarks to exact ones, by a close-up of each body."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ribvert.imaging.geometry import Grid, Points
from ribvert.vertebrae import closeup
from ribvert.vertebrae.column import Column
from ribvert.vertebrae.landmarks import CORNERS, axes, centre, depth
from ribvert.vertebrae.model import VertebraModel
from ribvert.vertebrae.sections import Block

REFRAME = 0.08  # a close-up is taken again if a corner moves further than this, in body depths
FRAMINGS = ((1, 2), (1.07, -1))  # of further takes: the zoom, and the shift in pixels
FLATTEST = 0.04  # a height, in body depths
SMALLEST = 0.62  # a depth, as a share of the smaller neighbour's
SAME_AGAIN = 0.9  # the least that two bodies' centres differ, in heights; nearer, one is the other, or a disc


@dataclass(frozen=True, eq=False, kw_only=True)
class Measured:
    """Bodies from head to foot. Those cut by the scan's edge are among them, as they still count."""

    landmarks: Points  # (bodies, 6, 3)
    height_errors: NDArray[np.float64]  # (bodies, 3): standard deviations, from the widths of the heatmaps
    scores: list[float]
    ends_in_sacrum: bool
    chosen_slice: Grid | None = None  # of a volume, indexed [0, row, column]


def measure(column: Column, rough: Points, blocks: Sequence[Block], model: VertebraModel, takes: int = 1) -> Measured:
    """`rough` places each of the column's bodies in its block, on the plane in which it is to be measured.

    The mean of several `takes` is steadier, as the network's answer moves a little with the place of its pixels.
    """
    landmarks, spreads = _closer(rough, blocks, model)
    moved = np.linalg.norm(landmarks - rough, axis=-1)[:, CORNERS].max(axis=1)
    if len(again := np.flatnonzero(moved > REFRAME * depth(rough))):
        landmarks[again], spreads[again] = _closer(landmarks[again], [blocks[at] for at in again.tolist()], model)
    framed = [_closer(landmarks, blocks, model, *framing) for framing in FRAMINGS[: takes - 1]]
    landmarks, spreads = (np.mean(own, axis=0) for own in zip((landmarks, spreads), *framed, strict=True))
    scores = [track.score for track in column.tracks]
    kept = _sound(landmarks, scores)
    return Measured(
        landmarks=landmarks[kept],
        height_errors=np.hypot(spreads[kept, :3], spreads[kept, 3:]),
        scores=[scores[at] for at in kept],
        ends_in_sacrum=column.ends_in_sacrum and len(scores) - 1 in kept,
    )


def _closer(
    rough: Points, blocks: Sequence[Block], model: VertebraModel, zoom: float = 1, down_px: float = 0
) -> tuple[Points, NDArray[np.float64]]:
    shape, steps = (closeup.side_px(model.plan),) * 2, closeup.steps(rough, model.plan) / zoom
    frames = [(centre(body) + down_px * own[1], own, shape) for body, own in zip(rough, steps, strict=True)]
    pictures = [block.at(closeup.pixel_places(*frame)) for block, frame in zip(blocks, frames, strict=True)]
    pixels = [closeup.to_pixels(body, *frame) for body, frame in zip(rough, frames, strict=True)]
    found, spreads = model.measure(torch.stack(pictures), np.array(pixels))
    landmarks = np.array([closeup.from_pixels(body, *frame) for body, frame in zip(found, frames, strict=True)])
    return landmarks, spreads * np.linalg.norm(steps[:, 1:], axis=-1)


def _sound(landmarks: Points, scores: Sequence[float]) -> list[int]:
    """Which bodies have a body's shape, and are not a surer one again."""
    middles = centre(landmarks)
    spans = np.einsum("bpd,bd->bp", landmarks[:, 3:] - landmarks[:, :3], axes(landmarks)[:, 1])
    depths = depth(landmarks)
    beside = np.pad(depths, 1, constant_values=np.inf)
    shaped = (spans.min(axis=1) > FLATTEST * depths) & (
        depths > SMALLEST * np.minimum(beside[:-2], beside[2:]).clip(max=depths.max())
    )
    kept: list[int] = []
    for at in np.argsort(scores)[::-1]:
        gaps = np.linalg.norm(middles[kept] - middles[at], axis=1)
        if shaped[at] and all(gaps > SAME_AGAIN * (spans[kept, 1] + spans[at, 1]) / 2):
            kept.append(int(at))
    return sorted(kept)
