"""Wrong planes, wrong headers and burnt-in marks, which must not give wrong heights."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest

import ribvert
from ribvert.imaging.geometry import Grid, Y, Z
from ribvert.imaging.reader import read_scan
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.landmarks import centre
from ribvert.vertebrae.pipeline import find_vertebrae
from ribvert.vertebrae.scaling import PERCENTILES, display_range
from ribvert.vertebrae.suitability import check_suitable

SAGITTAL, CORONAL, AXIAL = (1, 40, 40), (40, 1, 40), (40, 40, 1)


def one_slice(shape, origin):
    affine = Grid.from_axes(shape, np.diag([0.7, 0.7, 0.7]), origin).index_to_ras
    return read_scan(nibabel.Nifti1Image(np.zeros(shape, np.int16), affine))


def picture(pixels):
    return Scan(voxels=pixels.T[..., None], grid=Grid((*pixels.T.shape, 1), np.eye(4)), units="px")


def landmarks(scan):
    return np.array([one.landmarks for one in find_vertebrae(scan).vertebrae])


@pytest.fixture(scope="module")
def slab(spine):
    """Three sagittal slices through the middle of the phantom."""
    box = (slice(42, 51), *(slice(0, size) for size in spine.scan.grid.shape[1:]))
    return Scan(voxels=spine.scan.voxels[box][1::3], grid=spine.scan.grid.cropped(box).coarsened((3, 1, 1)))


@pytest.mark.parametrize(
    ("shape", "origin", "plane"),
    [(CORONAL, (-14, 30, -200), "coronal"), (CORONAL, (-14, 0, 0), "coronal"), (AXIAL, (-14, -14, -200), "axial")],
)
def test_a_placed_slice_in_another_plane_is_refused(shape, origin, plane):
    with pytest.raises(ribvert.InputError, match=f"is {plane}"):
        check_suitable(one_slice(shape, origin), is_ct=False)


@pytest.mark.parametrize(
    ("shape", "origin"), [(SAGITTAL, (3, -14, -200)), (AXIAL, (0, 0, 0)), (AXIAL, (-14, 28, 0)), (CORONAL, (0, 0, 0))]
)
def test_a_sagittal_or_unplaced_slice_is_taken(shape, origin):
    check_suitable(one_slice(shape, origin), is_ct=False)


def test_a_coronal_slice_with_no_header_gives_nothing(shared_data):
    ct = nibabel.load(shared_data / "chest-ct" / "example_ct.nii.gz")
    assert find_vertebrae(picture(np.asarray(ct.dataobj)[:, 41].T[::-1])).vertebrae == ()


@pytest.mark.parametrize("mark", [65535, 10_000, -32768])
@pytest.mark.parametrize("rows", [2, 140])
def test_a_mark_or_a_mask_does_not_set_the_range(mark, rows):
    pixels = np.random.default_rng(0).integers(4096, size=(200, 200))
    pixels[:rows] = mark
    pixels[rows, :20] = np.linspace(2000, mark, 20)  # a soft edge
    assert display_range(pixels) == pytest.approx((0, 4096), abs=30)


def test_a_long_tail_or_a_blank_background_is_part_of_the_range():
    tail = np.random.default_rng(0).lognormal(size=(200, 200))
    for pixels in (tail, np.where(tail > 6, tail, 0), 255 * (tail > 6)):
        assert display_range(pixels) == tuple(np.percentile(pixels, PERCENTILES))


def test_a_bright_mark_moves_no_landmark(spine_picture):
    clean = spine_picture[0].astype(np.uint16) * 4
    marked = clean.copy()
    marked[5:35, 5:35] = 65535
    np.testing.assert_allclose(landmarks(picture(marked)), landmarks(picture(clean)), atol=0.5)


@pytest.mark.parametrize(
    ("axes", "modality", "what"),
    [((Y,), None, "front and back"), ((Z,), None, "head and feet"), ((Y, Z), "MR", "head and feet")],
)
def test_a_header_that_the_spine_contradicts_is_refused(slab, axes, modality, what):
    with pytest.raises(ribvert.InputError, match=f"{what} the wrong way round"):
        find_vertebrae(replace(slab, grid=slab.grid.mirrored(*axes), modality=modality), is_ct=not modality)


def test_a_stack_of_pictures_may_face_either_way(slab, spine):
    stack = Scan(voxels=np.interp(slab.voxels, (-250, 1000), (0, 255)), grid=slab.grid.mirrored(Y))
    np.testing.assert_allclose(centre(landmarks(stack))[:5] * (1, -1, 1), centre(spine.bodies)[:5], atol=3)
