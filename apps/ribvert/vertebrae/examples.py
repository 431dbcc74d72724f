"""A sagittal picture with its landmarks: what the network learns from, whoever placed them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ribvert.imaging.geometry import Points

Modality = Literal["MR", "CT", "XR"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Example:
    pixels: Tensor  # (rows, columns) in 0 to 1, and NaN where there is no picture
    landmarks: Points  # (bodies, 6, 2) as (x, y)
    sacral: NDArray[np.bool_]  # which body is S1
    unknown: Tensor  # (rows, columns): where a body may lie without a label
    modality: Modality
    body_px: float  # the depth that a lumbar body has, or would have, in this picture

    @property
    def layers(self) -> Tensor:
        """Pixels, where they exist, and the unknown, as three pictures that can be interpolated."""
        return torch.stack([self.pixels.float().nan_to_num(0), self.pixels.isfinite().float(), self.unknown.float()])


def from_layers(layers: Tensor) -> dict[str, Tensor]:
    values, inside, unknown = layers
    return {"pixels": torch.where(inside > 0.5, values / inside, torch.nan), "unknown": unknown > 0.5}
