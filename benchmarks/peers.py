"""Times the peers' published network layouts and prints JSON: `python benchmarks/peers.py SCAN`.

Each is the network alone, in float32 with random weights: one tile's time, multiplied by the tiles that it needs.
The peers' own reading, resampling and writing would come on top.
"""

import json
import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from monai.networks.nets import DynUNet

from ribvert.imaging.reader import read_scan


@dataclass(frozen=True, kw_only=True)
class NnUNet:
    name: str
    channels: tuple[int, ...]
    classes: int
    spacing_mm: float
    crop_mm: tuple[float, float, float] | None  # None for the whole scan
    tile: int = 128
    step: float = 0.8

    def tiles(self, scan_mm: Sequence[float]) -> int:
        """As nnU-Net places them."""
        sizes = [max(round(length / self.spacing_mm), self.tile) for length in self.crop_mm or scan_mm]
        return math.prod(math.ceil((size - self.tile) / (self.tile * self.step)) + 1 for size in sizes)

    def tile_seconds(self) -> float:
        """The faster of two passes, so that the peer is warm too."""
        levels = len(self.channels)
        network = DynUNet(
            spatial_dims=3,
            in_channels=1,
            out_channels=self.classes,
            kernel_size=[3] * levels,
            strides=[1] + [2] * (levels - 1),
            upsample_kernel_size=[2] * (levels - 1),
            filters=self.channels,
        ).eval()
        tile = torch.randn(1, 1, self.tile, self.tile, self.tile)
        seconds = []
        with torch.inference_mode():
            for _ in range(2):
                start = time.perf_counter()
                network(tile)
                seconds.append(time.perf_counter() - start)
        return min(seconds)


PEERS = (
    NnUNet(
        name="TotalSegmentator ribs",
        channels=(32, 64, 128, 256, 320, 320),
        classes=27,
        spacing_mm=1.5,
        crop_mm=(320, 220, 300),
    ),
    NnUNet(name="TotalSegmentator fast", channels=(32, 64, 128, 256, 320), classes=118, spacing_mm=3, crop_mm=None),
)

if __name__ == "__main__":
    grid = read_scan(sys.argv[1]).grid
    extent_mm = (grid.spacing_mm * grid.shape).tolist()
    print(json.dumps({peer.name: [peer.tiles(extent_mm), peer.tile_seconds()] for peer in PEERS}))
