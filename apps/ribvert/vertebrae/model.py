"""Running the network: a first look that finds bodies, and close-ups that place their landmarks."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torchvision.ops import box_iou, nms

from ribvert.imaging.geometry import Points
from ribvert.learning.device import best_device, fast_dtype
from ribvert.learning.inference import fold_batch_norms
from ribvert.learning.store import load_weights, read_plan
from ribvert.vertebrae import heatmaps
from ribvert.vertebrae.landmarks import CORNERS, MIDDLES, NAMES, boxes
from ribvert.vertebrae.network import BODY, SACRUM, LandmarkNet
from ribvert.vertebrae.plan import VertebraPlan

LOWEST_SCORE = 0.05  # a faint body still counts where the column needs one
SAME_BODY_IOU = 0.45
MOST_BODIES = 40
EXPECTED_BINS = 9.0  # how far a landmark may lie from where the first look put it
# The eight ways to name four corners that are listed in order round a body.
NAMINGS = np.array([np.roll(order, turn) for order in ([0, 1, 2, 3], [3, 2, 1, 0]) for turn in range(4)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting:
    """A body in one picture. Alone it may not show which way it faces, so every naming of its corners is kept."""

    box: NDArray[np.float64]
    score: float
    sacral: float  # the chance that it is S1, given that it is a body
    namings: Points  # (8, 6, 2)
    fits: NDArray[np.float64]  # the mean log chance of each naming's corners

    def mirrored(self, columns: int) -> Sighting:
        box = boxes(self.box.reshape(2, 2) * (-1, 1) + (columns - 1, 0))
        return replace(self, box=box, namings=self.namings * (-1, 1) + (columns - 1, 0))


class VertebraModel:
    def __init__(self, folder: Path) -> None:
        self.plan, self.device = VertebraPlan.from_json(read_plan(folder)), best_device()
        self.network = LandmarkNet(self.plan)
        load_weights(folder, self.network)
        fold_batch_norms(self.network).to(self.device, memory_format=torch.channels_last)
        self.network.convolution_dtype = fast_dtype(self.device)

    @torch.inference_mode()
    def look(self, pictures: Tensor) -> list[list[Sighting]]:
        """The possible bodies in each of (pictures, rows, columns)."""
        pictures = pictures.to(self.device)
        features = self.network.features(pictures)
        found = [_distinct(*own) for own in self.network.detect(pictures, features)]
        regions = [heatmaps.regions_around(own) for own, _ in found]
        if not sum(map(len, regions)):
            return [[] for _ in found]
        maps = heatmaps.probabilities(self.network.heatmaps(pictures, features, regions))
        namings = zip(*_namings(maps[:, CORNERS].cpu(), torch.cat(regions).cpu()), strict=True)
        return [
            [
                Sighting(
                    box=box, score=1 - chances[0], sacral=chances[SACRUM] / (1 - chances[0]), namings=ways, fits=fits
                )
                for box, chances, (ways, fits) in zip(
                    own.double().cpu().numpy(), scores.tolist(), namings, strict=False
                )
            ]
            for own, scores in found
        ]

    @torch.inference_mode()
    def measure(self, close_ups: Tensor, rough: Points) -> tuple[Points, NDArray[np.float64]]:
        """From the rough landmarks in each close-up to exact ones, and the spread of each along the spine."""
        side, count = close_ups.shape[-1], len(close_ups)
        pictures = torch.cat([close_ups, close_ups.flip(-1)]).to(self.device)
        around = boxes(np.concatenate([rough, rough * (-1, 1) + (side - 1, 0)]))
        regions = heatmaps.regions_around(torch.from_numpy(around).float())
        logits = self.network.heatmaps(
            pictures, self.network.features(pictures), list(regions.to(self.device)[:, None])
        )
        maps = heatmaps.probabilities(logits).cpu()
        maps = torch.cat([maps[:count], maps[count:].flip(-1)])
        # The column has settled which way is front, so a corner may come from either corner's map, near its place.
        size, maps = maps.shape[-1], maps + maps[:, [2, 1, 0, 5, 4, 3]]
        expected = heatmaps.to_bins(torch.from_numpy(rough).float(), regions[:count], size)
        likely = (maps[:count] + maps[count:]) * heatmaps.around(expected, size, EXPECTED_BINS, 2)
        both, _ = heatmaps.centre_of_peak(maps, heatmaps.peaks(likely).repeat(2, 1, 1))
        bins, regions = (both[:count] + both[count:]) / 2, regions[:count]
        spreads = heatmaps.vertical_spread(likely, bins) * (regions[:, 2:3] - regions[:, :1]) / size
        return heatmaps.to_pixels(bins, regions, size).double().numpy(), spreads.double().numpy()


def _distinct(proposed: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each body's box and chances: the means of the proposals that agree with its best one, at that one's score."""
    likely = (scores[:, 0] < 1 - LOWEST_SCORE) & (proposed[:, 2:] > proposed[:, :2] + 1).all(dim=1)
    proposed, scores = proposed[likely], scores[likely]
    best = nms(proposed, 1 - scores[:, 0], SAME_BODY_IOU)[:MOST_BODIES]
    weights = (box_iou(proposed[best], proposed) > 0.7) * (1 - scores[:, 0])
    kinds = weights @ scores[:, BODY:]
    chances = torch.cat(
        [scores[best, :BODY], kinds / kinds.sum(dim=1, keepdim=True) * (1 - scores[best, :BODY])], dim=1
    )
    return weights @ proposed / weights.sum(dim=1, keepdim=True), chances


def _namings(maps: Tensor, regions: Tensor) -> tuple[Points, NDArray[np.float64]]:
    """From (bodies, 4, bins, bins) chances for the corners: every naming of the four peaks, and how well it fits."""
    corners = heatmaps.distinct_peaks(maps.sum(dim=1), len(CORNERS))
    x, y = (corners - corners.mean(dim=1, keepdim=True)).unbind(-1)
    corners = corners.take_along_dim(torch.atan2(y, x).argsort(dim=1)[..., None], dim=1)
    _, mass = heatmaps.centre_of_peak(maps[:, :, None], corners[:, None])
    fits = np.log(mass.double().numpy()[:, range(len(CORNERS)), NAMINGS] + 1e-3).mean(axis=-1)
    namings = np.zeros((len(maps), len(NAMINGS), len(NAMES), 2))
    namings[:, :, CORNERS] = heatmaps.to_pixels(corners, regions, maps.shape[-1]).numpy()[:, NAMINGS]
    namings[:, :, MIDDLES] = (namings[:, :, [0, 3]] + namings[:, :, [2, 5]]) / 2
    return namings, fits
