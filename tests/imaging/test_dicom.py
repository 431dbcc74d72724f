"""DICOM as archives export it: each kind is read as the clean scan, or refused."""

import copy
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import Dataset

from ribvert.errors import InputError
from ribvert.imaging.dicom.files import read_pixels
from ribvert.imaging.geometry import Grid
from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.itk import from_itk
from ribvert.imaging.reader import list_scans, read_scan

PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


@pytest.fixture
def slices(small_ct, dicom_slices):
    return dicom_slices(small_ct)


def assert_same(scan, clean):
    assert (scan.voxels.dtype, scan.modality, scan.warnings) == (np.int16, "CT", ())
    np.testing.assert_array_equal(scan.voxels, clean.voxels)
    np.testing.assert_allclose(scan.grid.corners(), clean.grid.corners(), atol=0.01)


def changed(dataset, **values):
    result = copy.deepcopy(dataset)
    result.update(values)
    return result


def hounsfield(one):
    return np.frombuffer(one.PixelData, "<i2") - 1024


def signed(one, bits):
    data = (hounsfield(one).view(np.uint16) & (2**bits - 1)).tobytes()
    return changed(one, PixelData=data, PixelRepresentation=1, RescaleIntercept=0, BitsStored=bits, HighBit=bits - 1)


def in_syntax(one, syntax):
    if syntax.is_compressed:
        one.compress(syntax, encoding_plugin="pydicom")
    one.file_meta.TransferSyntaxUID = syntax
    return one


def dose_report(one):
    report = changed(one, SOPClassUID=uid.SecondaryCaptureImageStorage)
    del report.ImagePositionPatient, report.ImageOrientationPatient
    return report


def placed_report(one, **values):
    """As a scanner files it, with the geometry of a slice."""
    kind = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ImageType": ["DERIVED", "SECONDARY"]}
    return changed(one, **kind | values, PixelData=bytes(len(one.PixelData)))


def each(slices, **values):
    """A function among the values is given the slice's index."""
    return [
        changed(one, **{name: value(k) if callable(value) else value for name, value in values.items()})
        for k, one in enumerate(slices)
    ]


def raised(slices, mm):
    return [
        changed(one, ImagePositionPatient=np.add(one.ImagePositionPatient, (0, 0, mm)).round(4).tolist())
        for one in slices
    ]


def enhanced(slices):
    def group(sequence, source, *keywords):
        item = Dataset()
        item.update({keyword: source[keyword].value for keyword in keywords})
        return {sequence: [item]}

    whole = changed(slices[0], SOPClassUID=uid.EnhancedCTImageStorage, NumberOfFrames=len(slices))
    whole.PixelData = b"".join(one.PixelData for one in slices)
    whole.SharedFunctionalGroupsSequence = [
        changed(
            Dataset(),
            **group("PlaneOrientationSequence", whole, "ImageOrientationPatient"),
            **group("PixelMeasuresSequence", whole, "PixelSpacing"),
        )
    ]
    whole.PerFrameFunctionalGroupsSequence = [
        changed(
            Dataset(),
            **group("PlanePositionSequence", one, "ImagePositionPatient"),
            **group("PixelValueTransformationSequence", one, "RescaleSlope", "RescaleIntercept"),
        )
        for one in slices
    ]
    del whole.ImagePositionPatient, whole.ImageOrientationPatient, whole.PixelSpacing
    del whole.RescaleSlope, whole.RescaleIntercept
    return whole


def padded(one, stored, value, limit=None):
    pixels = one.pixel_array.copy()
    if stored is not None:
        pixels[:3, :3] = stored
    result = changed(one, PixelData=pixels.tobytes())
    result.add_new("PixelPaddingValue", "US", value)
    if limit is not None:
        result.add_new("PixelPaddingRangeLimit", "US", limit)
    return result


def own_intercepts(slices):
    return [
        changed(one, PixelData=(hounsfield(one) + 1024 + k).tobytes(), RescaleIntercept=-1024 - k)
        for k, one in enumerate(slices)
    ]


