"""The vertebra model's use of the shared training loop."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ribvert.learning import loop
from ribvert.learning.device import best_device, fast_dtype
from ribvert.learning.optimisers import muon_with_adam
from ribvert.vertebrae.augmentation import augmented
from ribvert.vertebrae.examples import Example
from ribvert.vertebrae.heatmaps import landmark_losses, regions_around
from ribvert.vertebrae.network import Features, LandmarkNet
from ribvert.vertebrae.views import Views, target_of

WEIGHT_DECAY = 0.05
CLOSE_UPS = 2  # from each picture
LOSS_WEIGHTS = {"kp": 0.35, "kp_offset": 0.35, "near_kp": 0.35, "near_offset": 0.8}
REGION_JITTER = 0.06


def train_vertebrae(
    network: LandmarkNet,
    examples: Sequence[Example],
    schedule: loop.Schedule,
    folder: Path,
    weights: ArrayLike | None = None,
    batch_size: int = 6,
    learning_rate: float | None = None,
) -> Iterator[loop.Checkpoint]:
    """`weights` says how often each example is drawn. `folder` holds a usable model at every checkpoint."""
    plan, device, rate = network.plan, best_device(), learning_rate or network.plan.learning_rate
    network.to(device).convolution_dtype = fast_dtype(device)
    shares = np.ones(len(examples)) if weights is None else np.asarray(weights, dtype=float)

    def views(at: int, random: np.random.Generator) -> Views:
        fixed = plan.augmentations and np.random.default_rng([at, random.integers(plan.augmentations)])
        return Views(augmented(examples[at], fixed or random, plan.upside_down), plan, random)

    def losses(random: np.random.Generator) -> dict[str, Tensor]:
        drawn = [views(at, random) for at in random.choice(len(examples), batch_size, p=shares / shares.sum())]
        windows = [own.window() for own in drawn]
        targets = [{name: value.to(device) for name, value in target_of(one).items()} for one in windows]
        pictures = torch.stack([one.pixels for one in windows]).to(device)
        features = network.features(pictures)
        parts = network.detection_losses(pictures, features, targets)
        parts["kp"], parts["kp_offset"] = _landmark_losses(
            network, pictures, features, [t["landmarks"] for t in targets]
        )
        if near := [own.close_up() for own in drawn if len(own.present) for _ in range(CLOSE_UPS)]:
            pictures = torch.stack([one.pixels for one in near]).to(device)
            landmarks = [torch.from_numpy(one.landmarks).float().to(device) for one in near]
            parts["near_kp"], parts["near_offset"] = _landmark_losses(
                network, pictures, network.features(pictures), landmarks
            )
        return {name: value * LOSS_WEIGHTS.get(name, 1) for name, value in parts.items()}

    if plan.optimiser == "muon":
        optimisers = muon_with_adam(network, rate, WEIGHT_DECAY)
    else:
        optimisers = [torch.optim.SGD(network.parameters(), rate, momentum=0.9, nesterov=True)]
    yield from loop.train_model(network, plan.to_json(), optimisers, losses, schedule, folder)


def _landmark_losses(
    network: LandmarkNet, pictures: Tensor, features: Features, landmarks: list[Tensor]
) -> tuple[Tensor, Tensor]:
    truth = torch.cat(landmarks)
    exact = torch.cat([truth.amin(dim=1), truth.amax(dim=1)], dim=1)
    sizes = (exact[:, 2:] - exact[:, :2]).amax(dim=1, keepdim=True)
    regions = regions_around(exact + torch.randn_like(exact) * REGION_JITTER * sizes)
    logits = network.heatmaps(pictures, features, list(regions.split([len(own) for own in landmarks])))
    return landmark_losses(logits, truth, regions)
