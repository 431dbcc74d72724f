"""Which anchors answer for which box, and the paper's focal plus smooth-L1 loss."""

from collections.abc import Sequence

import torch
from monai.apps.detection.utils.box_coder import BoxCoder
from monai.losses.focal_loss import sigmoid_focal_loss
from torch import Tensor
from torch.nn import functional

from ribvert.fractures.anchors import corners, iou
from ribvert.fractures.network import Proposals

POSITIVE_IOU, NEGATIVE_IOU = 0.7, 0.3
NEGATIVE, IGNORED = -1, -2
TIE = 0.999  # an anchor this close to a box's best IoU shares first place
FOCAL_GAMMA, FOCAL_ALPHA = 2.0, 0.5
BOX_WEIGHT = 1.0  # the paper's lambda
SMOOTH_L1_BETA = 1 / 9
CORE_MM, HALO_MM = 4.0, 9.0  # cells this near a box's centre learn its type; those further off learn "none"


def match(anchors: Tensor, boxes: Tensor) -> Tensor:
    """For each anchor, the index of its box, NEGATIVE or IGNORED."""
    if not len(boxes):
        return torch.full((len(anchors),), NEGATIVE, device=anchors.device)
    overlaps = iou(boxes, anchors)
    best, owner = overlaps.max(dim=0)
    matches = torch.where(best > POSITIVE_IOU, owner, torch.where(best < NEGATIVE_IOU, NEGATIVE, IGNORED))
    box, anchor = ((overlaps >= TIE * overlaps.amax(dim=1, keepdim=True)) & (overlaps > 0)).nonzero().T
    matches[anchor] = box
    return matches


def proposal_losses(
    proposals: Proposals, anchors: Tensor, boxes: Sequence[Tensor], seen: Sequence[Tensor]
) -> dict[str, Tensor]:
    """Both terms are per positive anchor. A box that is not `seen` lies at a patch's edge: its anchors are ignored."""
    matches, targets = [], []
    for own, own_seen in zip(boxes, seen, strict=True):
        matched = match(anchors, own[own_seen])
        if not own_seen.all():
            matched[(matched == NEGATIVE) & (iou(own[~own_seen], anchors) > 0).any(dim=0)] = IGNORED
        matches.append(matched)
        targets.append(own[own_seen][matched[matched >= 0]])
    matched = torch.stack(matches)
    positive = matched >= 0
    count = positive.sum().clamp(min=len(boxes))
    focal = sigmoid_focal_loss(proposals.logits, positive.float(), FOCAL_GAMMA, FOCAL_ALPHA)
    wanted = BoxCoder((1.0,) * 6).encode_single(corners(torch.cat(targets)), corners(anchors[positive.nonzero()[:, 1]]))
    misfit = functional.smooth_l1_loss(
        proposals.offsets[positive].float(), wanted, beta=SMOOTH_L1_BETA, reduction="sum"
    )
    return {"score": (focal * (matched != IGNORED)).sum() / count, "box": BOX_WEIGHT * misfit / 6 / count}


def type_loss(
    logits: Tensor, centres: Tensor, boxes: Sequence[Tensor], types: Sequence[Tensor], seen: Sequence[Tensor]
) -> Tensor:
    """Cross-entropy on the cells at each box's centre. A box of unknown type asks only for "some fracture"."""
    chances = logits.log_softmax(dim=2)
    total = chances.new_zeros(())
    for own_chances, own, own_types, own_seen in zip(chances, boxes, types, seen, strict=True):
        distances = (centres - own[:, None, :3]).mul(centres.new_tensor([1, 0.6, 0.6])).norm(dim=2)
        none = own_chances[(distances > HALO_MM).all(dim=0), 0]
        total = total - (none * (1 - none.exp())).sum() / 10
        for near, kind in zip(distances[own_seen] < CORE_MM, own_types[own_seen].tolist(), strict=True):
            some = own_chances[near, 1:].logsumexp(dim=1)
            right = some if kind < 0 else (some + own_chances[near, 1 + kind]) / 2
            total = total - right.sum() / near.sum().clamp(min=1)
    return total / len(boxes)