CORONAL = [1, 0, 0, 0, 0, -1]
DERIVED = ["DERIVED", "SECONDARY"]
OWN_UID = "1.2.{}".format
SAME = {
    "shuffled, with no suffix": lambda slices: slices,
    "misleading instance numbers": lambda slices: [changed(one, InstanceNumber=k % 7) for k, one in enumerate(slices)],
    "signed": lambda slices: [signed(one, 16) for one in slices],
    "signed in 12 bits": lambda slices: [signed(one, 12) for one in slices],
    "an intercept for each slice": own_intercepts,
    "implicit VR": lambda slices: [in_syntax(one, uid.ImplicitVRLittleEndian) for one in slices],
    "deflated": lambda slices: [in_syntax(one, uid.DeflatedExplicitVRLittleEndian) for one in slices],
    "RLE": lambda slices: [in_syntax(one, uid.RLELossless) for one in slices],
    "signed RLE": lambda slices: [in_syntax(signed(one, 16), uid.RLELossless) for one in slices],
    "enhanced": lambda slices: [enhanced(own_intercepts(slices)[::-1])],
    "enhanced RLE": lambda slices: [in_syntax(enhanced(own_intercepts(slices)), uid.RLELossless)],
    "twice": lambda slices: slices + [changed(one, SOPInstanceUID=uid.generate_uid()) for one in slices],
    "a scout in the series": lambda slices: [changed(slices[0], ImageOrientationPatient=CORONAL), *slices],
    "a dose report in the series": lambda slices: [dose_report(slices[0]), *slices],
    "a report in a slice's place": lambda slices: [placed_report(slices[0]), *slices, placed_report(slices[9])],
    "a report at the origin": lambda slices: [*slices, placed_report(slices[0], ImagePositionPatient=[0, 0, 0])],
    "a report stored as CT": lambda slices: [*slices, placed_report(slices[0], SOPClassUID=uid.CTImageStorage)],
    "a report of another size": lambda slices: [*slices, placed_report(slices[0], PixelSpacing=[1, 1])],
    "a report in a reformat": lambda slices: [placed_report(slices[0]), *each(slices, ImageType=DERIVED)],
    "all captured": lambda slices: each(slices, SOPClassUID=uid.SecondaryCaptureImageStorage, ImageType=DERIVED),
    "some slices derived": lambda slices: each(slices[:3], ImageType=DERIVED) + slices[3:],
    "twice, rounded differently": lambda slices: slices + raised(slices, 0.03),
    "cosines that jitter": lambda slices: (
        each(slices[:12], ImageOrientationPatient=[1, 0, 0, 0, 1, 0.003]) + slices[12:]
    ),
    "a series of scouts": lambda slices: (
        slices + [changed(one, SeriesInstanceUID="1.2", ImageType=["ORIGINAL", "", "LOCALIZER"]) for one in slices]
    ),
    "beside a PET": lambda slices: slices + [changed(one, SeriesInstanceUID="1.2", Modality="PT") for one in slices],
}
REFUSED = {
    "gap of 32 mm": lambda slices: slices[:8] + slices[23:],
    "several phases": lambda slices: slices + [changed(one, PixelData=one.PixelData[::-1]) for one in slices],
    "shifted sideways": lambda slices: [*slices[:-1], changed(slices[-1], ImagePositionPatient=[0, 0, -371])],
    "no series": lambda slices: [dose_report(one) for one in slices],
    "cut short": lambda slices: [*slices[:-1], changed(slices[-1], PixelData=slices[-1].PixelData[:100])],
    "past the limit": lambda slices: [changed(one, Rows=60000, Columns=60000) for one in slices],
    "2 series": lambda slices: slices + [changed(one, SeriesInstanceUID="1.2") for one in slices],
    "differ in study": lambda slices: each(slices, SeriesInstanceUID=OWN_UID, StudyInstanceUID=OWN_UID),
    "frame of reference": lambda slices: each(slices, SeriesNumber=int, FrameOfReferenceUID=OWN_UID),
    "unevenly spaced": lambda slices: each(slices + raised(slices, 0.6), SeriesInstanceUID=OWN_UID),
    "fewer frames": lambda slices: [changed(enhanced(slices), NumberOfFrames=1, PixelData=slices[0].PixelData)],
}


@pytest.mark.parametrize("case", SAME)
def test_a_series_is_read_as_the_clean_scan(tmp_path, small_ct, slices, write_dicom, capfd, case):
    assert_same(read_scan(write_dicom(SAME[case](slices), tmp_path)), small_ct)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("cause", REFUSED)
