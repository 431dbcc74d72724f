"""The fracture model's use of the shared training loop. Simulated and real examples are alike to it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ribvert.fractures.anchors import anchor_boxes, cell_centres
from ribvert.fractures.examples import Example
from ribvert.fractures.loss import proposal_losses, type_loss
from ribvert.fractures.network import ProposalNet, windows
from ribvert.fractures.patches import PatchSampler
from ribvert.learning import loop
from ribvert.learning.device import best_device, fast_dtype
from ribvert.learning.optimisers import muon_with_adam

WEIGHT_DECAY = 0.05


def train_fractures(
    network: ProposalNet,
    examples: Sequence[Example],
    schedule: loop.Schedule,
    folder: Path,
    learning_rate: float = 2e-3,
    batch_size: int = 32,
) -> Iterator[loop.Checkpoint]:
    """`folder` holds a usable model at every checkpoint."""
    plan, device = network.plan, best_device()
    dtype = fast_dtype(device)
    network.to(device)
    sampler = PatchSampler(plan)
    centres = cell_centres(tuple(sampler.shape), plan.stride, plan.voxel_mm)
    centres, anchors = centres.to(device), anchor_boxes(centres).to(device)

    def losses(random: np.random.Generator) -> dict[str, Tensor]:
        batch = sampler.batch([examples[at] for at in random.integers(len(examples), size=batch_size).tolist()], random)
        boxes, seen = [own.to(device) for own in batch.boxes], [own.to(device) for own in batch.seen]
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            proposals = network(windows(batch.hu.to(device), dtype))
        types = type_loss(proposals.types, centres, boxes, [own.to(device) for own in batch.types], seen)
        return proposal_losses(proposals, anchors, boxes, seen) | {"type": types}

    if plan.optimiser == "adam":
        optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(network.parameters(), learning_rate)]
    else:
        optimisers = muon_with_adam(network, learning_rate, WEIGHT_DECAY)
    yield from loop.train_model(network, plan.to_json(), optimisers, losses, schedule, folder)
