from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.models.detection import KeypointRCNN

from ribvert.learning.loop import Schedule
from ribvert.vertebrae import heatmaps, training
from ribvert.vertebrae.examples import Example
from ribvert.vertebrae.model import VertebraModel
from ribvert.vertebrae.network import LandmarkNet
from ribvert.vertebrae.plan import PRESETS
from ribvert.vertebrae.training import train_vertebrae


@pytest.fixture
def example(spine_picture):
    pixels, landmarks = spine_picture
    return Example(
        pixels=torch.from_numpy(pixels / 255),
        landmarks=landmarks,
        sacral=np.arange(6) == 5,
        unknown=torch.zeros(pixels.shape, dtype=torch.bool),
        modality="CT",
        body_px=55,
    )


def test_peaks_are_read_far_below_a_bin():
    truth = torch.from_numpy(np.random.default_rng(0).uniform(6, 50, (50, 2))).float()
    maps = heatmaps.around(truth, 56, heatmaps.TARGET_BINS, 2)
    stray = 0.4 * heatmaps.around((truth + 25) % 56, 56, 2, 2)
    assert (heatmaps.peaks(maps + stray) - truth).abs().max() < 0.02


def test_the_loss_is_least_at_the_exact_place():
    region, point = torch.tensor([[10.0, 20, 66, 76]]), torch.tensor([[[30.3, 41.8]]])
    logits = heatmaps.around(heatmaps.to_bins(point, region, 56), 56, heatmaps.TARGET_BINS, 2).log()
    exact, off = (heatmaps.landmark_losses(logits, point + shift, region) for shift in (0, 0.3))
    assert exact[0] < off[0]
    assert exact[1] < 1e-4 < 0.2 < off[1]


def test_a_wide_peak_does_not_hide_its_error():
    region, point = torch.tensor([[0.0, 0, 56, 56]]), torch.tensor([[[28.0, 28]]])
    logits = heatmaps.around(heatmaps.to_bins(point + 2, region, 56), 56, 5, 2).log()
    assert heatmaps.landmark_losses(logits, point, region)[1] > 1.5


def test_an_unlabelled_body_is_not_taught_as_background():
    network, unknown = LandmarkNet(PRESETS["compact"]), torch.zeros(100, 100, dtype=torch.bool)
    unknown[:40] = True
    anchors = torch.tensor([[10.0, 5, 40, 35], [10, 50, 40, 80], [60, 50, 90, 80]])
    (labels,), _ = network.rpn.assign_targets_to_anchors([anchors], [{"boxes": anchors[1:2], "unknown": unknown}])
    assert labels.tolist() == [-1, 1, 0]


def test_the_paper_preset_has_the_papers_sizes_takes_a_step_and_runs(example, tmp_path):
    plan = PRESETS["paper"]
    network = LandmarkNet(replace(plan, window=(384, 384)))  # the window sets no layer's size, only a step's time
    heads = network.roi_heads
    assert isinstance(network, KeypointRCNN)
    assert (heads.fg_bg_sampler.batch_size_per_image, network.rpn.post_nms_top_n()) == (256, 1000)
    assert (heads.box_head.fc6.in_features, heads.box_head.fc7.out_features) == (12544, 1024)
    assert (plan.optimiser, plan.learning_rate, plan.augmentations) == ("nesterov", 1e-4, 5)
    with torch.no_grad():
        pyramid = network.features(torch.rand(1, *plan.window))
    assert [level.shape[1:] for level in pyramid.values()] == [(256, side, side) for side in (200, 100, 50, 25, 13)]

    before = heads.keypoint_predictor.kps_score_lowres.weight.clone()
    (checkpoint,) = train_vertebrae(network, [example], Schedule(steps=1), tmp_path, batch_size=1)
    assert np.isfinite(list(checkpoint.losses.values())).all()
    assert not torch.equal(heads.keypoint_predictor.kps_score_lowres.weight, before)
    (sightings,) = VertebraModel(tmp_path).look(example.pixels[None, :256, :256].float())
    assert sightings[0].namings.shape == (8, 6, 2)


def test_five_augmentations_of_an_image_are_all_that_training_sees(example, tmp_path, monkeypatch):
    seen, augment = set(), training.augmented

    def noting(*arguments):
        result = augment(*arguments)
        seen.add(result.landmarks.tobytes())
        return result

    monkeypatch.setattr(training, "augmented", noting)
    network = LandmarkNet(replace(PRESETS["compact"], augmentations=5, window=(64, 64)))
    list(train_vertebrae(network, [example], Schedule(steps=5), tmp_path))
    assert len(seen) == 5


def test_training_lowers_the_loss_and_takes_pictures_with_no_bodies(example, tmp_path):
    torch.manual_seed(0)
    empty = replace(
        example,
        landmarks=np.zeros((0, 6, 2)),
        sacral=np.zeros(0, bool),
        pixels=example.pixels[:, :100],
        unknown=example.unknown[:, :100],
    )
    network, schedule = (
        LandmarkNet(replace(PRESETS["compact"], window=(128, 96))),
        Schedule(steps=30, warmup_steps=3, checkpoint_steps=10, settled_share=0),
    )
    first, _, last = train_vertebrae(network, [example, empty], schedule, tmp_path, weights=[2, 1], batch_size=2)
    assert last.losses["near_kp"] < 0.9 * first.losses["near_kp"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums are not repeatable")
def test_workers_change_no_weight_even_in_a_run_that_was_stopped(example, tmp_path):
    def start(name, workers):
        torch.manual_seed(0)
        network = LandmarkNet(replace(PRESETS["compact"], window=(96, 96)))
        schedule = Schedule(steps=3, checkpoint_steps=1, workers=workers)
        return network, train_vertebrae(network, [example], schedule, tmp_path / name, batch_size=2)

    alone, run = start("alone", 0)
    list(run)
    next(start("helped", 2)[1])
    helped, run = start("helped", 2)
    assert [checkpoint.step for checkpoint in run] == [2, 3]
    torch.testing.assert_close(helped.state_dict(), alone.state_dict(), rtol=0, atol=0)
