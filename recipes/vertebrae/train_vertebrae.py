"""Trains the vertebra model from an ImageNet trunk. Stop it at any time; the same command carries on."""

import argparse
import time
from collections import Counter
from pathlib import Path

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from lessons import SHARES, lessons
from ribvert.learning.loop import Schedule
from ribvert.vertebrae.network import LandmarkNet
from ribvert.vertebrae.plan import PRESETS
from ribvert.vertebrae.training import train_vertebrae

STEPS = 8_350


def from_imagenet(preset: str) -> LandmarkNet:
    torch.manual_seed(0)
    network = LandmarkNet(PRESETS[preset])
    imagenet = hf_hub_download(f"timm/{network.plan.trunk}.a1_in1k", "model.safetensors")
    network.load_trunk(safetensors.torch.load_file(imagenet))
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds spine-mr/, spine-ct/, spine-xray/ and chest-ct/")
    parser.add_argument("out", type=Path, help="gets the model and the state to resume from")
    parser.add_argument("--preset", choices=PRESETS, default="compact")
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()

    network = from_imagenet(args.preset)
    groups, examples = zip(*lessons(args.data), strict=True)
    sizes, start = Counter(groups), time.perf_counter()
    print(dict(sizes))
    weights = [SHARES[group] / sizes[group] for group in groups]
    for checkpoint in train_vertebrae(
        network, examples, Schedule(steps=args.steps, decay_share=0.7), args.out, weights
    ):
        losses = (f"{loss} {value:.3f}" for loss, value in checkpoint.losses.items())
        print(f"step {checkpoint.step}, {time.perf_counter() - start:.0f} s:", *losses, flush=True)


if __name__ == "__main__":
    main()
