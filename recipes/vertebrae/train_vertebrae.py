"""Trains the vertebra model from ImageNet or earlier weights. Stop it at any time; the same command carries on."""

import argparse
import time
from collections import Counter
from pathlib import Path

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from lessons import SHARES, lessons
from ribvert.learning.loop import Schedule
from ribvert.learning.store import load_weights, read_plan
from ribvert.vertebrae.network import LandmarkNet
from ribvert.vertebrae.plan import PRESETS, VertebraPlan
from ribvert.vertebrae.training import train_vertebrae

STEPS = 8_350


def from_imagenet(preset: str) -> LandmarkNet:
    torch.manual_seed(0)
    network = LandmarkNet(PRESETS[preset])
    imagenet = hf_hub_download(f"timm/{network.plan.trunk}.a1_in1k", "model.safetensors")
    network.load_trunk(safetensors.torch.load_file(imagenet))
    return network


def from_folder(folder: Path) -> LandmarkNet:
    load_weights(folder, network := LandmarkNet(VertebraPlan.from_json(read_plan(folder))))
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds spine-mr/, spine-ct/, spine-xray/ and chest-ct/")
    parser.add_argument("out", type=Path, help="gets the model and the state to resume from")
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument("--preset", choices=PRESETS, default="compact")
    origin.add_argument("--start", type=Path, help="a model's folder, to go on from its weights")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--batch-size", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=0, help="processes that draw batches, to keep a GPU busy")
    args = parser.parse_args()

    network = from_folder(args.start) if args.start else from_imagenet(args.preset)
    groups, examples = zip(*lessons(args.data), strict=True)
    sizes, start = Counter(groups), time.perf_counter()
    print(dict(sizes))
    weights = [SHARES[group] / sizes[group] for group in groups]
    schedule = Schedule(steps=args.steps, decay_share=0.7, seed=args.seed, workers=args.workers)
    for checkpoint in train_vertebrae(network, examples, schedule, args.out, weights, args.batch_size):
        losses = (f"{loss} {value:.3f}" for loss, value in checkpoint.losses.items())
        print(f"step {checkpoint.step}, {time.perf_counter() - start:.0f} s:", *losses, flush=True)


if __name__ == "__main__":
    main()
