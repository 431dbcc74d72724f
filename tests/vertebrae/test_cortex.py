from dataclasses import replace

import numpy as np

from ribvert.vertebrae.cortex import on_cortex
from ribvert.vertebrae.landmarks import axes, heights


def misplaced(truth, seed):
    return truth + np.random.default_rng(seed).uniform(-0.7, 0.7, (6, 1)) * axes(truth)[1]


def test_landmarks_settle_on_a_clean_cortex(spine):
    for seed, truth in enumerate(spine.bodies[:5]):
        np.testing.assert_allclose(heights(on_cortex(misplaced(truth, seed), spine.scan)), heights(truth), rtol=0.015)


def test_they_stay_where_there_is_none(spine):
    body = spine.bodies[2]
    noise = np.random.default_rng(0).normal(100, 80, spine.scan.grid.shape)
    for voxels in (noise, np.zeros_like(noise)):
        np.testing.assert_allclose(on_cortex(body, replace(spine.scan, voxels=voxels)), body, atol=0.02)
    np.testing.assert_array_equal(on_cortex(body + 500, spine.scan), body + 500)
