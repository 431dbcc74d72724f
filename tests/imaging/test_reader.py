"""NIfTI, NRRD, MHA and images in memory: each is read as the clean scan, or refused."""

import gzip
import os
import subprocess
import sys

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from input_files import to_itk
from ribvert.errors import InputError
from ribvert.imaging import itk_process
from ribvert.imaging.reader import list_scans, read_scan


def assert_same(scan, clean, atol=0.0):
    np.testing.assert_allclose(scan.voxels, clean.voxels, atol=atol, rtol=0)
    np.testing.assert_allclose(scan.grid.index_to_lps, clean.grid.index_to_lps, atol=1e-3)
    assert scan.warnings == ()


def nifti(ct, voxels=None, affine=None, kind=nibabel.Nifti1Image, **options):
    return kind(ct.voxels if voxels is None else voxels, ct.grid.index_to_ras if affine is None else affine, **options)


def scaled(ct, stored, slope, intercept):
    image = nifti(ct, stored)
    image.header.set_slope_inter(slope, intercept)
    return image


def in_units(ct, unit, per_mm):
    image = nifti(ct, affine=np.diag([per_mm] * 3 + [1]) @ ct.grid.index_to_ras)
    image.header.set_xyzt_units(unit, "sec")
    return image


def with_forms(ct, sform, qform):
    image = nifti(ct)
    image.set_sform(sform, code=int(sform is not None))
    image.set_qform(qform, code=int(qform is not None))
    return image


def with_extension(ct):
    image = nifti(ct)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note" * 200))
    return image


SAME_NIFTI = {
    "plain": nifti,
    "NIfTI-2": lambda ct: nifti(ct, kind=nibabel.Nifti2Image),
    "big-endian": lambda ct: nifti(ct, header=nibabel.Nifti1Header(endianness=">"), dtype=np.int16),
    "a fourth axis of 1": lambda ct: nifti(ct, ct.voxels[..., None]),
    "floats": lambda ct: nifti(ct, ct.voxels.astype(np.float64)),
    "an intercept": lambda ct: scaled(ct, (ct.voxels + 1024).astype(np.uint16), 1, -1024),
    "values past 32767": lambda ct: scaled(ct, (ct.voxels.astype(int) + 32768).astype(np.uint16), 1, -32768),
    "a fractional slope": lambda ct: scaled(ct, ct.voxels * np.int16(4), 0.25, 0),
    "a negative slope": lambda ct: scaled(ct, 7 - ct.voxels, -1, 7),
    "metres": lambda ct: in_units(ct, "meter", 0.001),
    "microns": lambda ct: in_units(ct, "micron", 1000),
    "only a qform": lambda ct: with_forms(ct, None, ct.grid.index_to_ras),
    "an extension": with_extension,
}
REFUSED_NIFTI = {
    "no orientation": lambda ct: with_forms(ct, None, None),
    "time points": lambda ct: nifti(ct, np.stack([ct.voxels] * 2, axis=-1)),
    "under the 32 a side": lambda ct: nifti(ct, ct.voxels[:8, :, 0]),
    "units are wrong": lambda ct: in_units(ct, "meter", 1),
    "complex": lambda ct: nifti(ct, ct.voxels.astype(np.complex64)),
    "zero or not a number": lambda ct: with_forms(ct, np.diag([1, 1, 0, 1]), None),
    "nearly parallel": lambda ct: with_forms(ct, [[1, 1, 0, 0], [0, 0.1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], None),
}


@pytest.mark.parametrize("case", SAME_NIFTI)
def test_nifti_is_read_as_the_clean_scan(tmp_path, small_ct, case):
    for path in (tmp_path / "scan.nii.gz", tmp_path / "scan.nii"):
        SAME_NIFTI[case](small_ct).to_filename(path)
        assert_same(read_scan(path), small_ct)
        assert_same(read_scan(nibabel.load(path)), small_ct)


@pytest.mark.parametrize("cause", REFUSED_NIFTI)
def test_nifti_is_refused_with_its_cause(tmp_path, small_ct, cause):
    image = REFUSED_NIFTI[cause](small_ct)
    image.to_filename(tmp_path / "scan.nii.gz")
    for source in (tmp_path / "scan.nii.gz", image):
        with pytest.raises(InputError, match=cause):
            read_scan(source)


def test_rounded_cosines_are_kept_as_the_header_has_them(tmp_path, small_ct):
    affine = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1, 0.2, 0.3).round(3) * (1, 1, 2))
    nifti(small_ct, affine=affine).to_filename(tmp_path / "scan.nii")
    np.testing.assert_allclose(read_scan(tmp_path / "scan.nii").grid.index_to_ras, affine, atol=1e-6)


