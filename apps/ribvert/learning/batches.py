"""Each step's random draws, made when they are needed or ahead of time in worker processes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from ribvert.learning import processes

# Makes a step's batch on the CPU, with no random numbers but the generator's.
Draw = Callable[[np.random.Generator], Any]


def batches(draw: Draw | None, seed: int, steps: range, workers: int) -> Iterator[tuple[int, Any]]:
    """For each step, a seed for PyTorch and the batch. With no `draw`, the step's generator stands for its batch."""
    drawn = _Drawn(draw, seed, processes.rank())
    if not (draw and workers):
        return map(drawn.__getitem__, steps)
    # Forked workers share the examples, which can take gigabytes.
    return iter(
        DataLoader(
            drawn, batch_size=None, sampler=steps, num_workers=workers, collate_fn=tuple, multiprocessing_context="fork"
        )
    )


@dataclass(frozen=True)
class _Drawn(Dataset[tuple[int, Any]]):
    draw: Draw | None
    seed: int
    rank: int

    def __getitem__(self, step: int) -> tuple[int, Any]:
        random = np.random.default_rng([self.seed, step, self.rank])
        return int(random.integers(2**62)), self.draw(random) if self.draw else random
