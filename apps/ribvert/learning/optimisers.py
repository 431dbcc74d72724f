"""Optimisers for the training loop."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

MOMENTUM = 0.9
ADAM_LIKE = 0.2  # the usual root mean square of Adam's steps, so that one learning rate suits both
QUINTIC, ROUNDS = (3.4445, -4.775, 2.0315), 5  # Jordan et al.'s polynomial, which takes singular values towards 1


def muon_with_adam(network: nn.Module, learning_rate: float, weight_decay: float) -> list[Optimizer]:
    """Muon for a network's kernels, and Adam for its other parameters."""
    kernels = [weight for weight in network.parameters() if weight.shape[2:].numel() > 1]
    others = [weight for weight in network.parameters() if weight.shape[2:].numel() == 1]
    return [KernelMuon(kernels, learning_rate, weight_decay), torch.optim.Adam(others, learning_rate)]


class KernelMuon(Optimizer):
    """PyTorch's Muon takes matrices only, and always computes in bfloat16, which costs most CPUs seconds a step."""

    def __init__(self, kernels: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in (one for one in group["params"] if one.grad is not None):
            gradient = kernel.grad.movedim(1, -1)
            mean = self.state[kernel].setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 1 - MOMENTUM)
            change = _orthogonal(gradient.lerp(mean, MOMENTUM).flatten(1))
            rate = group["lr"] * ADAM_LIKE * max(change.shape) ** 0.5
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(change.reshape(gradient.shape).movedim(-1, 1), alpha=rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    """The same singular vectors with values near 1. The rounds need only the small Gram matrix."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    gram, identity = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    total = identity
    for _ in range(ROUNDS):
        factor = QUINTIC[0] * identity + QUINTIC[1] * gram + QUINTIC[2] * gram @ gram
        total, gram = factor @ total, factor @ gram @ factor
    return total @ matrix
