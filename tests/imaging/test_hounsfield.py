from dataclasses import replace

import numpy as np
import pytest

from ribvert.errors import InputError
from ribvert.imaging.hounsfield import NotHounsfieldError, as_hounsfield, is_ct_slice
from ribvert.imaging.reader import read_scan


def padded(voxels, value):
    result = voxels.copy()
    result[:, :2] = value
    return result


SAME = {
    "floats": lambda hu: hu + np.float32(0.3),
    "NaN": lambda hu: padded(hu.astype(np.float32), np.nan),
    "huge floats": lambda hu: padded(hu.astype(np.float32), -3e38),
    "padding of -2000": lambda hu: padded(hu, -2000),
    "padding of -3024": lambda hu: padded(hu.astype(np.int32), -3024),
    "padding of -32768": lambda hu: padded(hu, -32768),
    "air at 0": lambda hu: (hu + 1024).astype(np.uint16),
    "air at 0 and padding": lambda hu: padded(hu + 1024, -2000),
    "air at 0 and unsigned padding": lambda hu: padded(hu + 1024, -2000).view(np.uint16),
    "air at 0 and padding raised with it": lambda hu: padded(hu, -2000) + 1024,
    "water at 32768": lambda hu: (hu.astype(np.int32) + 32768).astype(np.uint16),
    "signed read as unsigned": lambda hu: hu.view(np.uint16),
    "big-endian": lambda hu: hu.astype(">i2"),
}
REFUSED = {
    "0 to 1": lambda hu: (hu.clip(-1000, 1000) + 1000) / 2000,
    "0 to 255": lambda hu: ((hu.clip(-1000, 1000) + 1000) / 2000 * 255).astype(np.uint8),
    "0 to 65535": lambda hu: ((hu.clip(-1000, 1000) + 1000) / 2000 * 65535).astype(np.uint16),
    "standardised": lambda hu: (hu - hu.mean()) / hu.std(),
    "a soft-tissue window": lambda hu: hu.clip(-160, 240),
    "a lung window": lambda hu: hu.clip(-1350, 150),
    "a bone window": lambda hu: hu.clip(-200, 1000),
    "far below air": lambda hu: hu - 9000,
    "a mask": lambda hu: (hu > 200).astype(np.uint8),
}


@pytest.fixture(scope="module")
def ct(small_ct):
    return replace(small_ct, voxels=padded(small_ct.voxels, -1024))


@pytest.mark.parametrize("case", SAME)
def test_ct_comes_out_in_hounsfield_units(ct, case):
    scan = as_hounsfield(replace(ct, voxels=SAME[case](ct.voxels)))
    assert scan.voxels.dtype == np.int16
    np.testing.assert_array_equal(scan.voxels.clip(-1024), ct.voxels)
    assert bool(scan.warnings) == case.startswith(("air at", "water at"))


@pytest.mark.parametrize("modality", [None, "CT"])
@pytest.mark.parametrize("case", REFUSED)
def test_rescaled_ct_is_refused(ct, case, modality):
    with pytest.raises(InputError, match="not in Hounsfield units"):
        as_hounsfield(replace(ct, voxels=REFUSED[case](ct.voxels), modality=modality))


def test_clean_ct_is_not_copied(chest, spine):
    assert as_hounsfield(chest.scan) is chest.scan
    inside_the_body = replace(spine.scan, voxels=spine.scan.voxels[:, 20:-15], modality=None)
    assert as_hounsfield(inside_the_body) is inside_the_body


def test_metal_past_the_int16_range_stays_bright(ct):
    stored = (ct.voxels + 1024).astype(np.uint16)
    stored[20, 20, 5:8] = 50_000
    assert as_hounsfield(replace(ct, voxels=stored)).voxels[20, 20, 6] == 32767


@pytest.mark.parametrize("value", [-1000, -1024, -3024, 0, np.nan])
def test_all_air_is_accepted(ct, value):
    assert as_hounsfield(replace(ct, voxels=np.full(ct.grid.shape, value))).voxels.max() <= -1000


def test_the_stated_modality_is_believed(ct):
    with pytest.raises(NotHounsfieldError, match="is MR") as caught:
        as_hounsfield(replace(ct, modality="MR"))
    assert not caught.value.windowed


@pytest.mark.parametrize(("case", "windowed"), [("0 to 255", True), ("a bone window", True), ("0 to 65535", False)])
def test_the_refusal_says_whether_the_scan_is_windowed(ct, case, windowed):
    with pytest.raises(NotHounsfieldError) as caught:
        as_hounsfield(replace(ct, voxels=REFUSED[case](ct.voxels)))
    assert caught.value.windowed == windowed


def test_real_mr_is_refused_at_any_scale(shared_data):
    mr = read_scan(shared_data / "spine-mr" / "t2_lumbar.nii.gz")
    unit = mr.voxels[::4, ::4, ::2] / mr.voxels.max()
    for voxels in [unit * top for top in np.geomspace(1, 60_000, 60)] + [unit * 4096 - 1000]:
        with pytest.raises(InputError, match="not in Hounsfield units"):
            as_hounsfield(replace(mr, voxels=voxels))


def test_mr_scaled_to_start_at_air_is_not_ct(shared_data):
    for path in sorted((shared_data / "spine-mr" / "spider").glob("*.jpg")):
        picture = read_scan(path)
        assert not is_ct_slice(replace(picture, voxels=picture.voxels / 255 * 4096 - 1000)), path.name


def test_a_lone_slice_of_ct_is_known(spine):
    plane = spine.scan.voxels[len(spine.scan.voxels) // 2, :, :, None]
    assert is_ct_slice(replace(spine.scan, voxels=plane, modality=None))
    assert not is_ct_slice(replace(spine.scan, voxels=plane, modality="MR"))


@pytest.mark.parametrize("name", ["chest-ct/example_ct_sm", "chest-ct/TCGA-BC-A3KF", "spine-ct/images/verse012"])
def test_real_ct_is_accepted_with_or_without_its_intercept(shared_data, name):
    scan = read_scan(shared_data / f"{name}.nii.gz")
    assert as_hounsfield(scan) is scan
    hu = scan.voxels[::2, ::2].clip(-1024)
    np.testing.assert_array_equal(as_hounsfield(replace(scan, voxels=hu + 1024)).voxels, hu)
