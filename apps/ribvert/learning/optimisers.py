"""Optimisers for the training loop."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


def muon_with_adam(network: nn.Module, learning_rate: float, weight_decay: float) -> list[Optimizer]:
    """Muon for the kernels of a channels-last 3D network, and Adam for its other parameters."""
    kernels = [weight for weight in network.parameters() if weight.shape[2:].numel() > 1]
    others = [weight for weight in network.parameters() if weight.shape[2:].numel() == 1]

    def rows(kernel: Tensor) -> Tensor:
        return kernel.movedim(1, -1).flatten(1)

    # Muon takes matrices only, so it gets views of the kernels' own memory.
    matrices = [kernel.detach().movedim(1, -1).view(len(kernel), -1) for kernel in kernels]

    def hand_over_gradients(*_: object) -> None:
        for kernel, matrix in zip(kernels, matrices, strict=True):
            matrix.grad = None if kernel.grad is None else rows(kernel.grad)

    muon = torch.optim.Muon(matrices, learning_rate, weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    muon.register_step_pre_hook(hand_over_gradients)
    return [muon, torch.optim.Adam(others, learning_rate)]
