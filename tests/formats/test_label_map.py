import itertools
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ribvert.atomic import replacing
from ribvert.errors import InputError
from ribvert.formats.label_map import WRITERS, write_label_map
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_volume

SHAPE = (4, 5, 6)
ORIENTATIONS = [
    np.eye(3)[:, order] * flips
    for order in itertools.permutations(range(3))
    for flips in itertools.product((1, -1), repeat=3)
]
TURNS = {
    "upright": np.eye(3),
    "oblique": Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix(),
    "sheared": np.array([[1, 0, 0], [0, 0.966, 0], [0, 0.259, 1]]),
}


def read_independently(path):
    """The voxels and the first three rows of the LPS affine, by other code than ribvert reads with."""
    if path.suffix == ".nrrd":
        voxels, header = nrrd.read(str(path))
        assert header["space"] == "left-posterior-superior"
        return voxels, np.column_stack([*header["space directions"], header["space origin"]])
    if path.suffix == ".mha":
        image = sitk.ReadImage(path)
        axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return sitk.GetArrayFromImage(image).T, np.column_stack([axes, image.GetOrigin()])
    image = nibabel.load(path)
    return np.asarray(image.dataobj), image.affine[:3] * [[-1], [-1], [1]]


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_axis_order_and_flip_survives_a_round_trip(tmp_path, suffix, turn):
    rng = np.random.default_rng(0)
    path = tmp_path / f"labels{suffix}"
    for orientation in ORIENTATIONS:
        grid = Grid.from_axes(SHAPE, TURNS[turn] @ orientation * rng.uniform(0.5, 5, 3), rng.uniform(-500, 500, 3))
        labels = np.asarray(rng.integers(0, 29, SHAPE, dtype=np.uint8), order=rng.choice(["C", "F"]))
        write_label_map(labels, grid, path)
        ours, our_grid = read_volume(path)
        for voxels, affine in (read_independently(path), (ours, our_grid.index_to_lps[:3])):
            assert voxels.dtype == np.uint8
            np.testing.assert_array_equal(voxels, labels)
            np.testing.assert_allclose(affine, grid.index_to_lps[:3], atol=1e-4)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("dtype", ["i1", "u2", ">i2", "i4", "f4", "f8"])
def test_other_types_survive_it_too(tmp_path, suffix, dtype):
    values = np.random.default_rng(0).integers(0, 99, SHAPE).astype(dtype)
    write_label_map(values, Grid.upright(SHAPE, 2), path := tmp_path / f"scan{suffix}")
    for voxels in (read_independently(path)[0], sitk.GetArrayFromImage(sitk.ReadImage(path)).T):
        np.testing.assert_array_equal(voxels, values)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_full_disk_is_reported_as_such(suffix):
    with pytest.raises(OSError, match="No space"):
        WRITERS[suffix](np.ones(SHAPE, np.uint8), Grid.upright(SHAPE, 2), Path("/dev/full"))


@pytest.mark.parametrize("turn", ["upright", "oblique"])
def test_itk_puts_a_nifti_label_map_in_the_same_place(tmp_path, turn):
    for orientation in ORIENTATIONS:
        grid = Grid.from_axes(SHAPE, TURNS[turn] @ orientation * (1, 2, 3), (10, -20, 30))
        write_label_map(np.zeros(SHAPE, np.uint8), grid, tmp_path / "labels.nii.gz")
        corner = sitk.ReadImage(tmp_path / "labels.nii.gz").TransformIndexToPhysicalPoint((3, 4, 5))
        np.testing.assert_allclose(corner, grid.to_mm((3, 4, 5)), atol=1e-3)


@pytest.mark.parametrize("suffix", WRITERS)
def test_odd_names_work_and_leave_no_other_file(tmp_path, suffix):
    path = tmp_path / f"côte 肋骨.v1{suffix.upper()}"
    write_label_map(np.ones(SHAPE, np.uint8), Grid.upright(SHAPE, 2), path)
    assert list(tmp_path.iterdir()) == [path]
    assert read_volume(path)[0].all()


def test_an_unknown_suffix_or_a_wrong_shape_is_refused(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_label_map(np.ones(SHAPE, np.uint8), Grid.upright(SHAPE, 2), tmp_path / "labels.png")
    with pytest.raises(ValueError, match="shape"):
        write_label_map(np.ones(SHAPE[::-1], np.uint8), Grid.upright(SHAPE, 2), tmp_path / "labels.nii")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    path = tmp_path / "labels.nii"
    path.write_text("earlier")

    def fill_the_disk():
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
