"""PNG, JPEG, TIFF and one-slice volumes: each is read as the clean picture, at ITK's place for it, or refused."""

import struct
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag

from input_files import to_itk
from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.hounsfield import NotHounsfieldError, as_hounsfield
from ribvert.imaging.reader import list_scans, read_scan

# Indexed [row, column], in blocks that JPEG keeps.
FILM = np.kron(np.random.default_rng(0).permutation(35).reshape(5, 7) * 7 + 5, np.ones((8, 8))).astype(np.uint8)
DEEP = FILM.astype(np.uint16) * 200 + 3
GREY = Image.fromarray(FILM)


def assert_shows(scan, rows, atol=0):
    assert scan.is_picture
    assert scan.grid.shape == scan.voxels.shape
    np.testing.assert_allclose(scan.voxels[:, :, 0].T.astype(float), rows, atol=atol)


def assert_placed_as_by_itk(scan, path):
    image = sitk.ReadImage(path)
    for index in [(0, 0, 0), (3, 20, 0), (30, 9, 0), np.subtract(scan.grid.shape, 1)]:
        point = scan.grid.to_mm(index)[: image.GetDimension()].tolist()
        place = image.TransformPhysicalPointToContinuousIndex(point)
        np.testing.assert_allclose(place, np.rint(place), atol=1e-3)
        assert np.ravel(image[np.rint(place).astype(int).tolist()])[0] == pytest.approx(scan.voxels[*index], abs=1)


def reversed_palette():
    image = Image.fromarray(255 - FILM)
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return image


SAME = {
    "grey.png": (GREY, FILM),
    "grey.JPG": (GREY, FILM),
    "grey.Tiff": (GREY, FILM),
    "rgb.png": (GREY.convert("RGB"), FILM),
    "rgb.jpeg": (GREY.convert("RGB"), FILM),
    "rgba.tif": (GREY.convert("RGBA"), FILM),
    "cmyk.jpg": (GREY.convert("CMYK"), FILM),
    "cmyk.tif": (GREY.convert("CMYK"), FILM),
    "palette.png": (reversed_palette(), FILM),
    "palette.tif": (reversed_palette(), FILM),
    "deep.png": (Image.fromarray(DEEP), DEEP),
    "deep.tif": (Image.fromarray(DEEP), DEEP),
    "big-endian.tif": (Image.fromarray(DEEP.astype(">u2")), DEEP),
    "float.tif": (Image.fromarray(FILM / np.float32(8) - 3), FILM / 8 - 3),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_is_read_as_the_clean_picture(tmp_path, capfd, name):
    image, clean = SAME[name]
    image.save(tmp_path / name)
    scan = read_scan(tmp_path / name)
    assert_shows(scan, clean, atol=name.lower().endswith(("jpg", "jpeg")))
    assert (scan.units, scan.warnings, scan.voxels.dtype.isnative) == ("px", (), True)
    assert list_scans(tmp_path / name) == [(name.split(".")[0], tmp_path / name)]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["png", "jpg", "raw.tif", "tiff_lzw.tif"])
def test_a_turned_picture_is_upright_and_lies_where_itk_puts_it(tmp_path, kind, orientation):
    path, exif = tmp_path / f"film.{kind}", Image.Exif()
    exif[Tag.Orientation] = orientation
    GREY.save(path, exif=exif, dpi=(300, 150), compression=kind.split(".")[0])
    upright = GREY.copy()
    upright.info["exif"] = exif.tobytes()
    scan = read_scan(path)
    assert_shows(scan, np.asarray(ImageOps.exif_transpose(upright)), atol=kind == "jpg")
    assert_placed_as_by_itk(scan, path)
    assert scan.units == "px"
    assert len(scan.fingerprint()) == 16


@pytest.mark.parametrize("dpi", [0, 0.1, 9600])
@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_no_dpi_is_too_odd(tmp_path, suffix, dpi):
    GREY.save(tmp_path / f"film{suffix}", dpi=(dpi, dpi))
    assert_placed_as_by_itk(read_scan(tmp_path / f"film{suffix}"), tmp_path / f"film{suffix}")


def test_transparent_pixels_are_black(tmp_path):
    hidden, path = FILM[0, 0] == FILM, tmp_path / "film.png"
    alpha = np.where(hidden, 0, 255).astype(np.uint8)
    for image, key, clean in [
        (Image.fromarray(np.dstack([FILM, alpha])), None, FILM),
        (Image.fromarray(np.dstack([FILM, FILM, FILM, alpha])), None, FILM),
        (reversed_palette(), 255 - int(FILM[0, 0]), FILM),
        (Image.fromarray(DEEP), int(DEEP[0, 0]), DEEP),
    ]:
        image.save(path, **({} if key is None else {"transparency": key}))
        assert_shows(read_scan(path), np.where(hidden, 0, clean))


@pytest.mark.parametrize("clean", [FILM, DEEP, (FILM - FILM.min()).astype(np.float32)])
def test_white_is_zero(tmp_path, clean):
    path, entry = tmp_path / "film.tif", struct.pack("<HHI", Tag.PhotometricInterpretation, 3, 1)
    Image.fromarray(clean.max() - clean if clean.dtype.kind == "f" else ~clean).save(path)
    path.write_bytes(path.read_bytes().replace(entry + b"\1", entry + b"\0", 1))
    assert_shows(read_scan(path), clean)


def test_nan_is_black(tmp_path):
    Image.fromarray(np.where(FILM > 200, np.nan, FILM).astype(np.float32)).save(tmp_path / "film.tif")
    assert_shows(read_scan(tmp_path / "film.tif"), np.where(FILM > 200, FILM.min(), FILM))


