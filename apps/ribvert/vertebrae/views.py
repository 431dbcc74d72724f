"""What the network is shown in training: wide windows to find bodies in, and close-ups to measure them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ribvert.imaging.geometry import Points
from ribvert.vertebrae import closeup
from ribvert.vertebrae.contrast import injured, restyled
from ribvert.vertebrae.deformity import SHARES, Collapse
from ribvert.vertebrae.examples import Example, from_layers
from ribvert.vertebrae.landmarks import boxes, centre
from ribvert.vertebrae.network import BODY, SACRUM, Target
from ribvert.vertebrae.plan import VertebraPlan

LARGEST_LOSS = 0.72
OVERHANG_PX = 3


def values_at(layers: Tensor, points: Points) -> Tensor:
    """(layers, rows, columns) interpolated at (rows, columns, 2) points, and 0 beyond the edge."""
    unit = (2 * torch.from_numpy(points).float() + 1) / torch.tensor(layers.shape[:0:-1]) - 1
    return functional.grid_sample(layers[None], unit[None], align_corners=False)[0]


def collapsed(landmarks: Points, which: Sequence[int], random: np.random.Generator) -> tuple[list[Collapse], Points]:
    """Random deformities of these bodies, one after another, and all the landmarks afterwards."""
    collapses = []
    for body in which:
        shape = list(SHARES)[random.choice(3, p=(0.45, 0.3, 0.25))]
        collapses.append(Collapse.draw(landmarks[body], shape, random.uniform(0.08, LARGEST_LOSS), random))
        landmarks = collapses[-1].moved(landmarks)
    return collapses, landmarks


class Views:
    """Any number of random views of one example."""

    def __init__(self, example: Example, plan: VertebraPlan, random: np.random.Generator) -> None:
        self.example, self.layers, self.plan, self.random = example, example.layers, plan, random
        self.present = (
            np.flatnonzero(values_at(self.layers, centre(example.landmarks)[None])[1, 0] > 0.5)
            if len(example.landmarks)
            else np.zeros(0, int)
        )

    def window(self) -> Example:
        example, random = self.example, self.random
        which = [int(body) for body in self.present if not example.sacral[body] and random.random() < 0.1]
        collapses, landmarks = collapsed(example.landmarks, which[:2], random)
        scale = example.body_px / self.plan.body_px * np.exp(random.uniform(-0.35, 0.3))
        steps = np.diag(scale * np.exp(random.normal(0, 0.05, 2)))
        size, reach = np.array(example.pixels.shape[::-1]), np.array(self.plan.window[::-1]) * scale / 2
        middle = random.random(2) * size
        if len(self.present) and random.random() < 0.88:
            middle = centre(landmarks[random.choice(self.present)]) + reach * random.uniform(-0.5, 0.5, 2)
        # Little is spent on empty space, but the picture's edge is often in view.
        spare = np.maximum(size / 2 - reach, 0) + 20 * scale
        middle = np.clip(middle, size / 2 - spare, size / 2 + spare)
        return self._view(collapses, landmarks, middle, steps, self.plan.window)

    def close_up(self) -> Example:
        """Its one body is framed as roughly as a first look would frame it."""
        random, body = self.random, int(self.random.choice(self.present))
        chances = {body - 1: 0.06, body: 0.45, body + 1: 0.06}
        which = [at for at, share in chances.items() if at in self.present and random.random() < share]
        collapses, landmarks = collapsed(
            self.example.landmarks, [at for at in which if not self.example.sacral[at]], random
        )
        turn = random.normal(0, 0.08)
        jitter = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        jitter *= np.exp(random.normal(0, 0.07) + random.normal(0, 0.06, (2, 1))) * [[random.choice([-1, 1])], [1]]
        steps, side = jitter @ closeup.steps(landmarks[body], self.plan), closeup.side_px(self.plan)
        middle = centre(landmarks[body]) + random.normal(0, side / 40, 2) @ steps
        view = self._view(collapses, landmarks, middle, steps, (side, side))
        return replace(view, landmarks=view.landmarks[[body]], sacral=view.sacral[[body]])

    def _view(
        self, collapses: list[Collapse], landmarks: Points, middle: Points, steps: Points, shape: tuple[int, ...]
    ) -> Example:
        places, broken = closeup.pixel_places(middle, steps, shape), np.zeros(shape)
        for collapse in reversed(collapses):
            places = collapse.source(places)
            broken = np.maximum(broken, collapse.within(places))
        seen = from_layers(values_at(self.layers, places))
        if collapses and self.random.random() < 0.6:
            seen["pixels"] = injured(seen["pixels"], torch.from_numpy(broken).float(), self.random)
        return replace(
            self.example,
            pixels=restyled(seen["pixels"], self.example.modality, self.random),
            unknown=seen["unknown"],
            landmarks=closeup.to_pixels(landmarks, middle, steps, shape),
        )


def target_of(view: Example) -> Target:
    """A body cut by the picture's edge keeps its whole box, so that the network can tell that it is cut."""
    around, unknown, kept = boxes(view.landmarks), view.unknown.clone(), []
    rows, columns = unknown.shape
    for body, (left, top, right, bottom) in enumerate(around.round().astype(int)):
        part = slice(max(top, 0), max(bottom, 0)), slice(max(left, 0), max(right, 0))
        seen = int(view.pixels[part].isfinite().sum()) / max((right - left) * (bottom - top), 1)
        overhang = max(-left, -top, right - columns, bottom - rows)
        if seen > 0.55 and overhang <= OVERHANG_PX:
            kept.append(body)
        elif seen > 0.4 or (seen > 0.1 and overhang > OVERHANG_PX):
            unknown[part] = True
    return {
        "boxes": torch.from_numpy(around[kept]).float(),
        "labels": torch.from_numpy(np.where(view.sacral[kept], SACRUM, BODY)),
        "landmarks": torch.from_numpy(view.landmarks[kept]).float(),
        "unknown": unknown,
    }
