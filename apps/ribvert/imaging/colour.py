"""From a picture's channels to one brightness for each pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Shape
from ribvert.imaging.streams import read_voxels

LUMA = (0.299, 0.587, 0.114)
WITH_ALPHA = (2, 4)


def grey(channels: NDArray[Any]) -> NDArray[Any]:
    """Brightness over a black background, from a last axis of grey or RGB that may end in alpha."""
    count = channels.shape[-1]
    if count == 1:
        return channels[..., 0]
    weights = LUMA if count >= len(LUMA) else (1.0,)
    values = np.zeros_like(channels[..., 0], dtype=np.float32)
    for index, weight in enumerate(weights):
        values += np.float32(weight) * channels[..., index]
    if count in WITH_ALPHA:
        alpha = channels[..., -1]
        values *= alpha / np.float32(alpha.max() or 1)  # formats disagree on which number means opaque
    return values if channels.dtype.kind == "f" else np.rint(values).astype(channels.dtype)


def read_grey(stream: Any, shape: Shape, dtype: np.dtype[Any], channels: int) -> NDArray[Any]:
    """As `read_voxels`, from a stream that holds each pixel's channels side by side."""
    stored = read_voxels(stream, (channels * shape[0], shape[1], shape[2]), dtype)
    return grey(np.moveaxis(stored.reshape((channels, *shape), order="F"), 0, -1))
