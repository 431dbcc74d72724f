"""Reading submitted label maps, and landmarks as ITK-SNAP has them."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ribvert import InputError
from ribvert.formats.itk_snap import DESCRIPTIONS, DOTS, IMAGE, VALUES, export_landmarks, read_landmarks
from ribvert.formats.label_map import write_label_map
from ribvert.formats.segments import read_ribs
from ribvert.imaging.geometry import Grid
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.scan import Scan
from ribvert.phantoms.spine import LEVELS

AXES = Rotation.from_euler("xz", (10, 25), degrees=True).as_matrix() * (0.7, 0.9, 2.5)
GRID = Grid.from_axes((5, 6, 7), AXES, (-20, 30, -400))
SEGMENTS = np.random.default_rng(0).integers(3, size=GRID.shape, dtype=np.uint8)


def names(*listed):
    return [{"name": name, "idx": 9} for name in listed]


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
    assert f'{value} 255 200 0 1 1 1 "L3 middle_superior"' in (tmp_path / DESCRIPTIONS).read_text().splitlines()

    dots, image = sitk.ReadImage(tmp_path / DOTS), sitk.ReadImage(tmp_path / IMAGE)  # ITK-SNAP reads with ITK
    assert (dots.GetSize(), dots.GetOrigin()) == (image.GetSize(), image.GetOrigin())
    assert dots[dots.TransformPhysicalPointToIndex(bodies["L3"][1])] == value
    i, j, k = dots.TransformPhysicalPointToIndex(bodies["L3"][1] + (0, 0, 9))
    old = dots == value
    dots[i, j, k] = dots[i, j + 1, k] = value
    sitk.WriteImage(dots, tmp_path / "twice.nii.gz")
    with pytest.raises(InputError, match="L3 has its middle_superior landmark in more than one place"):
        read_landmarks(tmp_path / "twice.nii.gz", grid, bodies)

    sitk.WriteImage(sitk.MaskNegated(dots, old), tmp_path / "moved.nrrd")
    wanted = spine.bodies
    wanted[2, 1] = dots.TransformContinuousIndexToPhysicalPoint((i, j + 0.5, k))
    np.testing.assert_allclose(list(read_landmarks(tmp_path / "moved.nrrd", grid, bodies).values()), wanted, atol=1e-3)
