"""Fracture boxes as solid blocks in a label map, one value each, for viewers that edit nothing else."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ribvert.formats.box_masks import box_voxels
from ribvert.formats.rois import SLICER_AXES, Roi
from ribvert.formats.voxel_sets import VoxelSet, as_sets, pieces
from ribvert.imaging.geometry import Grid

THINNEST_MM = 8.0  # a stroke on one slice stands for a box this deep
NEW = Roi(label="fracture", center=np.zeros(3), size=np.zeros(3))


def blocks_of(boxes: Sequence[Roi], grid: Grid) -> list[VoxelSet]:
    """A voxel in two boxes goes to the one whose centre is nearer."""
    blocks = as_sets({box: box_voxels(box, grid) for box in boxes})
    for at, box in enumerate(boxes):
        for other in boxes[:at]:
            if shared := list(blocks[box] & blocks[other]):
                own, theirs = (np.linalg.norm(grid.to_mm(shared) - one.center, axis=1) for one in (box, other))
                blocks[other] -= {voxel for voxel, is_own in zip(shared, own < theirs, strict=True) if is_own}
                blocks[box] -= blocks[other]
    return list(blocks.values())


def boxes_of(segments: Iterable[VoxelSet], grid: Grid, known: Iterable[Sequence[Roi]]) -> list[Roi]:
    """The box around each separate piece. One that is still as it was drawn from `known` boxes gives back its own."""
    drawn = [pair for boxes in known for pair in zip(blocks_of(boxes, grid), boxes, strict=True)]
    boxes = []
    for segment in segments:
        parts = pieces(segment)
        for block, box in drawn:  # a neighbour may have cut a block in two
            if block and block <= segment and set(own := pieces(block)) <= set(parts):
                boxes.append(box)
                parts = [one for one in parts if one not in own]
        for part in parts:
            touched = [one for one in drawn if one[0] & part]
            _, earlier = min(touched, key=lambda one: len(one[0] ^ part), default=(None, NEW))
            boxes.append(_around(part, grid, earlier))
    return boxes


def _around(voxels: VoxelSet, grid: Grid, earlier: Roi) -> Roi:
    points, half = grid.to_mm(list(voxels)), np.abs(grid.axes).sum(axis=1) / 2
    low, high = points.min(axis=0) - half, points.max(axis=0) + half
    size = np.maximum(high - low, THINNEST_MM)
    return replace(earlier, center=((low + high) / 2).round(2), size=size.round(2), axes=SLICER_AXES)