def test_a_series_is_refused_with_its_cause(tmp_path, slices, write_dicom, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_scan(write_dicom(REFUSED[cause](slices), tmp_path))
    assert "Doe" not in str(caught.value)


@pytest.mark.parametrize(
    "axes",
    [
        pytest.param([[2, 0, 0], [0, 2.898, 0], [0, -0.776, 4]], id="gantry tilt"),
        pytest.param([[-2, 0, 0], [0, -3, 0], [0, 0, 4]], id="prone"),
        pytest.param([[-2, 0, 0], [0, 3, 0], [0, 0, -4]], id="feet first"),
        pytest.param([[0, 0, -4], [2, 0, 0], [0, -3, 0]], id="sagittal"),
    ],
)
def test_the_grid_follows_the_header(tmp_path, small_ct, dicom_slices, write_dicom, axes):
    scan = replace(small_ct, grid=Grid.from_axes(small_ct.grid.shape, axes, (1, 2, 3)))
    assert_same(read_scan(write_dicom(dicom_slices(scan), tmp_path)), scan)


def test_rounded_positions_are_not_taken_for_uneven_ones(tmp_path, small_ct, dicom_slices, write_dicom):
    slices = dicom_slices(replace(small_ct, grid=Grid.upright(small_ct.grid.shape, 0.625)))
    rounded = [changed(one, ImagePositionPatient=np.round(one.ImagePositionPatient, 1).tolist()) for one in slices]
    scan = read_scan(write_dicom(rounded, tmp_path))
    np.testing.assert_array_equal(scan.voxels, small_ct.voxels)
    assert scan.warnings == ()


@pytest.mark.parametrize(("missing", "gap_mm"), [([12], 2), ([16, 18, 20, 22, 24, 26, 28], 4), ([1, 2, 4, 5], 6)])
def test_uneven_slices_stay_at_their_own_positions(tmp_path, small_ct, dicom_slices, write_dicom, missing, gap_mm):
    ramp = replace(small_ct, voxels=small_ct.voxels[:, :, :1] + 10 * np.arange(30, dtype=np.int16))
    scan = read_scan(write_dicom([one for k, one in enumerate(dicom_slices(ramp)) if k not in missing], tmp_path))
    assert "interpolated to 30" in scan.warnings[0]
    assert scan.slice_gap_mm == pytest.approx(gap_mm)
    assert_same(replace(scan, warnings=()), ramp)


@pytest.mark.parametrize("gaps", [[0.1] * 29, [0.1] * 20 + [1] * 9])
def test_thin_slices_are_not_taken_for_copies(tmp_path, slices, write_dicom, gaps):
    heights = np.cumsum([0, *gaps]).round(3).tolist()
    scan = read_scan(write_dicom(each(slices, ImagePositionPatient=lambda k: [0, 0, heights[k]]), tmp_path))
    assert scan.grid.spacing_mm[2] == pytest.approx(0.1)


@pytest.mark.parametrize("kept", [0, 100, 140, 400, 600])
def test_an_end_slice_that_is_cut_short_is_left_out_with_a_warning(tmp_path, slices, write_dicom, kept):
    slices[-1].save_as(last := write_dicom(slices[:-1], tmp_path) / "IM29", enforce_file_format=True)
    last.write_bytes(last.read_bytes()[:kept])
    scan = read_scan(tmp_path)
    assert (scan.grid.shape[2], scan.warnings) == (29, ("1 of the files could not be read and were left out.",))


@pytest.mark.parametrize(
    "values",
    [{"SeriesInstanceUID": OWN_UID}, {"SeriesNumber": int}, {"SeriesInstanceUID": OWN_UID, "SeriesNumber": int}],
)
def test_slices_that_are_each_a_series_are_joined(tmp_path, small_ct, slices, write_dicom, values):
    scan = read_scan(write_dicom(each(slices, **values), tmp_path))
    assert ["were joined" in one for one in scan.warnings] == [True]
    assert_same(replace(scan, warnings=()), small_ct)


@pytest.mark.parametrize("keyword", ["PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "SeriesNumber"])
def test_slices_of_two_scans_are_not_joined(tmp_path, slices, write_dicom, keyword):
    write_dicom(each(slices[:8], SeriesInstanceUID=OWN_UID, **{keyword: lambda k: str(k // 4 + 1)}), tmp_path)
    assert [len(one.slices) for _, one in list_scans(tmp_path)] == [4, 4]


def test_slices_that_cannot_be_joined_are_named_beside_a_series(tmp_path, slices, write_dicom):
    scan = read_scan(write_dicom(slices[:3] + each(slices[:6] + slices[7:13], SeriesInstanceUID=OWN_UID), tmp_path))
    assert ["cannot be read as one scan" in one for one in scan.warnings] == [True]


@pytest.mark.parametrize(
    ("values", "cause", "count", "parts"),
    [
        ({"PixelSpacing": [9, 11]}, "field of view", 12, 2),
        ({"PixelSpacing": [9, 11]}, "field of view", 2, 1),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.995, 0.1]}, "orientation", 12, 2),
    ],
)
def test_each_part_of_a_split_series_says_why(tmp_path, slices, write_dicom, values, cause, count, parts):
    found = list_scans(write_dicom(each(slices[:count], **values) + slices[count:], tmp_path))
    assert [f"split where its {cause} changes" in read_scan(one).warnings[0] for _, one in found] == [True] * parts


@pytest.mark.parametrize("intercept", [-1024, 0])
@pytest.mark.parametrize("padding", [(4095, 4095), (4000, 3990, 4095), (0, 0), (63536, 63536), (None, 1064)])
def test_stated_padding_becomes_air_but_not_in_the_scans_id(
    tmp_path, small_ct, slices, write_dicom, padding, intercept
):
    """The last value is tissue's, and lies in no corner."""
    write_dicom([padded(one, *padding) for one in each(slices, RescaleIntercept=intercept)], tmp_path)
    scan, wanted = read_scan(tmp_path), small_ct.voxels.clip(-1024)
    if padding[0] is not None:
        assert (scan.voxels[:3, :3] == padding[0] + intercept).all()
        wanted[:3, :3] = -1024
    np.testing.assert_array_equal(as_hounsfield(scan).voxels.clip(-1024), wanted)


def test_subfolders_clutter_and_zips(tmp_path, small_ct, slices, write_dicom):
    folder = tmp_path / "export.v2"
    write_dicom(slices[::2], folder / "a" / "b")
    write_dicom([in_syntax(one, uid.RLELossless) for one in slices[1::2]], folder / "c")
    shutil.copy(PYDICOM_FILES / "dicomdirtests" / "DICOMDIR", folder)
    shutil.copy(PYDICOM_FILES / "test-SR.dcm", folder)
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (folder / "c" / "._IM0").write_bytes(b"\0\5\x16\7")
    (folder / "c" / "LOCKFILE").touch()
    (folder / "c" / "IM0.txt").write_text("A report.")
    archive = Path(shutil.make_archive(folder, "zip", folder))
    for path in (folder, archive):
        assert [name for name, _ in list_scans(path)] == ["export.v2"]
        assert_same(read_scan(path), small_ct)
    archive.write_bytes(archive.read_bytes()[:5000])
    with pytest.raises(InputError, match="zip archive is cut short"):
        read_scan(archive)


def test_files_with_no_preamble(tmp_path, small_ct, slices):
    for k, one in enumerate(slices):
        del one.file_meta
        one.save_as(tmp_path / str(k), implicit_vr=True, little_endian=True)
    assert_same(read_scan(tmp_path), small_ct)


def test_one_file_is_a_volume_a_picture_or_refused(tmp_path, small_ct, slices, write_dicom):
    assert_same(read_scan(write_dicom([enhanced(slices)], tmp_path / "whole") / "IM0"), small_ct)
    np.testing.assert_array_equal(
        read_scan(write_dicom(slices[:1], tmp_path / "part")).voxels, small_ct.voxels[..., :1]
    )
    with pytest.raises(InputError, match="give the folder"):
        read_scan(write_dicom([dose_report(slices[0])], tmp_path / "report") / "IM0")


def test_two_series_are_named_by_number(tmp_path, small_ct, dicom_slices, write_dicom):
    other = replace(small_ct, voxels=small_ct.voxels[::-1])
    scans = dict(list_scans(write_dicom(dicom_slices(other, 7) + dicom_slices(small_ct, 3), tmp_path / "study")))
    assert list(scans) == ["study_series_3", "study_series_7"]
    assert_same(read_scan(scans["study_series_3"]), small_ct)
    assert_same(read_scan(scans["study_series_7"]), other)


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_lossless_jpeg(tmp_path, small_ct, slices, write_dicom, codec):
    for one in slices:
        image = sitk.GetImageFromArray(one.pixel_array)
        sitk.WriteImage(image, tmp_path / "packed.dcm", useCompression=True, compressor=codec)
        packed = pydicom.dcmread(tmp_path / "packed.dcm")
        assert packed.file_meta.TransferSyntaxUID.is_compressed
        one["PixelData"], one.file_meta.TransferSyntaxUID = packed["PixelData"], packed.file_meta.TransferSyntaxUID
    assert_same(read_scan(write_dicom(slices, tmp_path / "series")), small_ct)


@pytest.mark.parametrize("encoding", ["jpeg_ls_lossless", "jp2klossless", "RLE", "bigendian"])
def test_other_encoders_pixels(encoding):
    plain = pydicom.dcmread(PYDICOM_FILES / "MR_small.dcm").pixel_array
    np.testing.assert_array_equal(read_pixels(PYDICOM_FILES / f"MR_small_{encoding}.dcm"), [plain])


def test_a_real_series_agrees_with_itk(tmp_path, shared_data):
    with tarfile.open(shared_data / "dicom" / "R_239.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    reference = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "R_239")))
    assert_same(read_scan(tmp_path), from_itk(reference))
