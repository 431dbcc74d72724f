"""The vertebra model's use of the shared training loop."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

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
from ribvert.vertebrae.network import Features, LandmarkNet, Target
from ribvert.vertebrae.views import Views, target_of

WEIGHT_DECAY = 0.05
CLOSE_UPS = 2  # from each picture
LOSS_WEIGHTS = {"kp": 0.35, "kp_offset": 0.35, "near_kp": 0.35, "near_offset": 0.8}
REGION_JITTER = 0.06


class Batch(NamedTuple):
    """Few and large tensors, as each one is costly to pass between processes or to a GPU."""

    windows: Tensor
    unknown: Tensor
    counts: Tensor  # of each window's rows in the next three
    boxes: Tensor
    labels: Tensor
    landmarks: Tensor
    close_ups: Tensor
    near_landmarks: Tensor  # of the one body in each

    def targets(self) -> list[Target]:
        split = (part.split(self.counts.tolist()) for part in (self.boxes, self.labels, self.landmarks))
        return [
            {"unknown": unknown, "boxes": boxes, "labels": labels, "landmarks": landmarks}
            for unknown, boxes, labels, landmarks in zip(self.unknown, *split, strict=True)
        ]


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
        fixed = plan.augmentations and np.random.default_rng([at, int(random.integers(plan.augmentations))])
        return Views(augmented(examples[at], fixed or random, plan.upside_down), plan, random)

    def draw(random: np.random.Generator) -> Batch:
        chosen = random.choice(len(examples), batch_size, p=shares / shares.sum())
        return _batch([views(at, random) for at in chosen.tolist()])

    def losses(batch: Batch) -> dict[str, Tensor]:
        return _losses(network, Batch(*(part.to(device) for part in batch)))

    if plan.optimiser == "muon":
        optimisers = muon_with_adam(network, rate, WEIGHT_DECAY)
    else:
        optimisers = [torch.optim.SGD(network.parameters(), rate, momentum=0.9, nesterov=True)]
    yield from loop.train_model(network, plan.to_json(), optimisers, losses, schedule, folder, draw)


def _batch(drawn: Sequence[Views]) -> Batch:
    windows = [own.window() for own in drawn]
    targets = [target_of(one) for one in windows]
    near = [own.close_up() for own in drawn if len(own.present) for _ in range(CLOSE_UPS)]
    return Batch(
        windows=torch.stack([one.pixels for one in windows]),
        unknown=torch.stack([one["unknown"] for one in targets]),
        counts=torch.tensor([len(one["boxes"]) for one in targets]),
        **{name: torch.cat([one[name] for one in targets]) for name in ("boxes", "labels", "landmarks")},
        close_ups=torch.stack([one.pixels for one in near]) if near else torch.zeros(0),
        near_landmarks=torch.from_numpy(np.array([one.landmarks for one in near])).float(),
    )


def _losses(network: LandmarkNet, batch: Batch) -> dict[str, Tensor]:
    features, targets = network.features(batch.windows), batch.targets()
    parts = network.detection_losses(batch.windows, features, targets)
    parts["kp"], parts["kp_offset"] = _landmark_losses(
        network, batch.windows, features, [one["landmarks"] for one in targets]
    )
    if len(batch.close_ups):
        parts["near_kp"], parts["near_offset"] = _landmark_losses(
            network, batch.close_ups, network.features(batch.close_ups), list(batch.near_landmarks)
        )
    return {name: value * LOSS_WEIGHTS.get(name, 1) for name, value in parts.items()}


def _landmark_losses(
    network: LandmarkNet, pictures: Tensor, features: Features, landmarks: list[Tensor]
) -> tuple[Tensor, Tensor]:
    truth = torch.cat(landmarks)
    exact = torch.cat([truth.amin(dim=1), truth.amax(dim=1)], dim=1)
    sizes = (exact[:, 2:] - exact[:, :2]).amax(dim=1, keepdim=True)
    regions = regions_around(exact + torch.randn_like(exact) * REGION_JITTER * sizes)
    logits = network.heatmaps(pictures, features, list(regions.split([len(own) for own in landmarks])))
    return landmark_losses(logits, truth, regions)