def test_doubtful_geometry_is_read_with_a_warning(small_ct):
    ras = small_ct.grid.index_to_ras
    assert "mirror images" in read_scan(with_forms(small_ct, ras, ras * (-1, 1, 1, 1))).warnings[0]
    assert "default geometry" in read_scan(sitk.GetImageFromArray(small_ct.voxels)).warnings[0]


def test_a_huge_scan_is_refused_from_its_header(tmp_path, small_ct):
    header = nifti(small_ct).header
    header.set_data_shape((2048, 2048, 2048))
    (tmp_path / "scan.nii").write_bytes(header.binaryblock)
    with pytest.raises(InputError, match="past the limit"):
        read_scan(tmp_path / "scan.nii")


@pytest.mark.parametrize(
    ("space", "signs", "unit", "per_mm"),
    [
        ("left-posterior-superior", (1, 1, 1), "mm", 1),
        ("RAS", (-1, -1, 1), "mm", 1),
        ("left-anterior-superior", (1, -1, 1), "cm", 0.1),
    ],
)
def test_nrrd_spaces_and_units(tmp_path, small_ct, space, signs, unit, per_mm):
    *axes, origin = small_ct.grid.index_to_lps[:3].T * signs * per_mm
    header = {"space": space, "space directions": np.array(axes), "space origin": origin, "space units": [unit] * 3}
    nrrd.write(str(tmp_path / "scan.nrrd"), small_ct.voxels, header)
    assert_same(read_scan(tmp_path / "scan.nrrd"), small_ct)


def test_a_header_that_crashes_itk_is_refused_and_the_next_file_is_read(tmp_path, small_ct):
    *axes, origin = small_ct.grid.index_to_lps[:3].T
    header = {"space": "LPS", "space directions": np.array(axes), "space origin": origin}
    nrrd.write(str(sound := tmp_path / "sound.nrrd"), small_ct.voxels, header)
    line = b"\nSegment0_Name" + b"x" * 5000 + b"\n\n"  # ITK's error message overruns its buffer
    (tmp_path / "long.nrrd").write_bytes(sound.read_bytes().replace(b"\n\n", line, 1))
    with pytest.raises(InputError, match="damaged header"):
        read_scan(tmp_path / "long.nrrd")
    assert_same(read_scan(sound), small_ct)


def test_a_reader_that_was_killed_is_replaced(tmp_path, small_ct, monkeypatch):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    sitk.WriteImage(to_itk(small_ct.voxels, small_ct.grid), tmp_path / "scan.nrrd")
    (tmp_path / "scan.nrrd").move_into(folder)
    monkeypatch.chdir(folder)
    (child := itk_process._process(os.getpid())).kill()
    child.wait()
    assert_same(read_scan("scan.nrrd"), small_ct)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "cause"),
    [
        (".nrrd", b"left-posterior-superior", b"scanner-xyz", "left and right"),
        (".nrrd", b"space directions", b"#", "left and right"),
        (".nrrd", b"encoding", b"data file: other.raw\nencoding", "another file"),
        (".nrrd", b"encoding", b":=x\ndata file: other.raw\nencoding", "another file"),
        (".nrrd", b"encoding", b"# c\rdata file: other.raw\nencoding", "cut short or damaged"),
        (".nrrd", b"encoding", b'space units: "in" "in" "in"\nencoding', "units"),
        (".nrrd", b"type: short", b"type: tall", "damaged header"),
        (".mha", b"TransformMatrix", b"Comment", "left and right"),
        (".mha", b"NDims = 3", b"NDims = 33", "damaged header"),
        (".mha", b"MET_SHORT", b"MET_TALL", "damaged header"),
        (".mha", b"ElementType", b"ElementNumberOfChannels = 3\nElementType", "channels"),
        (".mha", b"LOCAL", b"other.raw", "another file"),
        (".mha", b"DimSize = ", b"DimSize = 99", "past the limit"),
    ],
)
def test_text_headers_are_refused_with_their_cause(tmp_path, small_ct, suffix, old, new, cause):
    path = tmp_path / f"scan{suffix}"
    sitk.WriteImage(to_itk(np.tile(small_ct.voxels, (3, 1, 1)), small_ct.grid), path)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=cause):
        read_scan(path)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_files_written_by_itk(tmp_path, small_ct, suffix, dtype, compressed):
    image = to_itk(small_ct.voxels.astype(dtype), small_ct.grid)
    for version in (image, sitk.JoinSeries([image])) if suffix == ".mha" else (image,):
        sitk.WriteImage(version, tmp_path / f"scan{suffix}", useCompression=compressed)
        assert_same(read_scan(tmp_path / f"scan{suffix}"), small_ct)


