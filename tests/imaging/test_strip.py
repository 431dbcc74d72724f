import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from ribvert.imaging.geometry import Grid
from ribvert.imaging.polyline import nearest_place, smoothed
from ribvert.imaging.resample import centres_mm
from ribvert.imaging.separable import filtered, gaussian, lanczos
from ribvert.imaging.strip import Strip

LIMITS = (-1e4, 1e4)


def arc(turn, radius_mm=30.0, sections=70):
    """A strip round a circle: along it, away from its middle, and along its axis."""
    angle = np.arange(sections) * 0.8 / radius_mm
    outward = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
    axes = np.stack([np.cross((0, 0, 1), outward), outward, np.tile((0, 0, 1), (sections, 1))], axis=1)
    return Strip(radius_mm * outward @ turn.T, axes @ turn.T, 0.8)


@pytest.mark.parametrize("seed", range(6))
def test_a_spot_is_read_where_its_box_says_on_any_grid(seed):
    random = np.random.default_rng(seed)
    strip = arc(Rotation.random(random_state=seed).as_matrix())
    axes = (
        Rotation.random(random_state=seed + 50).as_matrix() * random.uniform(0.45, 1.5, 3) * random.choice([-1, 1], 3)
    )
    shape = np.ceil(40 / np.linalg.norm(axes, axis=0))
    local = np.array([[random.uniform(15, 40), *random.uniform(-4, 4, 2)]])
    spot, _ = strip.boxes_to_mm(local, np.ones((1, 3)))
    grid = Grid.from_axes(shape, axes, spot[0] - axes @ shape / 2)
    voxels = 1000 * np.exp(-0.5 * ((centres_mm(grid).numpy() - spot) ** 2).sum(axis=-1) / 1.5**2)

    image = strip.read(voxels, grid, 24, LIMITS).numpy()
    middle = np.average(np.argwhere(image > 200), axis=0, weights=image[image > 200] - 200)
    np.testing.assert_allclose((middle - (0, 11.5, 11.5)) * 0.8, local[0], atol=0.2)
    np.testing.assert_allclose(strip.boxes_from_mm(spot, np.ones((1, 3)))[0], local, atol=0.1)


def test_a_box_turns_with_the_strip():
    """At its start the arc runs along y, with x across it."""
    strip = arc(np.eye(3))
    centres, sizes = strip.boxes_to_mm(np.array([[0.0, 2, -3]]), np.array([[20.0, 8, 14]]))
    np.testing.assert_allclose([*centres[0], *sizes[0]], [32, 0, -3, 8, 20, 14], atol=1e-9)
    np.testing.assert_allclose(strip.boxes_from_mm(centres, sizes)[1], [[20, 8, 14]], atol=1e-9)


def test_a_thin_cortex_is_not_beaded_by_the_voxels():
    """Linear interpolation makes this slanting plate a third dimmer between voxels than on them."""
    grid, normal = Grid.upright((70, 30, 30), 0.9), np.array([0.1, 1, 0]) / np.hypot(0.1, 1)
    voxels = 1000 * np.exp(-0.5 * (centres_mm(grid).numpy() @ normal / 0.6) ** 2)
    along = np.cross(normal, (0, 0, 1))
    strip = Strip(np.outer(np.arange(-25, 25, 0.8), along), np.tile([along, normal, (0, 0, 1)], (63, 1, 1)), 0.8)
    ridge = strip.read(voxels, grid, 5, LIMITS)[:, 2, 2]
    assert ridge.min() > 0.88 * ridge.max()


def test_beyond_the_scan_its_edge_continues():
    image = arc(np.eye(3)).read(np.full((4, 4, 4), 70, np.int16), Grid.upright((4, 4, 4), 1, (500, 0, 0)), 8, LIMITS)
    np.testing.assert_allclose(image, 70, atol=0.01)


def test_filters_keep_a_level_and_move_a_spot():
    np.testing.assert_allclose(
        filtered(torch.ones(8, 6, 4), [gaussian(4, 0.5, 2), lanczos(6, 2, 1.3), gaussian(4, 2.0)]), 1, atol=1e-5
    )
    assert int((lanczos(20, 1, 1.0, 3.0) @ torch.eye(20)[8]).argmax()) == 11


def test_smoothing_keeps_a_bend_and_drops_a_wobble():
    bend = arc(np.eye(3), sections=100).centres[::4]
    wobble = np.outer((-1.0) ** np.arange(len(bend)), (0, 0, 1))
    assert np.linalg.norm(smoothed(bend + wobble, 3) - bend, axis=1)[3:-3].max() < 0.2


def test_the_nearest_place_on_a_line():
    line = np.array([[0.0, 0, 0], [10, 0, 0], [10, 10, 0]])
    assert nearest_place(line, np.array([13.0, 6, 4])) == pytest.approx((5, 16))
    assert nearest_place(line, np.array([-2.0, 0, 0])) == pytest.approx((2, 0))
