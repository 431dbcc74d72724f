import itertools

import pytest
import torch
from torch import nn

from ribvert.learning import store
from ribvert.learning.loop import Schedule, train
from ribvert.learning.optimisers import muon_with_adam

SCHEDULE = Schedule(steps=40, warmup_steps=4, checkpoint_steps=10)


def start(state_file):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv3d(2, 4, 3, padding=1), nn.BatchNorm3d(4), nn.Conv3d(4, 1, 1))
    network.to(memory_format=torch.channels_last_3d)

    def losses(random):
        image = torch.randn(2, 2, 6, 6, 6) * random.uniform(0.5, 1.5)
        return {"error": (network(image) - image[:, :1]).square().mean()}

    return network, train(network, muon_with_adam(network, 0.05, 0.01), losses, SCHEDULE, state_file)


def test_training_lowers_the_loss_and_moves_every_kernel(tmp_path):
    network, run = start(tmp_path / "state")
    before = network[0].weight.clone()
    checkpoints = list(run)
    assert [checkpoint.step for checkpoint in checkpoints] == [10, 20, 30, 40]
    assert checkpoints[-1].losses["error"] < checkpoints[0].losses["error"] / 4
    assert (network[0].weight - before).abs().max() > 0.1


def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    whole, run = start(tmp_path / "whole")
    list(run)
    list(itertools.islice(start(tmp_path / "broken")[1], 2))
    resumed, run = start(tmp_path / "broken")
    assert [checkpoint.step for checkpoint in run] == [30, 40]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_loss_that_is_not_a_number_stops_before_anything_is_saved(tmp_path):
    network = nn.Linear(1, 1)
    losses = lambda _: {"error": network(torch.tensor([float("nan")])).sum()}  # noqa: E731
    with pytest.raises(RuntimeError, match="non-finite"):
        list(train(network, [torch.optim.Adam(network.parameters())], losses, SCHEDULE, tmp_path / "state"))
    assert not list(tmp_path.iterdir())


def test_weights_that_do_not_fit_the_network_are_an_error(tmp_path):
    store.save_model(tmp_path, nn.Linear(2, 2, bias=False), "{}")
    with pytest.raises(RuntimeError, match="Missing key"):
        store.load_weights(tmp_path, nn.Linear(2, 2))
