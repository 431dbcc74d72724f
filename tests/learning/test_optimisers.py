import pytest
import torch

from ribvert.learning.optimisers import MOMENTUM, KernelMuon


@pytest.mark.parametrize("shape", [(8, 6, 3, 3), (24, 1, 3, 3), (6, 4, 3, 3, 3)])
def test_muon_moves_a_kernel_as_pytorchs_moves_its_matrix(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    kernel, matrix = start.clone(), start.flatten(1).clone()
    ours = KernelMuon([kernel], 0.01, 0.05)
    theirs = torch.optim.Muon([matrix], 0.01, 0.05, momentum=MOMENTUM, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        kernel.grad = torch.randn(shape)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.05 * (kernel - start).norm()


def test_a_gradient_of_low_rank_gives_a_step_of_the_usual_size():
    torch.manual_seed(0)
    kernel = torch.zeros(256, 256, 3, 3)
    kernel.grad = (torch.randn(256, 1) * torch.randn(2304)).view(kernel.shape)
    KernelMuon([kernel], 1, 0).step()
    assert torch.linalg.matrix_norm(kernel.flatten(1), 2) / (0.2 * 48) == pytest.approx(1, abs=0.35)
