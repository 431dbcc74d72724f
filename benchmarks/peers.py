"""Times the peers' published network layouts and prints JSON: `python benchmarks/peers.py SCAN`.

Each is the network alone, in float32 with random weights: one tile's time, multiplied by the tiles that it needs.
The peers' own reading, resampling and writing would come on top.
"""

import json
import math
import sys
import timeit
from dataclasses import dataclass

import torch
from monai.networks.nets import DynUNet
from torch import nn
from torchvision.models.detection import keypointrcnn_resnet50_fpn

from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_scan


@dataclass(frozen=True, kw_only=True)
class NnUNet:
    name: str
    channels: tuple[int, ...]
    classes: int
    spacing_mm: float
    crop_mm: tuple[float, float, float] | None  # None for the whole scan
    task: str = "ribs"
    tile: int = 128
    step: float = 0.8

    def tiles(self, grid: Grid) -> int:
        """As nnU-Net places them."""
        scan_mm = (grid.spacing_mm * grid.shape).tolist()
        sizes = [max(round(length / self.spacing_mm), self.tile) for length in self.crop_mm or scan_mm]
        return math.prod(math.ceil((size - self.tile) / (self.tile * self.step)) + 1 for size in sizes)

    def network(self) -> nn.Module:
        levels = len(self.channels)
        return DynUNet(
            spatial_dims=3,
            in_channels=1,
            out_channels=self.classes,
            kernel_size=[3] * levels,
            strides=[1] + [2] * (levels - 1),
            upsample_kernel_size=[2] * (levels - 1),
            filters=self.channels,
        )


@dataclass(frozen=True, kw_only=True)
class FracNet:
    name: str = "FracNet"
    task: str = "fractures"
    tile: int = 64

    def tiles(self, grid: Grid) -> int:
        """On the scan's own voxels, half a tile apart."""
        return math.prod(math.ceil(max(size - self.tile, 0) / (self.tile / 2)) + 1 for size in grid.shape)

    def network(self) -> nn.Module:
        """A U-Net of 16 to 128 channels, with two convolutions a block."""
        return DynUNet(
            spatial_dims=3,
            in_channels=1,
            out_channels=1,
            kernel_size=[3] * 4,
            strides=[1, 2, 2, 2],
            upsample_kernel_size=[2] * 3,
            filters=(16, 32, 64, 128),
            norm_name="batch",
        )


@dataclass(frozen=True, kw_only=True)
class KeypointRcnn:
    name: str = "stock Keypoint R-CNN"
    task: str = "vertebrae"
    tile: int = 800

    def tiles(self, _grid: Grid) -> int:
        """One slice."""
        return 1

    def network(self) -> nn.Module:
        """As SpineTK has it. Random weights would find a hundred bodies, so it is held to a lumbar slice's seven."""
        return keypointrcnn_resnet50_fpn(weights_backbone=None, num_keypoints=6, box_detections_per_img=7)


def tile_seconds(peer: NnUNet | FracNet | KeypointRcnn) -> float:
    """The fastest of several passes, so that the peer is warm too."""
    shape = (1, 3, peer.tile, peer.tile) if isinstance(peer, KeypointRcnn) else (1, 1, *[peer.tile] * 3)
    network, tile = peer.network().eval(), torch.rand(shape)
    with torch.inference_mode():
        return min(timeit.repeat(lambda: network(tile), number=1, repeat=max(2 * 128**3 // tile.numel(), 2)))


PEERS = (
    NnUNet(
        name="TotalSegmentator ribs",
        channels=(32, 64, 128, 256, 320, 320),
        classes=27,
        spacing_mm=1.5,
        crop_mm=(320, 220, 300),
    ),
    NnUNet(name="TotalSegmentator fast", channels=(32, 64, 128, 256, 320), classes=118, spacing_mm=3, crop_mm=None),
    FracNet(),
    KeypointRcnn(),
)

if __name__ == "__main__":
    grid = read_scan(sys.argv[1]).grid
    print(json.dumps([[peer.name, peer.task, peer.tiles(grid), tile_seconds(peer)] for peer in PEERS]))