@pytest.mark.parametrize(
    ("suffix", "little", "big"), [(".nrrd", b"endian: little", b"endian: big"), (".mha", b"MSB = False", b"MSB = True")]
)
def test_big_endian_files(tmp_path, small_ct, suffix, little, big):
    path = tmp_path / f"scan{suffix}"
    sitk.WriteImage(to_itk(small_ct.voxels.byteswap(), small_ct.grid), path, useCompression=True)
    path.write_bytes(path.read_bytes().replace(little, big, 1))
    assert_same(read_scan(path), small_ct)


DAMAGE = {
    "empty": lambda _: b"",
    "text": lambda _: b"not a scan\n" * 100,
    "zipped text": lambda _: gzip.compress(b"not a scan\n" * 100),
    "cut in the header": lambda data: data[:100],
    "cut in the voxels": lambda data: data[: len(data) // 2],
    "a hole": lambda data: data[:5000] + bytes(100) + data[5100:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_damaged_file_gets_one_sentence_and_no_other_output(tmp_path, small_ct, capfd, suffix, damage):
    path = tmp_path / f"Doe Jane{suffix}"
    sitk.WriteImage(to_itk(small_ct.voxels, small_ct.grid), path, useCompression=True)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with pytest.raises(InputError, match=r"^The [^\n.]*\.$") as caught:
        read_scan(path)
    assert "Doe" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_images_in_memory(small_ct):
    image = to_itk(small_ct.voxels, small_ct.grid)
    assert_same(read_scan(image), small_ct)
    assert_same(read_scan(sitk.JoinSeries([image])), small_ct)
    assert_same(read_scan(nifti(small_ct)), small_ct)
    with pytest.raises(InputError, match="channels"):
        read_scan(sitk.Compose([image] * 3))
    with pytest.raises(InputError, match="got ndarray"):
        read_scan(small_ct.voxels)


@pytest.mark.parametrize(
    ("file", "name"), [("a b.v1.2.nii.gz", "a b.v1.2"), ("胸部é.NII.GZ", "胸部é"), ("gzipped.nii", "gzipped")]
)
def test_a_scan_is_named_without_its_suffixes(tmp_path, small_ct, file, name):
    (tmp_path / file).write_bytes(gzip.compress(nifti(small_ct).to_bytes()))
    assert list_scans(tmp_path / file) == [(name, tmp_path / file)]
    assert_same(read_scan(str(tmp_path / file)), small_ct)


def test_paths_with_no_scan(tmp_path):
    (tmp_path / "notes.txt").write_text("not a scan")
    for path, cause in [("missing.nii", "no such file"), ("notes.txt", "not DICOM"), ("", "no DICOM files")]:
        with pytest.raises(InputError, match=cause):
            read_scan(tmp_path / path)


def test_the_fingerprint_changes_with_one_voxel_or_the_place(small_ct):
    edited = small_ct.voxels.copy(order="F")
    edited[7, 11, 13] += 1
    images = [nifti(small_ct), nifti(small_ct, edited), nifti(small_ct, affine=small_ct.grid.index_to_lps)]
    same, *others = (read_scan(image).fingerprint() for image in images)
    assert same == small_ct.fingerprint()
    assert same not in others


def test_reading_needs_neither_torch_nor_monai():
    code = "import sys, ribvert.analysis; print({'torch', 'monai', 'monailabel'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
