"""Radiographs, lone slices and the series of a spine MR study."""

import copy
import io
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from scipy.spatial.transform import Rotation

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import list_scans, read_scan
from ribvert.imaging.scan import Scan

FILM = np.random.default_rng(0).integers(0, 4096, (48, 40), np.uint16)  # [row, column]
SAGITTAL = Rotation.from_euler("xyz", (4, 7, -5), degrees=True).as_matrix() @ [[0, 0, -4.4], [0.6, 0, 0], [0, -0.7, 0]]
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"}
EIGHT_BITS = {"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7}


def radiograph(pixels=FILM, **values):
    one = Dataset()
    one.file_meta = FileMetaDataset()
    one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    one.SOPClassUID, one.SOPInstanceUID = uid.DigitalXRayImageStorageForPresentation, uid.generate_uid()
    one.Modality, one.SeriesInstanceUID, one.SeriesNumber = "DX", "1.2", 1
    one.Rows, one.Columns, one.PixelData = *FILM.shape, pixels.tobytes()
    one.SamplesPerPixel, one.PhotometricInterpretation = 1, "MONOCHROME2"
    one.BitsAllocated, one.BitsStored, one.HighBit, one.PixelRepresentation = 16, 12, 11, 0
    one.update(values)
    return one


def changed(datasets, **values):
    results = copy.deepcopy(datasets)
    for one in results:
        one.update(values)
    return results


@pytest.fixture
def mr(dicom_slices):
    """A function that gives an MR volume and its slices."""

    def build(seed=0, axes=SAGITTAL, count=13, number=2, **values):
        voxels = np.random.default_rng(seed).integers(0, 900, (40, 48, count), np.int16)
        scan = Scan(voxels=voxels, grid=Grid.from_axes(voxels.shape, axes, (25, -60, 140)))
        return scan, changed(dicom_slices(scan, number), Modality="MR", SOPClassUID=uid.MRImageStorage, **values)

    return build


def assert_same(scan, clean):
    np.testing.assert_array_equal(scan.voxels, clean.voxels)
    np.testing.assert_allclose(scan.grid.corners(), clean.grid.corners(), atol=0.01)
    assert (scan.modality, scan.units, scan.warnings) == ("MR", "mm", ())


SAME = {
    "DX": radiograph(),
    "CR": radiograph(Modality="CR"),
    "one frame of XA": radiograph(Modality="XA", NumberOfFrames=1),
    "a digitised film": radiograph(**CAPTURE),
    "MONOCHROME1": radiograph(4095 - FILM, PhotometricInterpretation="MONOCHROME1"),
    "INVERSE": radiograph(4095 - FILM, PresentationLUTShape="INVERSE"),
    "both": radiograph(4095 - FILM, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"),
    "rescaled": radiograph(FILM + 7, BitsStored=16, HighBit=15, RescaleSlope=1, RescaleIntercept=-7),
}


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("case", SAME)
def test_a_radiograph_is_read_as_the_clean_picture(tmp_path, write_dicom, capfd, case, compressed):
    one = copy.deepcopy(SAME[case])
    if compressed:
        one.compress(uid.RLELossless, encoding_plugin="pydicom")
    scan = read_scan(write_dicom([one], tmp_path) / "IM0")
    np.testing.assert_array_equal(scan.voxels, FILM.T[:, :, None])
    assert (scan.is_picture, scan.units, scan.modality, scan.warnings) == (True, "px", one.Modality, ())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("bits", "overlay"), [(16, 0), (13, 0), (12, 1 << 12), (12, 1 << 15)])
def test_monochrome1_with_more_bits_than_it_states(tmp_path, write_dicom, bits, overlay):
    clean = np.tile(np.linspace(0, 2**bits - 1, 40).astype(np.uint16), (48, 1))
    stored = 2**bits - 1 - clean
    stored[5:9, 5:20] |= overlay
    scan = read_scan(write_dicom([radiograph(stored, PhotometricInterpretation="MONOCHROME1")], tmp_path))
    np.testing.assert_array_equal(scan.voxels[:, :, 0].T, clean)


@pytest.mark.parametrize("photometric", ["RGB", "YBR_FULL", "YBR_FULL_422"])
def test_a_film_captured_in_colour(tmp_path, write_dicom, photometric):
    clean = np.kron(FILM[:6, :5] // 16, np.ones((8, 8))).astype(np.uint8)
    image = Image.fromarray(clean).convert("RGB" if photometric == "RGB" else "YCbCr")
    one = radiograph(np.asarray(image), **CAPTURE, **EIGHT_BITS, SamplesPerPixel=3, PlanarConfiguration=0)
    one.PhotometricInterpretation = photometric
    if photometric == "YBR_FULL_422":
        image.save(packed := io.BytesIO(), "JPEG", subsampling="4:2:2")
        one.PixelData, one.file_meta.TransferSyntaxUID = encapsulate([packed.getvalue()]), uid.JPEGBaseline8Bit
    np.testing.assert_allclose(read_scan(write_dicom([one], tmp_path)).voxels[:, :, 0].T.astype(int), clean, atol=1)


@pytest.mark.parametrize(
    ("values", "units", "warning"),
    [
        ({"PixelSpacing": [0.2, 0.3]}, "mm", None),
        ({"ImagerPixelSpacing": [0.2, 0.3]}, "mm", "at the detector, so lengths are magnified"),
        ({"PixelSpacing": [0.2, 0.3], "ImagerPixelSpacing": [0.2, 0.3]}, "mm", "at the detector"),
        ({"PixelSpacing": [0.2, 0.3], "ImagerPixelSpacing": [0.24, 0.36]}, "mm", "calibrated"),
        ({"NominalScannedPixelSpacing": [0.2, 0.3], **CAPTURE}, "mm", "magnified"),
        ({"PixelSpacing": [0, 0]}, "px", None),
    ],
)
def test_the_pixel_size(tmp_path, write_dicom, values, units, warning):
    scan = read_scan(write_dicom([radiograph(**values)], tmp_path))
    assert scan.units == units
    np.testing.assert_allclose(scan.grid.spacing_mm[:2], (0.3, 0.2) if units == "mm" else 1)
    assert [warning in one for one in scan.warnings] == ([True] if warning else [])


@pytest.mark.parametrize("values", [{}, {"ImagerPixelSpacing": [0.2, 0.3]}, {"PixelSpacing": [0.2, 0.3], **CAPTURE}])
def test_a_radiograph_lies_where_itk_puts_it(tmp_path, write_dicom, values):
    path = write_dicom([radiograph(**values)], tmp_path) / "IM0"
    point = sitk.ReadImage(path).TransformIndexToPhysicalPoint((7, 30, 0))
    np.testing.assert_allclose(read_scan(path).grid.to_mm((7, 30, 0)), point)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_each_radiograph_is_a_scan_with_its_own_name_and_view(tmp_path, write_dicom):
    views = [radiograph(ViewPosition=view, InstanceNumber=k) for k, view in enumerate(["AP", "ll", "DOE"])]
    folder = write_dicom([*views, radiograph(SeriesNumber=4), radiograph(**CAPTURE)], tmp_path / "study")
    for path in (folder, shutil.make_archive(folder, "zip", folder)):
        found = {name: read_scan(source).view for name, source in list_scans(path)}
        assert found == {
            "study_series_1_1": "AP",
            "study_series_1_2": "LL",
            "study_series_1_3": None,
            "study_series_4": None,
        }
    with pytest.raises(InputError, match="4 pictures"):
        read_scan(folder)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"Modality": "XA", "NumberOfFrames": 30}, "run of 30 frames"),
        ({"PixelData": bytes(100)}, "cut short"),
        ({"Rows": 60_000, "Columns": 60_000}, "past the limit"),
        ({"PixelSpacing": 0.2}, "damaged header"),
        ({**CAPTURE, "Modality": "CT"}, "no series"),
    ],
)
def test_a_picture_is_refused_with_its_cause(tmp_path, write_dicom, values, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(write_dicom([radiograph(**values)], tmp_path))


def test_a_lone_slice_has_its_place_in_the_patient(tmp_path, mr, write_dicom):
    clean, slices = mr()
    scan = read_scan(write_dicom([slices[6]], tmp_path))
    np.testing.assert_array_equal(scan.voxels, clean.voxels[:, :, 6:7])
    np.testing.assert_allclose(scan.grid.to_mm((9, 30, 0)), clean.grid.to_mm((9, 30, 6)), atol=1e-3)
    assert (scan.units, scan.modality) == ("mm", "MR")
    with pytest.raises(InputError, match="at least 3 slices"):
        read_scan(write_dicom([slices[7], radiograph(**CAPTURE)], tmp_path))


def test_a_series_gains_no_results_from_what_lies_beside_it(tmp_path, mr, write_dicom):
    clean, slices = mr()
    planes = [np.diag([2, 2, 15]), [[0, 0, -15], [2, 0, 0], [0, -2, 0]], [[2, 0, 0], [0, 0, 15], [0, -2, 0]]]
    localiser = [one for axes in planes for one in mr(1, axes, 5, number=1, SeriesInstanceUID="1.3")[1]]
    strays = [*mr(2, count=1, number=9)[1], radiograph(**CAPTURE), radiograph()]
    assert_same(read_scan(write_dicom(slices + localiser + strays, tmp_path)), clean)


@pytest.mark.parametrize(
    "parts",
    [
        {"1": {"EchoTime": 12}, "2": {"EchoTime": 100}},
        {
            name: {"EchoTime": 80, "ImageType": ["DERIVED", "PRIMARY", "DIXON", code]}
            for name, code in [("water", "W"), ("fat", "FAT"), ("in_phase", "IP"), ("opposed_phase", "OPP_PHASE")]
        },
    ],
)
def test_each_echo_or_dixon_image_of_a_series_is_a_scan(tmp_path, mr, write_dicom, parts):
    built = {name: mr(k, SeriesInstanceUID="1.3", **values) for k, (name, values) in enumerate(parts.items())}
    found = dict(list_scans(write_dicom([one for _, slices in built.values() for one in slices], tmp_path / "mr")))
    assert len(found) == len(parts)
    for name, (clean, _) in built.items():
        assert_same(read_scan(found[f"mr_series_2_{name}"]), clean)


def test_an_echo_time_that_wanders_does_not_split_a_series(tmp_path, mr, write_dicom):
    clean, slices = mr(EchoTime=101.2)
    assert_same(read_scan(write_dicom(slices[::2] + changed(slices[1::2], EchoTime=101.9), tmp_path)), clean)
