"""Other scanners, sequences and films: random changes to a picture's values that move no edge."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ribvert.vertebrae.examples import Modality
from ribvert.vertebrae.scaling import blurred

GRAIN = {"MR": 0.4, "CT": 1.1, "XR": 0.5}  # the most noise that is added, against a picture's own detail


def clouds(shape: torch.Size, cell_px: float, random: np.random.Generator) -> Tensor:
    """Smooth noise of about unit spread."""
    coarse = random.standard_normal([int(size / cell_px) + 3 for size in shape], dtype=np.float32)
    return functional.interpolate(torch.from_numpy(coarse)[None, None], shape, mode="bicubic")[0, 0]


def _shadow(shape: torch.Size, random: np.random.Generator) -> Tensor:
    """A curved edge with a step that fades on one side: a skin fold, the diaphragm or the iliac crest."""
    down, across = (torch.arange(size) - random.uniform(0, size) for size in shape)
    past = down[:, None] - random.normal(0, 0.5) * across - random.normal(0, 0.003) * across**2
    past = past * int(random.choice([-1, 1]))
    return torch.sigmoid(past / random.uniform(0.5, 2.5)) * torch.exp(
        -past.clamp(min=0) / np.exp(random.uniform(1.5, 5))
    )


def _gap(shape: torch.Size, random: np.random.Generator) -> Tensor:
    """Where air lies in the beam, from 0 to 1: the crease between two folds of skin, or pockets of bowel gas."""
    if random.random() < 0.5:
        return torch.sigmoid(
            (clouds(shape, random.uniform(14, 45), random) - random.uniform(0.4, 1.2)) * random.uniform(4, 16)
        )
    down, across = (torch.arange(size) - random.uniform(0.1, 0.9) * size for size in shape)
    past = down[:, None] - random.normal(0, 0.25) * across - random.normal(0, 0.001) * across**2
    half = (random.uniform(1, 7) + random.normal(0, 0.04) * across).clamp(min=0)
    upper, lower = np.exp(random.uniform(-0.7, 1.2, 2))
    return torch.sigmoid((half + past) / upper) * torch.sigmoid((half - past) / lower)


def injured(pixels: Tensor, body: Tensor, random: np.random.Generator) -> Tensor:
    """A broken body is denser, wetter or emptier in patches, and parts of its endplates fade."""
    values, shape = pixels.nan_to_num(0), pixels.shape
    soft = blurred(values, 3.0)
    spread = ((values - soft).square() * body).sum().div(body.sum() + 1).sqrt()
    fading = (clouds(shape, 10, random) * 0.4 + random.uniform(-0.2, 0.6)).clamp(0, 0.8)
    patches = random.normal(0, 1) + clouds(shape, random.uniform(4, 14), random) * random.uniform(0, 1.3)
    return pixels + body * (fading * (soft - values) + spread * patches)


def restyled(pixels: Tensor, modality: Modality, random: np.random.Generator) -> Tensor:
    outside, shape = pixels.isnan(), pixels.shape
    values = pixels.nan_to_num(float(pixels.nanmean().nan_to_num(0))).clamp(0, 1)

    def chance(share: float) -> bool:
        return bool(random.random() < share)

    if modality == "MR" and chance(0.2):  # any tissue at any brightness
        knots = np.concatenate([[random.uniform(0, 0.4)], random.random(3)])
        values = torch.from_numpy(np.interp(values.numpy(), np.linspace(0, 0.9, 4), knots)).float()
    elif chance(0.04):
        values = 1 - values
    values = values ** float(np.exp(random.normal(0, 0.25)))
    if modality != "CT" or chance(0.2):
        values = values * torch.exp(clouds(shape, 90, random) * random.uniform(0, 0.3) + random.uniform(-0.5, 0.3))
    if modality == "XR":  # gas, ribs and the pelvis lie over the spine, and scatter flattens it
        values = values + sum(clouds(shape, cell, random) * random.uniform(0, cell / 1300) for cell in (5, 14, 40))
        for _ in range(random.choice(4, p=(0.45, 0.3, 0.15, 0.1))):
            values = values * (1 + _shadow(shape, random) * random.uniform(-0.7, 0.4))
        for _ in range(random.choice(4, p=(0.35, 0.35, 0.2, 0.1))):
            values = values * (1 - _gap(shape, random) * random.uniform(0.15, 0.85))
        values = values + (random.uniform(0.2, 0.8) - values) * random.uniform(0, 0.5)
    if chance(0.3):
        values = blurred(values, round(random.uniform(0.4, 1.6), 1), round(random.uniform(0.4, 1.0), 1))
    elif chance(0.4):
        values = values + random.uniform(0.3, 1.5) * (values - blurred(values, round(random.uniform(0.8, 2.5), 1)))
    if chance(0.6):
        grain = blurred(
            torch.from_numpy(random.standard_normal(shape, dtype=np.float32)), random.choice([0.3, 0.6, 0.9])
        )
        grain /= grain.std().sqrt()
        values = values + grain * random.uniform(0, GRAIN[modality]) * (values - blurred(values, 6.0)).std()
    return values.clamp(0, 1).masked_fill(outside, torch.nan)
