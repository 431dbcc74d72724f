"""Making a trained network quicker to run."""

from typing import TypeVar

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


def fold_batch_norms(network: Network) -> Network:
    """Merge each batch norm into the convolution before it, in a network whose sequences are Conv-BN-ReLU blocks."""
    for stack in list(network.eval().modules()):
        if isinstance(stack, nn.Sequential):
            for at in range(0, len(stack), 3):
                stack[at], stack[at + 1] = fuse_conv_bn_eval(stack[at], stack[at + 1]), nn.Identity()  # type: ignore[type-var,arg-type]
    return network
