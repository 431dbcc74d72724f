"""Trains the shipped rib model from random weights. Stop it at any time; the same command carries on."""

import argparse
import time
from pathlib import Path

import torch

from painted import PAINTED, painted_case
from phantoms import chest_phantom
from ribvert.learning.loop import Schedule
from ribvert.ribs.examples import Example, prepare
from ribvert.ribs.network import FovealNet
from ribvert.ribs.plan import PRESETS, RibPlan
from ribvert.ribs.training import train_ribs
from scans import TRAINING, Case, read_case

STEPS = 12_000
PHANTOM_SEEDS = range(100, 112)  # the samples and tests use lower seeds
PHANTOM_SHARE = 0.1
FIRST_LABELLED = "LIDC-IDRI-0001"  # its labels are the only ones that our own model did not draw


def examples(data: Path, plan: RibPlan) -> list[tuple[Example, float]]:
    """Patients in proportion to their ribs, and phantoms for the heads and lowered arms that they lack."""

    def weighted(case: Case, per_rib: float) -> tuple[Example, float]:
        example = prepare(case.scan, case.labels, plan.fine_mm)
        return example, len(example.centrelines) * per_rib

    patients = [weighted(read_case(data, name), 1.5 if name == FIRST_LABELLED else 1) for name in TRAINING]
    patients += [weighted(painted_case(data, name), 0.6) for name in PAINTED]
    share = sum(weight for _, weight in patients) * PHANTOM_SHARE / (1 - PHANTOM_SHARE) / len(PHANTOM_SEEDS)
    phantoms = (
        chest_phantom(
            seed,
            spacing_mm=(1.5, 2.0, (1.5, 1.5, 2.5))[seed % 3],
            cervical_ribs=seed % 4 == 1,
            arms_down=seed % 4 != 3,
            head=seed % 2 == 0,
        )
        for seed in PHANTOM_SEEDS
    )
    return patients + [(prepare(one.scan, one.cage.label_map, plan.fine_mm), share) for one in phantoms]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds chest-ct/")
    parser.add_argument("out", type=Path, help="gets weights.safetensors, plan.json and the state to resume from")
    parser.add_argument("--preset", choices=PRESETS, default="compact")
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()

    torch.manual_seed(0)
    network = FovealNet(PRESETS[args.preset])
    start = time.perf_counter()
    for checkpoint in train_ribs(network, examples(args.data, network.plan), Schedule(steps=args.steps), args.out):
        losses = (f"{name} {value:.3f}" for name, value in checkpoint.losses.items())
        print(f"step {checkpoint.step}, {time.perf_counter() - start:.0f} s:", *losses, flush=True)


if __name__ == "__main__":
    main()
