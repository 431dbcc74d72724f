"""The paper's augmentation, on torchvision's transforms. Landmarks keep their anatomical names under every flip."""

from dataclasses import replace

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from ribvert.vertebrae.examples import Example, from_layers

ROTATION_DEGREES = 15.0
CONTRAST = BRIGHTNESS = 0.3
CROP = (0.5, 0.3)  # the most that is lost of the rows and of the columns


def augmented(example: Example, random: np.random.Generator, upside_down: float = 0.5) -> Example:
    layers = example.layers
    size = np.array(layers.shape[1:])
    angle = random.uniform(-ROTATION_DEGREES, ROTATION_DEGREES)
    layers[:1] = transforms.adjust_contrast(layers[:1], 1 + random.uniform(-CONTRAST, CONTRAST))
    layers[:1] = transforms.adjust_brightness(layers[:1], 1 + random.uniform(-BRIGHTNESS, BRIGHTNESS)) * layers[1]
    # torchvision turns points measured from a pixel's corner, but flips points measured from its centre.
    points = tv_tensors.KeyPoints(torch.from_numpy(example.landmarks) + 0.5, canvas_size=tuple(size.tolist()))
    layers = transforms.rotate(layers, angle, InterpolationMode.BILINEAR)
    points = tv_tensors.wrap(transforms.rotate(points, angle) - 0.5, like=points)

    kept = np.ceil(size * (1 - random.uniform(0, CROP))).astype(int)
    window = *random.integers(size - kept + 1).tolist(), *kept.tolist()
    layers, points = transforms.crop(layers, *window), transforms.crop(points, *window)
    for flip, share in ((transforms.horizontal_flip, 0.5), (transforms.vertical_flip, upside_down)):
        if random.random() < share:
            layers, points = flip(layers), flip(points)
    return replace(example, **from_layers(layers), landmarks=points.numpy())  # type: ignore[arg-type]
