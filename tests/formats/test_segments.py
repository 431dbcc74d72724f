"""Reading submitted label maps, and landmarks and boxes as ITK-SNAP and OHIF have them."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ribvert import InputError
from ribvert.formats.dots import VALUES
from ribvert.formats.itk_snap import DESCRIPTIONS, DOTS, IMAGE, export_landmarks
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.masks import mask_of
from ribvert.formats.rois import Roi
from ribvert.formats.scene import Scene
from ribvert.formats.segments import painted_task, read_segments, rib_map, scene_of
from ribvert.imaging.geometry import Grid
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.scan import Scan
from ribvert.phantoms.spine import LEVELS

AXES = Rotation.from_euler("xz", (10, 25), degrees=True).as_matrix() * (0.7, 0.9, 2.5)
GRID = Grid.from_axes((5, 6, 7), AXES, (-20, 30, -400))
SEGMENTS = np.random.default_rng(0).integers(3, size=GRID.shape, dtype=np.uint8)


def names(*listed):
    return [{"name": name, "idx": 9} for name in listed]


def read_ribs(path, grid, label_info):
    painted_task(segments := read_segments(path, grid, label_info, ""), "ribs")
    return rib_map(segments, grid)


def read_back(path, task, grid, *known):
    return scene_of(read_segments(path, grid, None, task), task, grid, known)


def test_ribs_are_matched_by_name_in_all_48_orders_of_the_axes(tmp_path):
    for order, flips in itertools.product(itertools.permutations(range(3)), itertools.product((0, 1), repeat=3)):
        sent = flipped(reordered(Scan(voxels=SEGMENTS, grid=GRID), order), tuple(np.flatnonzero(flips)))
        write_label_map(sent.voxels, sent.grid, tmp_path / "sent.nii")
        ribs = read_ribs(tmp_path / "sent.nii", GRID, names("Rib Right 02", "rib_left_10", "an empty segment"))
        assert np.array_equal(ribs, np.choose(SEGMENTS, (0, 14, 10)))


@pytest.mark.parametrize(
    ("voxels", "label_info", "cause"),
    [
        (SEGMENTS, names("rib_left_1"), "holds the value 2, but names only 1"),
        (SEGMENTS, names("rib_left_1", "Segment_29"), "'Segment_29' is no rib"),
        (SEGMENTS, names("rib_left_1", "fracture_1"), "mixes fractures and ribs"),
        (SEGMENTS, "rib_left_1", "must be a list"),
        (SEGMENTS * 40, None, "holds the value 40"),
        (SEGMENTS / 2, None, "whole numbers"),
        (SEGMENTS[1:], None, "not on the grid"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, voxels, label_info, cause):
    write_label_map(voxels, Grid(voxels.shape, GRID.index_to_lps), tmp_path / "sent.nii")
    with pytest.raises(InputError, match=cause):
        read_ribs(tmp_path / "sent.nii", GRID, label_info)


def test_dots_give_back_their_exact_landmarks_until_they_are_painted_elsewhere(spine, tmp_path):
    bodies, grid = dict(zip((*LEVELS, "S1"), spine.bodies, strict=True)), spine.scan.grid
    export_landmarks(spine.scan, bodies, tmp_path)
    value = VALUES["L3", "middle_superior"]
    assert f'{value} 70 140 255 1 1 1 "L3 middle_superior"' in (tmp_path / DESCRIPTIONS).read_text().splitlines()

    dots, image = sitk.ReadImage(tmp_path / DOTS), sitk.ReadImage(tmp_path / IMAGE)  # ITK-SNAP reads with ITK
    assert (dots.GetSize(), dots.GetOrigin()) == (image.GetSize(), image.GetOrigin())
    assert dots[dots.TransformPhysicalPointToIndex(bodies["L3"][1])] == value
    i, j, k = dots.TransformPhysicalPointToIndex(bodies["L3"][1] + (0, 0, 9))
    old, wanted, known = dots == value, spine.bodies, Scene(None, bodies)
    dots[i, j, k] = dots[i, j + 1, k] = value
    wanted[2, 1] = dots.TransformContinuousIndexToPhysicalPoint((i, j + 0.5, k))
    for sent in (dots, sitk.MaskNegated(dots, old)):  # the old dot need not be erased
        sitk.WriteImage(sent, tmp_path / "moved.nrrd")
        found = read_back(tmp_path / "moved.nrrd", "vertebrae", grid, known).bodies
        np.testing.assert_allclose(list(found.values()), wanted, atol=1e-3)

    dots[i, j + 6, k] = value
    sitk.WriteImage(dots, tmp_path / "twice.nii.gz")
    with pytest.raises(InputError, match="L3 has its middle_superior landmark in more than one place"):
        read_back(tmp_path / "twice.nii.gz", "vertebrae", grid, known)


@pytest.mark.parametrize("seed", range(8))
def test_a_mask_gives_back_its_boxes_and_a_stroke_becomes_one(seed, tmp_path):
    random = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed).as_matrix() * random.uniform(0.8, (1.2, 1.2, 5))
    grid = Grid.from_axes((90, 90, 40), axes, random.normal(0, 100, 3))
    boxes = [
        Roi(
            label=f"fracture:rib_left_{count} offset",
            center=grid.to_mm((30, 30, 20)) + random.uniform(-14, 14, 3),
            size=random.uniform(12, 25, 3),
            axes=Rotation.random(random_state=random).as_matrix(),
        )
        for count in range(1, 5)
    ]
    write_boxes(boxes, tmp_path / "boxes.json")
    mask = mask_of(tmp_path / "boxes.json", grid)
    mask[mask == 2] = 0
    mask[75:81, 75:81, 5] = 1
    write_label_map(mask, grid, tmp_path / "sent.nrrd")
    found = read_back(tmp_path / "sent.nrrd", "fractures", grid, Scene(boxes, None)).boxes
    (added,) = [one for one in found if one not in boxes]
    assert [one for one in found if one in boxes] == [boxes[0], *boxes[2:]]
    assert added.center == pytest.approx(grid.to_mm((77.5, 77.5, 5)), abs=0.02)
    assert (added.label, added.size.min() >= 8) == ("fracture", True)


def test_landmarks_that_share_a_voxel_of_a_thick_slice_all_come_back(spine, tmp_path):
    bodies = {"L1": spine.bodies[0], "L2": spine.bodies[0] + (spine.bodies[0, 3] - spine.bodies[0, 0]) * 1.001}
    grid = spine.scan.grid.coarsened((1, 1, 5))
    write_bodies(bodies, tmp_path / "bodies.json")
    write_label_map(mask_of(tmp_path / "bodies.json", grid), grid, tmp_path / "sent.nrrd")
    found = read_back(tmp_path / "sent.nrrd", "vertebrae", grid, Scene(None, bodies)).bodies
    assert np.array_equal(list(found.values()), list(bodies.values()))


def test_a_dot_that_is_painted_over_its_old_one_is_where_it_was_painted(spine, tmp_path):
    bodies, grid = {"L1": spine.bodies[0]}, spine.scan.grid
    write_bodies(bodies, tmp_path / "bodies.json")
    mask, place = (
        mask_of(tmp_path / "bodies.json", grid),
        np.add(np.rint(grid.to_index(bodies["L1"][0])), (0, -2, 2)).astype(int),
    )
    mask[place[0], place[1] - 2 : place[1] + 3, place[2] - 2 : place[2] + 3] = VALUES["L1", "anterior_superior"]
    write_label_map(mask, grid, tmp_path / "sent.nrrd")
    found = read_back(tmp_path / "sent.nrrd", "vertebrae", grid, Scene(None, bodies)).bodies["L1"]
    assert found == pytest.approx(np.array([grid.to_mm(place), *bodies["L1"][1:]]), abs=0.01)
