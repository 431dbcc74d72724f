"""Trains the fracture model on simulated fractures. Stop it at any time; the same command carries on.

OUT/measured is not trained on LIDC-IDRI-0314, the only thin-slice scan that can be held out. OUT/shipped goes on from
it with that scan, and with coarse copies of several.
"""

import argparse
import time
from pathlib import Path

import torch

import bank
from ribvert.fractures.network import ProposalNet
from ribvert.fractures.plan import PRESETS
from ribvert.fractures.training import train_fractures
from ribvert.learning.loop import Schedule

ROUNDS = 9
MEASURED_STEPS, SHIPPED_STEPS = 10_500, 1_300
LAST_SOURCES = (bank.Source("LIDC-IDRI-0314", 5), bank.Source("LIDC-IDRI-0314", 1, "regrown"))
LAST_SOURCES += tuple(bank.Source(name, 1, "coarse") for name in ("LIDC-IDRI-0314", *bank.THIN, *bank.MIDDLING))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds chest-ct/")
    parser.add_argument("out", type=Path, help="gets the examples (15 GB), both models and the state to resume from")
    args = parser.parse_args()

    torch.manual_seed(0)
    network = ProposalNet(PRESETS["compact"])
    stages = (
        ("measured", bank.SOURCES, Schedule(steps=MEASURED_STEPS), 2e-3),
        ("shipped", bank.SOURCES + LAST_SOURCES, Schedule(steps=SHIPPED_STEPS, decay_share=0.9, seed=1), 8e-4),
    )
    start = time.perf_counter()
    for name, sources, schedule, learning_rate in stages:
        examples = bank.examples(args.data, args.out / "examples", network.plan, sources, ROUNDS)
        for checkpoint in train_fractures(network, examples, schedule, args.out / name, learning_rate):
            losses = (f"{loss} {value:.3f}" for loss, value in checkpoint.losses.items())
            print(f"{name}, step {checkpoint.step}, {time.perf_counter() - start:.0f} s:", *losses, flush=True)


if __name__ == "__main__":
    main()
