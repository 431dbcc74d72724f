"""The one training loop. A model supplies its network, its optimisers and the losses of one step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ribvert.learning import processes
from ribvert.learning.batches import Draw, batches
from ribvert.learning.processes import Losses
from ribvert.learning.store import save_model, save_tensors

STATE = "state.safetensors"


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The learning rate rises over `warmup_steps`, holds, and falls to zero over the last `decay_share` of steps."""

    steps: int
    warmup_steps: int = 50
    decay_share: float = 0.6
    # In this last share of steps, batch norm uses its stored statistics, as it will in use. Small batches need that.
    settled_share: float = 0.15
    checkpoint_steps: int = 100
    max_gradient_norm: float = 5.0
    seed: int = 0
    workers: int = 0  # processes that draw batches ahead, to keep a GPU busy; they change no result

    def __post_init__(self) -> None:
        if min(self.steps, self.warmup_steps, self.checkpoint_steps) < 1 or not 0 < self.decay_share <= 1:
            msg = f"step counts must be positive and decay_share in (0, 1], got {self}"
            raise ValueError(msg)

    def rate_factor(self, step: int) -> float:
        return min((step + 1) / self.warmup_steps, 1, (self.steps - step) / (self.steps * self.decay_share))


@dataclass(frozen=True)
class Checkpoint:
    """Steps done, and each loss's mean since the checkpoint before."""

    step: int
    losses: Mapping[str, float]


def train(
    network: nn.Module,
    optimisers: Sequence[Optimizer],
    losses: Losses,
    schedule: Schedule,
    state_file: Path,
    draw: Draw | None = None,
) -> Iterator[Checkpoint]:
    """Minimise the sum of `losses`, yielding each time `state_file` has been written.

    If that file exists, training goes on from it. A step's random numbers depend on the seed and the step alone,
    so a run that was stopped ends with the same weights as one that was not. Under `torchrun`, each process draws
    its own batch and the first one writes.

    `losses` is given what `draw` makes of the step's generator, or else the generator. Only a `draw` runs in workers.
    """
    start = _restore(state_file, network, optimisers) if state_file.exists() else 0
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    history, losses = defaultdict(list), processes.averaged(network, losses)
    drawn = batches(draw, schedule.seed, range(start, schedule.steps), schedule.workers)
    for step, (seed, batch) in enumerate(drawn, start):
        torch.manual_seed(seed)
        for group, full_rate in groups:
            group["lr"] = full_rate * schedule.rate_factor(step)
        network.train()
        if step >= schedule.steps * (1 - schedule.settled_share):
            for module in network.modules():
                if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
                    module.eval()
        network.zero_grad()
        parts = losses(batch)
        torch.autograd.backward(torch.stack(list(parts.values())).sum())
        nn.utils.clip_grad_norm_(network.parameters(), schedule.max_gradient_norm, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.step()
        for name, value in parts.items():
            history[name].append(value.item())
        done = step + 1
        if done % schedule.checkpoint_steps == 0 or done == schedule.steps:
            if not processes.rank():
                _save(state_file, network, optimisers, done)
            yield Checkpoint(done, {name: float(np.mean(values)) for name, values in history.items()})
            history.clear()


def train_model(
    network: nn.Module,
    plan: str,
    optimisers: Sequence[Optimizer],
    losses: Losses,
    schedule: Schedule,
    folder: Path,
    draw: Draw | None = None,
) -> Iterator[Checkpoint]:
    """`train`, with its state in `folder`, which holds a usable model and its `plan` (JSON) at every checkpoint."""

    def save() -> None:
        if not processes.rank():
            save_model(folder, network, plan)

    for checkpoint in train(network, optimisers, losses, schedule, folder / STATE, draw):
        save()
        yield checkpoint
    save()  # a run can be stopped between its last two writes


def steps_done(folder: Path) -> int:
    """By `train_model`, at its last checkpoint."""
    return int(safetensors.torch.load_file(folder / STATE)["step"]) if (folder / STATE).exists() else 0


def _save(path: Path, network: nn.Module, optimisers: Sequence[Optimizer], step: int) -> None:
    tensors = {"step": torch.tensor(step)} | {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, optimiser in enumerate(optimisers):
        for parameter, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{index}/{parameter}/{name}": value for name, value in state.items()}
    save_tensors(path, tensors)


def _restore(path: Path, network: nn.Module, optimisers: Sequence[Optimizer]) -> int:
    tensors = safetensors.torch.load(path.read_bytes())

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

    network.load_state_dict(under("network/"), strict=True)
    for index, optimiser in enumerate(optimisers):
        parameters = {int(name.partition("/")[0]) for name in under(f"optimiser{index}/")}
        state = {parameter: under(f"optimiser{index}/{parameter}/") for parameter in parameters}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(tensors["step"])
