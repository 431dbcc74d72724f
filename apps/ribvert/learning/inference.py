"""Making a trained network quicker to run."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def side_by_side[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with one of PyTorch's threads for each item. Small operations gain little from sharing them all."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield from pool.map(torch.inference_mode()(work), items)
    finally:
        torch.set_num_threads(threads)  # which is also what each new thread starts with


def fold_batch_norms[Network: nn.Module](network: Network) -> Network:
    """Merge each batch norm into the convolution that its module lists, and runs, just before it."""
    for module in list(network.eval().modules()):
        for (name, convolution), (norm_name, norm) in itertools.pairwise(list(module.named_children())):
            if isinstance(convolution, nn.Conv2d | nn.Conv3d) and isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
                setattr(module, name, fuse_conv_bn_eval(convolution, norm))
                setattr(module, norm_name, nn.Identity())
    return network
