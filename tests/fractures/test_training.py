"""Both presets, from boxes on a scan to a model that runs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from ribvert.fractures.detect import FractureModel
from ribvert.fractures.examples import labelled_examples
from ribvert.fractures.finding import MarkedBox
from ribvert.fractures.network import ProposalNet, windows
from ribvert.fractures.patches import PatchSampler
from ribvert.fractures.plan import PRESETS, FracturePlan
from ribvert.fractures.simulation.lessons import coarse_lessons, lessons
from ribvert.fractures.training import train_fractures
from ribvert.imaging.polyline import nearest_place
from ribvert.learning.loop import Schedule

SPOT = np.array([1.0, -14, 2])


@pytest.fixture(scope="module")
def marked(tube):
    """The tube with a metal bead where a reader's box, which has no type, is centred."""
    subject = tube.copy()
    i, j, k = np.rint(subject.grid.to_index(SPOT)).astype(int)
    subject.voxels[i - 1 : i + 2, j - 1 : j + 2, k - 1 : k + 2] = 3000
    subject.voxels[subject.voxels < 3000] //= 4
    return subject, MarkedBox(center=subject.grid.to_mm((i, j, k)), size=np.array([12.0, 20, 16]))


def test_the_paper_preset_is_the_papers():
    plan = PRESETS["paper"]
    network = ProposalNet(plan).eval()
    assert (plan.length, plan.width, plan.optimiser, plan.straighten) == (80, 80, "adam", False)
    assert [type(layer) for layer in network.blocks] == [nn.Conv3d, nn.BatchNorm3d, nn.ReLU] * len(plan.channels)
    with torch.inference_mode():
        proposals = network(windows(torch.zeros(1, 80, 80, 80), torch.float32))
    assert proposals.offsets.shape == (1, 20**3 * 21, 6)
    assert FracturePlan.from_json(plan.to_json()) == plan


@pytest.mark.parametrize("preset", PRESETS)
def test_a_box_stays_on_its_fracture_through_every_augmentation(marked, preset):
    (subject, box), plan, random = marked, PRESETS[preset], np.random.default_rng(0)
    examples = list(labelled_examples(subject.scan, subject.ribs, [box], plan, random))
    batch = PatchSampler(plan).batch(examples, random)
    assert sum(seen.any() for seen in batch.seen) >= 8
    for hu, boxes, seen, types in zip(batch.hu, batch.boxes, batch.seen, batch.types, strict=True):
        if seen.any():
            bead = (hu > 0.7 * hu.max()).nonzero().float().mean(dim=0) - torch.tensor([0, 1, 1]) * (plan.width - 1) / 2
            np.testing.assert_allclose(bead * plan.voxel_mm, boxes[0, :3], atol=0.9)
            assert types.tolist() == [-1]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_takes_training_steps_on_a_readers_boxes_and_runs(marked, tmp_path, preset):
    (subject, box), plan = marked, PRESETS[preset]
    examples = list(labelled_examples(subject.scan, subject.ribs, [box], plan, np.random.default_rng(0)))[-4:]
    torch.manual_seed(0)
    network = ProposalNet(plan)
    before = network.blocks[0].weight.clone()
    (checkpoint,) = train_fractures(network, examples, Schedule(steps=2, warmup_steps=1), tmp_path, batch_size=1)
    assert all(0 < loss < 100 for loss in checkpoint.losses.values())
    assert not torch.equal(network.blocks[0].weight.cpu(), before)

    short = replace(subject.ribs[0], centerline=subject.ribs[0].centerline[18:24])
    model = FractureModel(tmp_path)
    assert model.search(subject.scan, short, threshold=0.5) == []  # two steps leave every score near its prior
    cells = np.array([plan.length, plan.width, plan.width]) // plan.stride
    middle = torch.tensor([np.ravel_multi_index(cells // 2, cells)], device=model.device)
    model.network.score.register_forward_hook(lambda _, __, logits: logits.index_fill(1, middle, 50))
    found = model.search(subject.scan, short, threshold=0.5)
    assert found
    assert all(nearest_place(subject.ribs[0].centerline, one.center)[0] < 8 for one in found)


def test_the_network_learns_a_box_from_examples(marked, tmp_path):
    subject, box = marked
    plan = replace(PRESETS["compact"], channels=(16, 32, 32), strides=(2, 2, 1), length=40, width=24)
    random = np.random.default_rng(0)
    examples = [one for _ in range(4) for one in labelled_examples(subject.scan, subject.ribs, [box], plan, random)]
    torch.manual_seed(0)
    list(train_fractures(ProposalNet(plan), examples, Schedule(steps=200, warmup_steps=5), tmp_path, 1e-2, 8))
    best = max(FractureModel(tmp_path).search(subject.scan, subject.ribs[0], threshold=0.2), key=lambda one: one.score)
    np.testing.assert_allclose(best.center, box.center, atol=3)
    np.testing.assert_allclose(best.size, box.size, rtol=0.3)


def test_lessons_have_broken_and_whole_ribs_of_one_shape(tube):
    random, plan = np.random.default_rng(0), PRESETS["compact"]
    made = [one for turn in range(10) for one in lessons(tube, plan, random, regrow=turn == 0)]
    made += [one for _ in range(3) for one in coarse_lessons(tube, plan, random)]
    assert {one.hu.shape for one in made} == {(64, 32, 32)}
    assert {0, 1} <= {len(one.boxes) for one in made}
