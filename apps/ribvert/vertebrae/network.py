"""torchvision's Keypoint R-CNN, with six landmarks, a class for S1 and regions whose truth is unknown.

Pictures come already scaled, and whole coordinates are pixel centres.
"""

from collections.abc import Mapping
from typing import Any

import torch
import torchvision
from torch import Tensor
from torchvision.models.detection import KeypointRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.keypoint_rcnn import KeypointRCNNHeads, KeypointRCNNPredictor
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import MultiScaleRoIAlign

from ribvert.vertebrae.landmarks import NAMES
from ribvert.vertebrae.plan import VertebraPlan
from ribvert.vertebrae.scaling import channels

BODY, SACRUM = 1, 2  # the classes after background
TRUNKS = {"resnet18": (torchvision.models.resnet18, 64), "resnet50": (torchvision.models.resnet50, 256)}
BOX_BINS, KEYPOINT_BINS = 7, 14
Features = dict[str, Tensor]
Target = dict[str, Tensor]  # "boxes", "labels", "landmarks", and the mask "unknown"


def in_unknown(boxes: Tensor, target: Target) -> Tensor:
    """Whether each box's centre lies where nobody has said if there is a body."""
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).round().long().unbind(1)
    rows, columns = target["unknown"].shape
    return target["unknown"][y.clamp(0, rows - 1), x.clamp(0, columns - 1)]


class _Proposer(RegionProposalNetwork):  # type: ignore[misc]
    def assign_targets_to_anchors(self, anchors: list[Tensor], targets: list[Target]) -> Any:
        labels, boxes = super().assign_targets_to_anchors(anchors, targets)
        for own, at, target in zip(labels, anchors, targets, strict=True):
            own[(own == 0) & in_unknown(at, target)] = -1
        return labels, boxes


class LandmarkNet(KeypointRCNN):  # type: ignore[misc]
    def __init__(self, plan: VertebraPlan) -> None:
        make, first = TRUNKS[plan.trunk]
        names, width = [str(stage) for stage in range(plan.stages)], plan.pyramid_channels
        layers = {f"layer{stage + 1}": name for stage, name in enumerate(names)}
        super().__init__(
            BackboneWithFPN(make(), layers, [first << stage for stage in range(plan.stages)], width),
            box_roi_pool=MultiScaleRoIAlign(names, BOX_BINS, plan.samples_per_bin, canonical_scale=7 * plan.body_px),
            box_head=TwoMLPHead(width * BOX_BINS**2, plan.box_channels),
            box_predictor=FastRCNNPredictor(plan.box_channels, SACRUM + 1),
            box_batch_size_per_image=plan.regions,
            box_positive_fraction=0.4,
            keypoint_roi_pool=MultiScaleRoIAlign(names[:1], KEYPOINT_BINS, plan.samples_per_bin),
            keypoint_head=KeypointRCNNHeads(width, plan.keypoint_channels),
            keypoint_predictor=KeypointRCNNPredictor(plan.keypoint_channels[-1], len(NAMES)),
        )
        self.plan = plan
        self.rpn: RegionProposalNetwork = _Proposer(
            AnchorGenerator([(size,) for size in plan.anchor_sizes], [(0.5, 1.0, 2.0)] * len(plan.anchor_sizes)),
            self.rpn.head,
            fg_iou_thresh=0.6,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n=dict.fromkeys(("training", "testing"), 4 * plan.proposals),
            post_nms_top_n=dict.fromkeys(("training", "testing"), plan.proposals),
            nms_thresh=0.5,
        )
        # Only the convolutions run in a narrower type: boxes and positions need all their digits.
        self.convolution_dtype = torch.float32
        for part in (self.backbone, self.rpn.head, self.roi_heads.keypoint_head):
            part.forward = self._narrowed(part.forward)
        self.to(memory_format=torch.channels_last)

    def _narrowed(self, forward: Any) -> Any:
        def run(inputs: Any) -> Any:
            device, dtype = next(self.parameters()).device.type, self.convolution_dtype
            with torch.autocast(device, dtype, enabled=dtype != torch.float32):
                return torch.utils._pytree.tree_map(Tensor.float, forward(inputs))

        return run

    def load_trunk(self, imagenet: Mapping[str, Tensor]) -> None:
        """Start from a ResNet's ImageNet weights, as torchvision and timm name them."""
        state = {name: imagenet[name] for name in self.backbone.body.state_dict()}
        if self.plan.scaling == "local":
            grey = state["conv1.weight"].sum(dim=1, keepdim=True)
            state["conv1.weight"] = grey * torch.tensor([0.4, 0.6, 0])[:, None, None]
        self.backbone.body.load_state_dict(state)

    def features(self, pictures: Tensor) -> Features:
        """The pyramid of (pictures, rows, columns) in 0 to 1."""
        pyramid: Features = self.backbone(channels(pictures, self.plan.scaling))
        return dict(list(pyramid.items())[: len(self.plan.anchor_sizes)])

    def detect(self, pictures: Tensor, features: Features) -> list[tuple[Tensor, Tensor]]:
        """For each picture, every proposal's refined box and its probabilities of background, body and S1."""
        images = _listed(pictures)
        proposals, _ = self.rpn(images, features)
        logits, shifts = self._classify(features, proposals, images)
        scores = logits.softmax(dim=1)
        refined = self.roi_heads.box_coder.decode(shifts, proposals)
        boxes = refined[torch.arange(len(refined)), BODY + scores[:, BODY:].argmax(dim=1)]
        counts = [len(own) for own in proposals]
        return list(zip(boxes.split(counts), scores.split(counts), strict=True))

    def detection_losses(self, pictures: Tensor, features: Features, targets: list[Target]) -> dict[str, Tensor]:
        images = _listed(pictures)
        proposals, losses = self.rpn(images, features, targets)
        known = [own[~in_unknown(own, target)] for own, target in zip(proposals, targets, strict=True)]
        sampled, _, labels, wanted = self.roi_heads.select_training_samples(known, targets)
        kind, place = fastrcnn_loss(*self._classify(features, sampled, images), labels, wanted)
        return {"rpn_cls": losses["loss_objectness"], "rpn_reg": losses["loss_rpn_box_reg"], "cls": kind, "reg": place}

    def heatmaps(self, pictures: Tensor, features: Features, regions: list[Tensor]) -> Tensor:
        """(regions, 6, bins, bins) logits, for each picture's regions in turn."""
        heads = self.roi_heads
        pooled = heads.keypoint_roi_pool(features, regions, _listed(pictures).image_sizes)
        logits: Tensor = heads.keypoint_predictor(heads.keypoint_head(pooled))
        return logits.contiguous()

    def _classify(self, features: Features, proposals: list[Tensor], images: ImageList) -> tuple[Tensor, Tensor]:
        heads = self.roi_heads
        logits, shifts = heads.box_predictor(
            heads.box_head(heads.box_roi_pool(features, proposals, images.image_sizes))
        )
        return logits, shifts


def _listed(pictures: Tensor) -> ImageList:
    return ImageList(pictures, [tuple(pictures.shape[-2:])] * len(pictures))
