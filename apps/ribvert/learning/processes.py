"""Training in several processes, as `torchrun` starts them. In a single process all of this does nothing."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

Losses = Callable[[Any], Mapping[str, Tensor]]  # of a step's batch, or of the generator to draw it with


@contextmanager
def joined() -> Iterator[None]:
    """Join the other processes, with a GPU each where there are any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """The process of rank 0 decides and writes."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def from_first[Value](make: Callable[[], Value]) -> Value:
    """What `make` gives in the process of rank 0, in every process."""
    shared: list[Any] = [None if rank() else make()]
    if count() > 1:
        distributed.broadcast_object_list(shared)
    value: Value = shared[0]
    return value


def averaged(network: nn.Module, losses: Losses) -> Losses:
    """The same losses, whose gradients are averaged over the processes."""
    if count() == 1:
        return losses
    # A batch with no body or box in it leaves some heads unused.
    return DistributedDataParallel(_Step(network, losses), find_unused_parameters=True)


class _Step(nn.Module):
    """DistributedDataParallel watches one `forward`, and a model's losses may call its network several times."""

    def __init__(self, network: nn.Module, losses: Losses) -> None:
        super().__init__()
        self.network, self.forward = network, losses
