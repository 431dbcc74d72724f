"""The shipped weights on simulated scans with known answers. None of these seeds was trained on."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from phantoms import chest_phantom
from ribvert.errors import InputError
from ribvert.evaluation.ribs import score_ribs
from ribvert.imaging.geometry import Grid, Y, Z, as_box
from ribvert.imaging.scan import Scan
from ribvert.learning.store import SHIPPED
from ribvert.ribs.pipeline import find_rib_roots, find_ribs
from ribvert.ribs.predict import RibModel


class Remembering(RibModel):
    """Runs the network once on each scan. A doubted header has it run on the same four turns of one chest."""

    def __init__(self):
        super().__init__(SHIPPED / "ribs")
        self.surveys, self.maps = {}, {}

    def survey(self, scan):
        if (key := scan.fingerprint()) not in self.surveys:
            self.surveys[key] = super().survey(scan)
        return self.surveys[key]

    def predict(self, scan, survey, progress, reach_mm):
        if (key := (scan.fingerprint(), survey, reach_mm)) not in self.maps:
            self.maps[key] = super().predict(scan, survey, progress, reach_mm)
        return self.maps[key]


def names(cage):
    return [rib.name for rib in cage.ribs]


def assert_same_ribs(cage, truth, ends_mm):
    assert names(cage) == names(truth)
    for rib, wanted in zip(cage.ribs, truth.ribs, strict=True):
        assert np.linalg.norm(rib.centerline[[0, -1]] - wanted.centerline[[0, -1]], axis=1).max() < ends_mm, rib.name


def slices(scan, start, stop):
    box = as_box((0, 0, start), (*scan.grid.shape[:2], stop))
    return Scan(voxels=scan.voxels[box], grid=scan.grid.cropped(box))


@pytest.fixture(scope="module")
def model():
    return Remembering()


@pytest.fixture(scope="module")
def found(chest, model):
    return find_ribs(chest.scan, model=model)


@pytest.fixture(scope="module")
def whole_body():
    return chest_phantom(seed=3, arms_down=True, head=True, cervical_ribs=True)


def test_every_rib_runs_from_its_head_to_its_front_end(chest, found):
    assert_same_ribs(found, chest.cage, ends_mm=12)
    score = score_ribs(chest.cage.label_map, found.label_map, found.grid)
    assert min(rib.dice for rib in score.ribs) > 0.75
    assert score.stray_ml == 0


def test_the_order_and_direction_of_the_stored_axes_change_nothing(chest, found):
    grid = chest.scan.grid
    affine = grid.index_to_lps[:, [2, 0, 1, 3]] * (-1, 1, -1, 1)
    affine[:3, 3] = grid.to_mm((0, grid.shape[1] - 1, grid.shape[2] - 1))
    voxels = np.ascontiguousarray(chest.scan.voxels[:, ::-1, ::-1].transpose(2, 0, 1))
    cage = find_ribs(Scan(voxels=voxels, grid=Grid(voxels.shape, affine)))
    assert_same_ribs(cage, found, ends_mm=4)
    assert np.mean(cage.label_map.transpose(1, 2, 0)[:, ::-1, ::-1] != found.label_map) < 1e-4


def test_planes_of_padding_change_nothing(chest, found, model):
    voxels = np.pad(chest.scan.voxels, ((3, 8), (0, 1), (9, 0)), constant_values=-3024)
    grid = chest.scan.grid.cropped(as_box((-3, 0, -9), np.add(chest.scan.grid.shape, (8, 1, 0))))
    cage = find_ribs(Scan(voxels=voxels, grid=grid), model=model)
    assert_same_ribs(cage, found, ends_mm=0.01)
    assert cage.grid is grid
    np.testing.assert_array_equal(cage.label_map[3:-8, :-1, 9:], found.label_map)


@pytest.mark.parametrize(
    "change",
    [Rotation.from_euler("xz", (20, 35), degrees=True).as_matrix(), np.array([[1, 0, 0], [0, 0.97, 0], [0, 0.26, 1]])],
    ids=["oblique", "gantry tilt"],
)
def test_a_slanted_grid_gives_the_same_ribs_on_that_grid(chest, change):
    upright = chest.scan.grid
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = 2 * change, upright.corners().mean(axis=0) - 2 * change @ (110, 100, 120)
    grid = Grid((220, 200, 240), affine)
    to_upright = grid.index_to_index(upright)
    voxels = ndimage.affine_transform(chest.scan.voxels, to_upright, output_shape=grid.shape, order=1, cval=-1000)
    truth = ndimage.affine_transform(chest.cage.label_map, to_upright, output_shape=grid.shape, order=0)
    cage = find_ribs(Scan(voxels=voxels, grid=grid))
    assert names(cage) == names(chest.cage)
    assert min(rib.dice for rib in score_ribs(truth, cage.label_map, grid).ribs) > 0.65


@pytest.mark.parametrize("lowest", [12, 6])
def test_the_roots_alone_get_the_same_numbers(whole_body, lowest):
    heads = {rib.name: rib.centerline[0] for rib in whole_body.cage.ribs}
    scan = whole_body.scan
    start = round(scan.grid.to_index(heads[f"rib_left_{lowest}"] - (0, 0, 70))[Z])
    roots = {rib.name: rib.centerline[0] for rib in find_rib_roots(slices(scan, start, scan.grid.shape[Z]))}
    for name in (f"rib_{side}_{number}" for side in ("left", "right") for number in range(1, lowest + 1)):
        assert np.linalg.norm(roots[name] - heads[name]) < 12, name


def test_skull_and_arms_are_not_ribs_and_cervical_ribs_are_extra(whole_body):
    cage = find_ribs(whole_body.scan)
    assert names(cage) == names(whole_body.cage)
    assert score_ribs(whole_body.cage.label_map, cage.label_map, cage.grid).stray_ml < 0.5
    assert "cervical rib" in cage.warnings[0]


def test_a_head_has_no_ribs(whole_body):
    top = np.flatnonzero(whole_body.cage.label_map.any(axis=(0, 1)))[-1]
    cage = find_ribs(slices(whole_body.scan, top + 12, whole_body.scan.grid.shape[2]))
    assert cage.ribs == ()
    assert "No ribs were found" in cage.warnings[0]
    assert not cage.label_map.any()


@pytest.mark.parametrize("pairs", [11, 13])
def test_another_number_of_pairs_is_counted_from_the_first_with_a_warning(pairs):
    phantom = chest_phantom(seed=4, pairs=pairs)
    cage = find_ribs(phantom.scan)
    assert names(cage) == names(phantom.cage)
    assert cage.warnings


@pytest.mark.parametrize(
    ("axes", "cause"), [((Y,), "front and back the"), ((Z,), "head and feet the"), ((Y, Z), "both")]
)
def test_a_header_that_contradicts_the_anatomy_is_refused(chest, model, axes, cause):
    with pytest.raises(InputError, match=cause):
        find_ribs(replace(chest.scan, grid=chest.scan.grid.mirrored(*axes)), model=model)
