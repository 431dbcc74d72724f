"""Landmarks as heatmaps over a region: the loss, and reading positions finer than a bin or a pixel."""

import torch
from torch import Tensor
from torch.nn import functional

REGION_SCALE = 1.45  # a body's box passes through its corners, so the heatmaps cover more
TARGET_BINS = 1.1
PEAK_BINS = 4.5  # the reach of one peak


def regions_around(boxes: Tensor) -> Tensor:
    """Squares, so that a collapsed body is not stretched to look whole."""
    centres, half = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).amax(1, True) * REGION_SCALE / 2
    return torch.cat([centres - half, centres + half], dim=1)


def to_bins(points: Tensor, regions: Tensor, size: int) -> Tensor:
    return (points - regions[:, None, :2]) / (regions[:, None, 2:] - regions[:, None, :2]) * size - 0.5


def to_pixels(bins: Tensor, regions: Tensor, size: int) -> Tensor:
    return (bins + 0.5) / size * (regions[:, None, 2:] - regions[:, None, :2]) + regions[:, None, :2]


def probabilities(logits: Tensor) -> Tensor:
    return logits.flatten(-2).softmax(dim=-1).view(logits.shape)


def around(centres: Tensor, size: int, reach: float, power: int) -> Tensor:
    """Falls from 1 at each (x, y) centre; a higher power gives a flatter top."""
    gaps = (torch.arange(size, device=centres.device) - centres[..., None]) / reach
    across, down = torch.exp(-0.5 * gaps.pow(power).clamp(max=60)).unbind(-2)
    return down[..., :, None] * across[..., None, :]


def centre_of_peak(maps: Tensor, near: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (x, y) bin and the mass of each map's peak about `near`."""
    kept = maps * around(near, maps.shape[-1], PEAK_BINS, 4)
    mass, bins = kept.sum(dim=(-2, -1)) + 1e-20, torch.arange(maps.shape[-1], device=maps.device, dtype=maps.dtype)
    return torch.stack([kept.sum(dim=-2) @ bins, kept.sum(dim=-1) @ bins], dim=-1) / mass[..., None], mass


def peaks(maps: Tensor) -> Tensor:
    """The (x, y) bin, with its fraction, of each map's highest peak."""
    highest, size = maps.flatten(-2).argmax(dim=-1), maps.shape[-1]
    place = torch.stack([highest % size, highest // size], dim=-1).float()
    for _ in range(2):
        place, _ = centre_of_peak(maps, place)
    return place


def vertical_spread(maps: Tensor, places: Tensor) -> Tensor:
    """How far up or down from its place each map's mass lies, in bins, beyond what a sure map has."""
    rows, gaps = maps.sum(dim=-1), torch.arange(maps.shape[-1]) - places[..., 1:]
    return ((rows * gaps**2).sum(dim=-1) / (rows.sum(dim=-1) + 1e-20) - TARGET_BINS**2).clamp(min=0).sqrt()


def distinct_peaks(maps: Tensor, count: int) -> Tensor:
    """(..., count, 2): the highest peaks of each map."""
    found = []
    for _ in range(count):
        found.append(peaks(maps))
        maps = maps * (1 - around(found[-1], maps.shape[-1], PEAK_BINS, 4)) ** 2
    return torch.stack(found, dim=-2)


def landmark_losses(logits: Tensor, landmarks: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
    """Cross-entropy against a small Gaussian at the exact place, and the error of the peak's centre in bins."""
    size = logits.shape[-1]
    truth = to_bins(landmarks, regions, size)
    seen = ((truth > 0) & (truth < size - 1)).all(dim=-1)
    logits, truth = logits[seen], truth[seen]
    target = around(truth, size, TARGET_BINS, 2).flatten(1)
    entropy = functional.cross_entropy(logits.flatten(1), target / target.sum(dim=1, keepdim=True), reduction="sum")
    maps = probabilities(logits)
    # The peak is sought as it will be in use. Read about the true place, a flat map would seem exact.
    found, _ = centre_of_peak(maps, peaks(maps.detach() * around(truth, size, 2 * PEAK_BINS, 4)))
    error = functional.smooth_l1_loss(found, truth, beta=0.15, reduction="sum")
    return entropy / max(len(truth), 1), error / max(2 * len(truth), 1)
