"""Landmarks from masks, and their way through augmentation and warps."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage.draw import polygon2mask

from ribvert.vertebrae.augmentation import augmented
from ribvert.vertebrae.deformity import SHARES, Collapse
from ribvert.vertebrae.examples import Example
from ribvert.vertebrae.landmarks import axes, heights
from ribvert.vertebrae.outlines import landmarks_from_masks


@pytest.fixture
def drawn(body):
    return lambda **shape: body(**shape)[:, 1:] * (1, -1) + 100


@pytest.mark.parametrize("tilt", [-25, 0, 35])
def test_masks_give_back_their_landmarks(drawn, tilt):
    sin, cos = np.sin(np.radians(tilt)), np.cos(np.radians(tilt))
    shapes = {-45: (36, 33, 36), 0: (20, 26, 36), 45: (38, 35, 32)}
    truth = np.array([drawn(y=at * sin, z=-at * cos, heights=own, tilt=tilt, depth=50) for at, own in shapes.items()])
    found = landmarks_from_masks([polygon2mask((200, 200), body[[0, 1, 2, 5, 4, 3], ::-1]) for body in truth])
    assert np.linalg.norm(found - truth, axis=-1).max() < 2.2
    np.testing.assert_allclose(heights(found), heights(truth), atol=2)


@pytest.mark.parametrize("seed", range(12))
def test_every_landmark_stays_on_its_own_anatomy(drawn, seed):
    landmarks, (rows, columns) = drawn(heights=(20, 24, 30), tilt=10), np.indices((210, 190))
    widths = np.linspace(1.5, 2.5, 6)  # which tell the spots apart
    spots = sum(
        0.6 * np.exp(-0.5 * ((columns - x) ** 2 + (rows - y) ** 2) / w**2)
        for (x, y), w in zip(landmarks, widths, strict=True)
    )
    example = Example(
        pixels=torch.from_numpy(spots).float(),
        landmarks=landmarks[None],
        sacral=np.array([False]),
        unknown=torch.from_numpy(rows < 50),
        modality="MR",
        body_px=34,
    )
    result = augmented(example, np.random.default_rng(seed))
    pixels = result.pixels.nan_to_num(0).numpy()
    parts, _ = ndimage.label(pixels > 0.3 * pixels.max())
    inside = [(x, y) for x, y in result.landmarks[0] if 6 < x < pixels.shape[1] - 7 and 6 < y < len(pixels) - 7]
    own = [parts[round(y), round(x)] for x, y in inside]
    np.testing.assert_allclose(
        np.array(ndimage.center_of_mass((pixels - 0.3 * pixels.max()).clip(0), parts, own))[:, ::-1], inside, atol=0.1
    )
    assert (np.diff(ndimage.sum_labels(pixels, parts, own)) > 0).all()
    assert 0.5 * 210 <= pixels.shape[0] <= 210
    assert 0.7 * 190 <= pixels.shape[1] <= 190


@pytest.mark.parametrize("shape", SHARES)
@pytest.mark.parametrize("seed", range(4))
def test_a_warp_takes_a_known_share_of_each_height(drawn, shape, seed):
    random = np.random.default_rng(seed)
    body, loss = drawn(heights=(27, 24, 28), tilt=random.uniform(-30, 30)), random.uniform(0.1, 0.7)
    collapse = Collapse.draw(body, shape, loss, random)
    np.testing.assert_allclose(1 - heights(collapse.moved(body)) / heights(body), collapse.losses, atol=1e-6)
    assert collapse.losses[list(SHARES).index(shape)] == loss

    points = random.uniform(0, 200, (200, 2))
    np.testing.assert_allclose(collapse.source(collapse.moved(points)), points, atol=1e-6)
    neighbour = drawn(heights=(27, 24, 28)) - 100
    neighbour = neighbour @ axes(body) + 100 - 38 * axes(body)[1]
    np.testing.assert_allclose(heights(collapse.moved(neighbour)), heights(neighbour), atol=1e-6)
