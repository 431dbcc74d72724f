import pytest
import torch
from torch import nn

from ribvert.learning import winograd


@pytest.mark.parametrize(("step", "padded"), [(1, True), (1, False), (3, True), (3, False)])
@pytest.mark.parametrize("depth", [7, 8, 13, 30])
@pytest.mark.parametrize("outputs", [5, 6])
@torch.inference_mode()
def test_it_is_the_same_convolution(step, padded, depth, outputs, monkeypatch):
    monkeypatch.setattr(winograd, "SLAB_VALUES", 800)
    torch.manual_seed(depth)
    convolution, image = nn.Conv3d(5, outputs, 3, padding=step * padded, dilation=step), torch.randn(2, 5, depth, 9, 8)
    wanted, image = convolution(image).relu(), image.contiguous(memory_format=torch.channels_last_3d)
    torch.testing.assert_close(winograd.WinogradReLU(convolution)(image), wanted, atol=1e-4, rtol=0)
