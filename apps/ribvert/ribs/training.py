"""The rib model's losses, and its use of the shared training loop."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ribvert.learning import loop
from ribvert.learning.device import best_device, fast_dtype
from ribvert.learning.optimisers import muon_with_adam
from ribvert.ribs import network as net
from ribvert.ribs.examples import Example
from ribvert.ribs.names import LABELS, PAIRS
from ribvert.ribs.patches import Patch, PatchSampler

BATCH = 4
WEIGHT_DECAY = 0.05


def train_ribs(
    network: net.FovealNet,
    examples: Sequence[tuple[Example, float]],
    schedule: loop.Schedule,
    folder: Path,
    learning_rate: float = 4e-3,
) -> Iterator[loop.Checkpoint]:
    """Train on examples drawn in proportion to their weights. `folder` holds a usable model at every checkpoint."""
    device = best_device()
    dtype = fast_dtype(device)
    network.to(device)
    sampler = PatchSampler(network.plan)
    shares = np.array([share for _, share in examples])

    def losses(random: np.random.Generator) -> dict[str, Tensor]:
        drawn = [
            sampler.draw(examples[i][0], random)
            for i in random.choice(len(shares), BATCH, p=shares / shares.sum()).tolist()
        ]
        coarse, middle, fine = (_stack(level, device) for level in zip(*drawn, strict=True))
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            outputs = network([net.windows(patch.hu, dtype) for patch in (coarse, middle, fine)])
        wide, mid, narrow = (output.float().contiguous() for output in outputs)
        return {
            "coarse_mask": 0.5 * _mask_loss(net.rib_logit(wide), coarse.rib, coarse.known),
            "middle_mask": 0.7 * _mask_loss(net.rib_logit(mid), middle.rib, middle.known),
            "fine_mask": 1.5 * _mask_loss(net.rib_logit(narrow), fine.rib, fine.known),
            "middle_core": 2 * _core_loss(mid, middle),
            "fine_core": 5 * _core_loss(narrow, fine),
            "spine": 0.2 * _mask_loss(wide[:, net.SPINE], coarse.spine, coarse.spine_known),
            "coarse_pair": _pair_loss(wide, coarse),
            "middle_pair": 0.5 * _pair_loss(mid, middle),
            "fine_pair": 0.2 * _pair_loss(narrow, fine),
        }

    optimisers = muon_with_adam(network, learning_rate, WEIGHT_DECAY)
    yield from loop.train_model(network, network.plan.to_json(), optimisers, losses, schedule, folder)


def _stack(patches: Sequence[Patch], device: torch.device) -> Patch:
    names = [field.name for field in fields(Patch)]
    return Patch(**{name: torch.stack([getattr(patch, name) for patch in patches]).to(device) for name in names})


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=100)


def _cross_entropy(logit: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logit, truth, reduction="none")


def _mask_loss(logit: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy plus Dice over the whole batch."""
    found, wanted = logit.sigmoid() * known, truth * known
    dice = (2 * (found * wanted).sum() + 50) / (found.square().sum() + wanted.square().sum() + 50)
    return 4 * _mean(_cross_entropy(logit, truth), known) + 1 - dice


def _core_loss(output: Tensor, patch: Patch) -> Tensor:
    return _mean(_cross_entropy(output[:, net.CORE], patch.core), patch.known * (patch.value > 0))


def _pair_loss(output: Tensor, patch: Patch) -> Tensor:
    """Which rib this is, on ribs whose place is labelled. An extra rib is never the first."""
    extra = patch.value >= LABELS["rib_left_extra"]
    ribs = patch.known & (patch.rib > 0.5) & (patch.value > 0) & ((patch.value <= 2 * PAIRS) | extra)
    output, extra = output.movedim(1, -1)[ribs], extra[ribs]
    number = ((patch.value[ribs].long() - 1) % PAIRS + 1) * ~extra
    kind = torch.where(number == 1, net.FIRST, torch.where(number == PAIRS, net.TWELFTH, net.INTERMEDIATE))
    wrong_class = functional.cross_entropy(output[:, net.RIB_CLASSES], kind - net.FIRST, reduction="none")
    place = (number - net.PLACE_MIDDLE) / net.PLACE_SCALE
    wrong_place = functional.smooth_l1_loss(output[:, net.PLACE], place, beta=0.2, reduction="none")
    # The end pairs are small, and they are what counting needs.
    return _mean(wrong_class, 1 + 2 * ((number <= 1) | (number >= PAIRS - 1))) + 0.5 * _mean(wrong_place, ~extra)
