import numpy as np
import pytest
import torch

from ribvert.imaging.geometry import as_box
from ribvert.imaging.resample import coverage, resample
from ribvert.imaging.scan import Scan
from ribvert.learning.loop import Schedule
from ribvert.ribs import network as net
from ribvert.ribs.examples import prepare
from ribvert.ribs.patches import PatchSampler
from ribvert.ribs.pipeline import shipped_model
from ribvert.ribs.plan import PRESETS, RibPlan
from ribvert.ribs.predict import RibModel
from ribvert.ribs.training import train_ribs


@pytest.fixture(scope="module")
def example(chest):
    return prepare(chest.scan, chest.cage.label_map, 1.5)


@pytest.mark.parametrize("plan", PRESETS.values(), ids=PRESETS)
def test_each_preset_has_three_levels_and_four_classes(plan, example):
    assert plan.spacings_mm == (6, 3, 1.5)
    assert RibPlan.from_json(plan.to_json()) == plan
    patches = PatchSampler(plan).draw(example, np.random.default_rng(0))
    with torch.no_grad():
        outputs = net.FovealNet(plan).eval()([net.windows(patch.hu[None], torch.float32) for patch in patches])
    assert [output.shape[2:] for output in outputs] == [patch.rib.shape for patch in patches]
    assert [net.BACKGROUND, net.FIRST, net.TWELFTH, net.INTERMEDIATE] == [0, 1, 2, 3]


def test_the_quick_dilated_convolution_is_torchs_own():
    convolution = net.FovealNet(PRESETS["compact"]).coarse.after[0]
    image = torch.randn(2, 32, 6, 9, 12)
    torch.testing.assert_close(convolution.train()(image), convolution.eval()(image), atol=1e-4, rtol=0)


def test_tiles_give_what_one_pass_over_the_volume_gives(chest):
    box = as_box((0, 0, 90), (*chest.scan.grid.shape[:2], 140))  # still several tiles along each axis
    scan, model = Scan(voxels=chest.scan.voxels[box], grid=chest.scan.grid.cropped(box)), shipped_model()
    found = model.predict(scan, model.survey(scan), lambda _: None)
    fine = found.grid.grown(model.plan.fine.margin)
    grids = [fine.coarsened(4).grown(16), fine.coarsened(2).grown(2), fine]
    images = [resample(scan.voxels, scan.grid, grid, limits=net.HU_LIMITS) for grid in grids]
    images = [hu.where(coverage(scan.grid, grid), net.OUTSIDE_HU) for hu, grid in zip(images, grids, strict=True)]
    with torch.inference_mode():
        output = model.network([net.windows(hu[None].to(model.device), model.dtype) for hu in images])[-1]
    whole, tiled = net.rib_logit(output)[0].cpu() > 0, found.probability[0] > 0.5
    assert (whole != tiled).sum() < 0.02 * tiled.sum()


def test_centrelines_and_spine_are_recovered_from_a_label_map(chest, example):
    for rib in chest.cage.ribs:
        distances = np.linalg.norm(example.centrelines[rib.value][:, None] - rib.centerline, axis=2).min(axis=1)
        assert np.median(distances) < 1.5
    heads = np.array([rib.centerline[0] for rib in chest.cage.ribs])
    assert np.linalg.norm(example.spine[::-1] - (heads[:12] + heads[12:]) / 2, axis=1).max() < 6


def test_patches_are_labelled_where_the_bone_is(example):
    sampler, random = PatchSampler(PRESETS["compact"]), np.random.default_rng(0)
    inside, outside = [], []
    for _ in range(40):
        fine = sampler.draw(example, random)[-1]
        hu = net.centre_crop(fine.hu, fine.rib.shape)
        assert hu.isfinite().all()
        assert (hu[fine.known] >= net.HU_LIMITS[0]).all()
        inside.append(hu[fine.known & (fine.rib > 0.9)])
        outside.append(hu[fine.known & (fine.rib < 0.1) & (fine.value > 0)])
    assert torch.cat(inside).median() > torch.cat(outside).median() + 100


def test_training_leaves_a_model_that_loads(tmp_path, example):
    torch.manual_seed(0)
    schedule = Schedule(steps=8, warmup_steps=1, checkpoint_steps=4)
    first, last = train_ribs(net.FovealNet(PRESETS["compact"]), [(example, 1)], schedule, tmp_path)
    assert sum(last.losses.values()) < sum(first.losses.values())
    assert RibModel(tmp_path).plan == PRESETS["compact"]
