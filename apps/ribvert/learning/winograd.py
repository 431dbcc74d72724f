"""A 3 x 3 x 3 convolution and its ReLU in half the multiplications, for CPUs that compute in float32.

Winograd's F(4, 3) along the first axis gives four planes from six 2D convolutions, where the plain way takes twelve.
The result differs only by rounding. A few planes are done at a time, so that they stay in the cache.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

PLANES, SEEN = 4, 6
SLAB_VALUES = 1 << 19
FEWEST_CHANNELS = 32  # with fewer, mixing the planes costs more than it saves
# Toom-Cook at the points 0, 1, -1, 2, -2 and infinity.
_POINTS = torch.tensor([0.0, 1, -1, 2, -2], dtype=torch.float64)


def _powers(count: int) -> Tensor:
    return torch.cat([_POINTS[:, None] ** torch.arange(count), torch.eye(count)[-1:]])


_TO_KERNELS, _TO_PLANES, _FROM_PLANES = _powers(3), _powers(PLANES).T.float(), _powers(SEEN).inverse().T.float()


def use_winograd(network: nn.Module) -> None:
    """In each of its stacks of convolution, folded batch norm and ReLU, wherever that is quicker."""
    for stack in [one for one in network.modules() if isinstance(one, nn.Sequential)]:
        for at, layer in enumerate(stack):
            if isinstance(layer, nn.Conv3d) and _gains(layer):
                stack[at], stack[at + 2] = WinogradReLU(layer), nn.Identity()


def _gains(layer: nn.Conv3d) -> bool:
    is_plain = layer.weight.is_cpu and layer.weight.dtype == torch.float32
    return is_plain and layer.kernel_size[0] == 3 and layer.in_channels >= FEWEST_CHANNELS


class WinogradReLU(nn.Module):
    """It may overwrite its input, as fresh memory for a large image costs a fifth of the time."""

    def __init__(self, convolution: nn.Conv3d) -> None:
        super().__init__()
        self.step, self.padding = convolution.dilation[0], int(convolution.padding[0])
        kernels = torch.einsum("tk,oikyx->toiyx", _TO_KERNELS, convolution.weight.detach().double()).float()
        self.kernels = [one.contiguous(memory_format=torch.channels_last) for one in kernels]
        # Every plane takes the second product once, so that one carries the bias.
        self.biases = [convolution.bias if at == 1 else None for at in range(SEEN)]

    def forward(self, image: Tensor) -> Tensor:
        source = image.movedim(1, -1).contiguous()
        shape = len(source), *(size + 2 * (self.padding - self.step) for size in image.shape[2:]), len(self.kernels[0])
        result = source if source.shape == shape else source.new_empty(shape)
        count = PLANES * max(SLAB_VALUES // source[0, 0].numel(), 1)
        for one, phase in itertools.product(range(len(source)), range(min(self.step, shape[1]))):
            planes, slabs = source[one, phase :: self.step], result[one, phase :: self.step].split(count)
            sums = (self._sums(slab, planes, at * count - self.padding // self.step) for at, slab in enumerate(slabs))
            # Each slab is written only once the next, which needs its last plane, has been read.
            for slab, (own, _) in zip(slabs, itertools.pairwise(itertools.chain(sums, [planes])), strict=True):
                torch.clamp(own, min=0, out=slab)
        return result.movedim(-1, 1)

    def _sums(self, target: Tensor, planes: Tensor, first: int) -> Tensor:
        groups = -(-len(target) // PLANES)
        needed, before = groups * PLANES + 2, max(-first, 0)
        seen = planes[first + before : first + needed].flatten(1)
        if len(seen) < needed:
            seen = functional.pad(seen, (0, 0, before, needed - before - len(seen)))
        mixed = seen.new_empty(SEEN, groups, *planes.shape[1:])
        windows = seen.unfold(0, SEEN, PLANES).transpose(1, 2)
        torch.bmm(_FROM_PLANES.expand(groups, -1, -1), windows, out=mixed.flatten(2).transpose(0, 1))
        products = [
            functional.conv2d(own.movedim(-1, 1), kernel, bias, 1, self.padding, self.step).movedim(1, -1).flatten(1)
            for own, kernel, bias in zip(mixed, self.kernels, self.biases, strict=True)
        ]
        sums = torch.bmm(_TO_PLANES.expand(groups, -1, -1), torch.stack(products, dim=1))
        return sums.view(-1, *target.shape[1:])[: len(target)]
