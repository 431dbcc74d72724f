"""Running the network along ribs, and turning its anchors into a few boxes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ribvert.fractures import anchors
from ribvert.fractures.finding import TYPES, Candidate
from ribvert.fractures.network import HU_LIMITS, ProposalNet, Proposals, windows
from ribvert.fractures.plan import FracturePlan
from ribvert.fractures.search import search_strips
from ribvert.imaging.scan import Scan
from ribvert.imaging.strip import Strip
from ribvert.learning import store
from ribvert.learning.device import best_device, fast_dtype
from ribvert.learning.inference import fold_batch_norms
from ribvert.learning.winograd import use_winograd
from ribvert.ribs.cage import Rib

SAME_PLACE_IOU = 0.1  # on one strip
SAME_FRACTURE_IOU = 0.3  # between strips; the boxes of a series touch those on the next rib
LENGTH_STEP = 32  # voxels; the CPU compiles its kernels anew for every length of strip
MIRRORINGS = ((), (0,), (2,), (0, 2))
SECOND_LOOK = 0.5  # of the threshold: proposals from here up are scored again
VOTE_POWER = 2  # of an anchor's odds, as its weight in the box; the best one alone jumps with the place of the cells
RIM_MM = 7.0  # at each end of a strip: a rib that runs on out of it looks bent there
EDGE_MM = 2.0  # nearer to the edge of the scan than this, a rib's cut end looks broken


class FractureModel:
    """A trained network, ready to run on the best device."""

    def __init__(self, folder: Path) -> None:
        self.plan = FracturePlan.from_json(store.read_plan(folder))
        self.device = best_device()
        self.dtype = fast_dtype(self.device)
        self.network = ProposalNet(self.plan)
        store.load_weights(folder, self.network)
        fold_batch_norms(self.network).blocks.to(self.dtype)
        self.network.to(self.device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        use_winograd(self.network)

    @torch.inference_mode()
    def search(self, scan: Scan, rib: Rib, threshold: float) -> list[Candidate]:
        """Those that reach `threshold`, and the near misses that were looked at again."""
        strips = search_strips(rib.centerline, rib.side, self.plan)
        found = [candidate for strip in strips for candidate in self._search_strip(scan, strip, threshold)]
        return [one for one in found if scan.grid.depth_mm(one.center) > EDGE_MM]

    def _search_strip(self, scan: Scan, strip: Strip, threshold: float) -> list[Candidate]:
        """Propose along the whole strip, then look again at each proposal, mirrored four ways."""
        plan = self.plan
        hu = strip.read(scan.voxels, scan.grid, plan.width, HU_LIMITS)
        length = len(hu)
        if plan.straighten:
            hu = functional.pad(hu.movedim(0, -1), (0, -length % LENGTH_STEP), mode="replicate").movedim(-1, 0)
        proposals = self._propose(hu[None])
        scores, best = proposals.logits.view(-1, len(anchors.SIZES_MM)).sigmoid().max(dim=1)
        centres = anchors.cell_centres(hu.shape, plan.stride, plan.voxel_mm)
        cells = (scores > SECOND_LOOK * threshold).nonzero()[:, 0]
        offsets = proposals.offsets.view(len(scores), -1, 6)[cells, best[cells]]
        boxes = anchors.decode(offsets, torch.cat([centres[cells], anchors.SIZES_MM[best[cells]]], dim=1))
        kept = anchors.nms(boxes, scores[cells], SAME_PLACE_IOU)
        within = (box for box in boxes[kept] if RIM_MM < box[0] < length * plan.voxel_mm - RIM_MM)
        return [self._look_again(hu, strip, box) for box in within]

    def _look_again(self, hu: Tensor, strip: Strip, box: Tensor) -> Candidate:
        """The second stage: the mean, over the mirror images, of the score, box and type that the anchors here give."""
        plan = self.plan
        start = int(np.clip(round(float(box[0]) / plan.voxel_mm) - plan.length // 2, 0, len(hu) - plan.length))
        patch = hu[start : start + plan.length]
        proposals = self._propose(torch.stack([patch.flip(axes) for axes in MIRRORINGS]))
        centres = anchors.cell_centres(patch.shape, plan.stride, plan.voxel_mm)
        references = anchors.anchor_boxes(centres)
        middle = torch.tensor([(start + (plan.length - 1) / 2) * plan.voxel_mm, 0, 0])
        logits, boxes, types = [], [], []
        for axes, own_logits, offsets, own_types in zip(MIRRORINGS, *proposals, strict=True):
            signs = torch.tensor([-1.0 if axis in axes else 1.0 for axis in range(3)])
            places = (centres - centres.mean(dim=0)) * signs + middle
            near = (places - box[:3]).abs().amax(dim=1) < 1.5 * plan.stride * plan.voxel_mm
            at = near.repeat_interleave(len(anchors.SIZES_MM))
            own = (VOTE_POWER * own_logits[at]).softmax(dim=0) @ anchors.decode(offsets[at], references[at])
            own[:3] = (own[:3] - centres.mean(dim=0)) * signs + middle
            logits.append(own_logits[at].max())
            boxes.append(own)
            types.append(own_types[near].softmax(dim=1)[:, 1:].sum(dim=0))
        refined = torch.stack(boxes).mean(dim=0, keepdim=True).double().numpy()
        (center,), (size,) = strip.boxes_to_mm(refined[:, :3], refined[:, 3:])
        kind = TYPES[int(torch.stack(types).sum(dim=0).argmax())]
        return Candidate(center=center, size=size, score=float(torch.stack(logits).mean().sigmoid()), type=kind)

    def _propose(self, hu: Tensor) -> Proposals:
        return Proposals(*(part.cpu() for part in self.network(windows(hu.to(self.device), self.dtype))))


def merged(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Without the repeats that overlapping strips give, and best first."""
    kept = anchors.nms(anchors.as_rows(candidates), torch.tensor([one.score for one in candidates]), SAME_FRACTURE_IOU)
    return [candidates[at] for at in kept]
