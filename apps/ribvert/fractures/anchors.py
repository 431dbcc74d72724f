"""Anchors, and the arithmetic of boxes. A box is a row of its centre and its size, in millimetres.

MONAI's anchor generators round to whole voxels and keep an anchor's volume, so they cannot give the paper's. Its box
functions take seconds to import, so only training uses them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ribvert.fractures.finding import Box

SCALES_MM = (3, 6, 12)
RATIOS = ((1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1), (1, 1, 2), (2, 1, 2), (1, 2, 2))
SIZES_MM = torch.tensor(
    [[scale * side for side in ratio] for scale in SCALES_MM for ratio in RATIOS], dtype=torch.float32
)
LARGEST_LOG_GROWTH = 2.5


def cell_centres(shape: tuple[int, ...], stride: int, voxel_mm: float) -> Tensor:
    """The middle of each cell of an image of this shape, in its strip's coordinates."""
    along, out, up = ((torch.arange(size // stride) + 0.5) * stride - 0.5 for size in shape)
    return torch.cartesian_prod(along, out - (shape[1] - 1) / 2, up - (shape[2] - 1) / 2) * voxel_mm


def anchor_boxes(centres: Tensor) -> Tensor:
    """All 21 anchors at the first centre, then all at the second, and so on."""
    return torch.cat(torch.broadcast_tensors(centres[:, None], SIZES_MM), dim=2).flatten(0, 1)


def as_rows(boxes: Sequence[Box]) -> Tensor:
    return torch.tensor([[*box.center, *box.size] for box in boxes]).view(-1, 6)


def decode(offsets: Tensor, anchors: Tensor) -> Tensor:
    """Faster R-CNN's rule: a centre moves in units of the anchor's size, and a size grows by a logarithm."""
    growth = offsets[:, 3:].clamp(max=LARGEST_LOG_GROWTH).exp()
    return torch.cat([anchors[:, :3] + offsets[:, :3] * anchors[:, 3:], anchors[:, 3:] * growth], dim=1)


def corners(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[:, :3] - boxes[:, 3:] / 2, boxes[:, :3] + boxes[:, 3:] / 2], dim=1)


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of every box of `first` (rows) with every box of `second`."""
    one, other = corners(first).T[:, :, None], corners(second).T[:, None]
    x, y, z = (torch.minimum(one[3:], other[3:]) - torch.maximum(one[:3], other[:3])).clamp_(min=0)
    shared: Tensor = x * y * z
    return shared / (first[:, 3:].prod(dim=1)[:, None] + second[:, 3:].prod(dim=1) - shared)


def nms(boxes: Tensor, scores: Tensor, most_iou: float) -> list[int]:
    """The boxes that overlap no better kept box by more than `most_iou`, best first."""
    kept, waiting = [], scores.argsort(descending=True, stable=True)
    while len(waiting):
        best, rest = waiting[:1], waiting[1:]
        kept.append(int(best))
        waiting = rest[iou(boxes[best], boxes[rest])[0] <= most_iou]
    return kept
