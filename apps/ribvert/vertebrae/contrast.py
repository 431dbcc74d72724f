"""Other scanners, sequences and films: random changes to a picture's values that move no edge."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ribvert.vertebrae.examples import Modality
from ribvert.vertebrae.scaling import blurred


def clouds(shape: torch.Size, cell_px: float, random: np.random.Generator) -> Tensor:
    """Smooth noise of about unit spread."""
    coarse = random.standard_normal([int(size / cell_px) + 3 for size in shape], dtype=np.float32)
    return functional.interpolate(torch.from_numpy(coarse)[None, None], shape, mode="bicubic")[0, 0]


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
        values = values + (random.uniform(0.2, 0.8) - values) * random.uniform(0, 0.5)
    if chance(0.3):
        values = blurred(values, round(random.uniform(0.4, 1.6), 1), round(random.uniform(0.4, 1.0), 1))
    elif chance(0.4):
        values = values + random.uniform(0.3, 1.5) * (values - blurred(values, round(random.uniform(0.8, 2.5), 1)))
    if chance(0.6):
        grain = blurred(torch.from_numpy(random.standard_normal(shape, dtype=np.float32)), random.choice([0.3, 0.6, 1]))
        values = values + grain * random.uniform(0, 0.35) * blurred(values - blurred(values, 6.0), 0.3).std()
    return values.clamp(0, 1).masked_fill(outside, torch.nan)