def test_a_wrong_suffix_and_private_tags_do_no_harm(tmp_path, capfd):
    GREY.save(tmp_path / "film.jpg", format="TIFF", tiffinfo={65000: "a maker's note"})
    assert_shows(read_scan(tmp_path / "film.jpg"), FILM)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("keep", [0.02, 0.6, 0.9, None])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_a_damaged_file_is_refused(tmp_path, capfd, suffix, keep):
    path = tmp_path / f"Doe{suffix}"
    GREY.save(path)
    data = path.read_bytes()
    path.write_bytes(data[: int(keep * len(data))] if keep else b"not a picture")
    with pytest.raises(InputError, match=r"cut short|no whole PNG") as caught:
        read_scan(path)
    assert "Doe" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_several_pages_are_refused(tmp_path, suffix):
    GREY.save(tmp_path / f"film{suffix}", save_all=True, append_images=[ImageOps.flip(GREY)])
    with pytest.raises(InputError, match="several pages"):
        read_scan(tmp_path / f"film{suffix}")


def test_a_thumbnail_is_no_page(tmp_path):
    thumbnail = GREY.reduce(4)
    thumbnail.encoderinfo = {"tiffinfo": {Tag.NewSubfileType: 1}}
    GREY.save(tmp_path / "film.tif", save_all=True, append_images=[thumbnail])
    assert_shows(read_scan(tmp_path / "film.tif"), FILM)


@pytest.mark.parametrize(
    ("side", "cause"), [(8, "under the 32"), (13_000, "past the limit"), (10**5, "past the limit")]
)
def test_the_size_is_refused_from_the_header(tmp_path, side, cause):
    path = tmp_path / "film.png"
    GREY.save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match=cause):
        read_scan(path)


@pytest.mark.filterwarnings("error")
def test_a_stitched_film_of_100_megapixels(tmp_path):
    Image.new("L", (5_000, 20_000), 90).save(tmp_path / "film.jpg")
    scan = read_scan(tmp_path / "film.jpg")
    assert (scan.grid.shape, scan.voxels[-1, -1, 0]) == ((5_000, 20_000, 1), 90)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("shape", [FILM.shape, (1, *FILM.shape)])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_picture_saved_as_a_volume_is_in_pixels(tmp_path, suffix, shape, channels):
    layers = [sitk.GetImageFromArray(layer.reshape(shape)) for layer in (FILM, FILM, FILM, np.full_like(FILM, 255))]
    image, path = sitk.Compose(layers[:channels]) if channels > 1 else layers[0], tmp_path / f"film{suffix}"
    sitk.WriteImage(image, path, useCompression=True)
    for source in [path, image] + ([nibabel.load(path)] if suffix == ".nii.gz" else []):
        scan = read_scan(source)
        assert_shows(scan, FILM)
        assert_placed_as_by_itk(scan, path)
        assert (scan.units, scan.warnings) == ("px", ())


def test_a_picture_needs_no_orientation(tmp_path):
    rgb = np.ascontiguousarray(np.dstack([FILM.T] * 3)).view([(name, "u1") for name in "RGB"])
    nibabel.Nifti1Image(FILM.T, None).to_filename(tmp_path / "grey.nii")
    nibabel.Nifti1Image(rgb, None).to_filename(tmp_path / "rgb.nii")
    nrrd.write(str(tmp_path / "film.nrrd"), FILM.T)
    header = b"NDims = 2\nDimSize = 56 40\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (tmp_path / "film.mha").write_bytes(header + FILM.tobytes())
    for path in tmp_path.iterdir():
        scan = read_scan(path)
        assert_shows(scan, FILM)
        assert_placed_as_by_itk(scan, path)
        assert scan.units == "px"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_sagittal_slice_has_its_head_on_top_and_keeps_its_place(tmp_path, suffix, order):
    voxels = FILM[::-1].T[:, :, None].transpose(order)
    axes = np.array([[0, 0, 4], [0.5, 0, 0], [0, 0.7, 0]])[:, order]
    sitk.WriteImage(to_itk(voxels, Grid.from_axes(voxels.shape, axes, (3, -20, 90))), tmp_path / f"slice{suffix}")
    scan = read_scan(tmp_path / f"slice{suffix}")
    assert_shows(scan, FILM)
    assert_placed_as_by_itk(scan, tmp_path / f"slice{suffix}")
    assert (scan.units, scan.warnings) == ("mm", ())


def test_a_pixel_size_with_no_place_may_be_a_dpi(tmp_path):
    GREY.save(tmp_path / "screen.jpg", dpi=(72, 72))
    assert read_scan(sitk.ReadImage(tmp_path / "screen.jpg")).units == "px"
    GREY.save(tmp_path / "film.jpg", dpi=(254, 254))
    scan = read_scan(sitk.ReadImage(tmp_path / "film.jpg"))
    assert scan.units == "mm"
    assert "dpi" in scan.warnings[0]


def test_one_slice_over_time_is_refused():
    with pytest.raises(InputError, match="3 time points"):
        read_scan(nibabel.Nifti1Image(np.zeros((40, 40, 1, 3), np.uint8), np.eye(4)))


def test_a_picture_is_not_a_ct_volume(chest):
    with pytest.raises(NotHounsfieldError, match="only in CT volumes") as caught:
        as_hounsfield(read_scan(sitk.GetImageFromArray(chest.scan.voxels[:, :, 100])))
    assert not caught.value.windowed
