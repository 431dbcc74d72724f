import numpy as np
import pytest
from scipy import ndimage

from phantoms import chest_phantom, spine_phantom, write_samples
from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.reader import read_scan
from ribvert.ribs.names import LABELS


def at(volume, grid, points):
    return volume[tuple(np.rint(grid.to_index(points)).astype(int).T)]


def test_the_chest_has_24_separate_ribs_of_bone(chest):
    cage = chest.cage
    assert [rib.name for rib in cage.ribs] == list(LABELS)[:24]
    assert ndimage.label(cage.label_map)[1] == 24
    assert chest.scan.voxels[cage.label_map > 0].mean() > 300
    for rib in cage.ribs:
        assert (at(cage.label_map, cage.grid, rib.centerline) == rib.value).all()


def test_ribs_run_from_the_spine_forwards_and_down_on_their_own_side(chest):
    for rib in chest.cage.ribs:
        head, tip = rib.centerline[[0, -1]] * (1 if rib.side == "left" else -1, 1, 1)
        assert 0 < head[0] < 45
        assert tip[0] > head[0]
        assert tip[2] < head[2]
    lengths = [np.linalg.norm(np.diff(rib.centerline, axis=0), axis=1).sum() for rib in chest.cage.ribs[:12]]
    assert 260 < max(lengths) < 380
    assert max(lengths[0], lengths[11]) < 0.55 * max(lengths)


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"pairs": 11}, [*range(1, 12)]),
        ({"pairs": 13, "cervical_ribs": True, "arms_down": True, "head": True}, [None, *range(1, 13), None]),
    ],
)
def test_variants(options, numbers):
    phantom = chest_phantom(1, spacing_mm=2.5, **options)
    assert [rib.number for rib in phantom.cage.ribs] == numbers * 2
    assert set(np.unique(phantom.cage.label_map)) == {0} | {rib.value for rib in phantom.cage.ribs}
    as_hounsfield(phantom.scan)


def test_a_seed_gives_one_patient_at_any_spacing():
    first, again, other = (spine_phantom(seed, spacing_mm=(2, 2, 5)) for seed in (1, 1, 2))
    assert first.scan.fingerprint() == again.scan.fingerprint() != other.scan.fingerprint()
    assert first.scan.grid.spacing_mm.tolist() == [2, 2, 5]
    np.testing.assert_array_equal(*(one.landmarks["L3"]["middle_superior"] for one in (first, spine_phantom(1))))


def test_the_landmarks_lie_on_the_edge_of_their_body(spine):
    for label, landmarks in enumerate(spine.landmarks.values(), start=1):
        points = np.array(list(landmarks.values()))
        inwards = points.mean(axis=0) - points
        inwards *= 3 / np.linalg.norm(inwards, axis=1, keepdims=True)
        assert at(spine.label_map, spine.scan.grid, points + inwards).tolist() == [label] * 6
        assert not at(spine.label_map, spine.scan.grid, points - inwards).any()
        assert landmarks["anterior_superior"][1] < landmarks["posterior_superior"][1]
    wedged = spine.landmarks["L2"]
    front, back = (
        np.linalg.norm(wedged[f"{at}_superior"] - wedged[f"{at}_inferior"]) for at in ("anterior", "posterior")
    )
    assert front / back == pytest.approx(0.7)


def test_samples_are_images_only_and_existing_files_stay(tmp_path):
    (tmp_path / "phantom_chest.nii.gz").write_text("mine")
    write_samples(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "phantom_chest.nii.gz",
        "phantom_slice.png",
        "phantom_spine.nii.gz",
    ]
    assert (tmp_path / "phantom_chest.nii.gz").read_text() == "mine"
    assert read_scan(tmp_path / "phantom_spine.nii.gz").voxels.min() < -900
