"""Making a trained network quicker to run."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def side_by_side[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with one of PyTorch's threads for each item. Small operations gain little from sharing them all."""
    threads = torch.get_num_threads()
    return _pool(threads).map(work, items) if threads > 1 else map(work, items)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """It lasts, as each thread keeps its own compiled kernels."""
    pool, all_started = ThreadPoolExecutor(threads), threading.Barrier(threads)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo its setting
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(start, range(threads)))
    torch.set_num_threads(threads)  # which is also what each new thread starts with
    return pool


def fold_batch_norms[Network: nn.Module](network: Network) -> Network:
    """Merge each batch norm into the convolution that its module lists, and runs, just before it."""
    for module in list(network.eval().modules()):
        for (name, convolution), (norm_name, norm) in itertools.pairwise(list(module.named_children())):
            if isinstance(convolution, nn.Conv2d | nn.Conv3d) and isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
                setattr(module, name, fuse_conv_bn_eval(convolution, norm))
                setattr(module, norm_name, nn.Identity())
    return network
