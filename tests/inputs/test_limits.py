"""What is past the limits is refused from its header, in a process that has no memory to read it with."""

import gzip
import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid

from input_files import changed, enhanced, image, slices_of, write_files
from ribvert.errors import InputError
from ribvert.imaging.dicom import parsing
from ribvert.imaging.dicom.containers import MAX_FILES
from ribvert.imaging.reader import list_scans, read_scan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")

LONG, WIDE, LARGE = (512, 512, 6001), (2000, 2000, 501), (12_500, 12_500)
SPARE_BYTES, MOST_SECONDS, MB = 400 << 20, 2, 1 << 20
# Seconds are the processor's, so that a busy machine fails nothing.
CAPPED = f"""
import json, resource, sys, time, psutil
from ribvert.imaging.reader import read_scan
cap = psutil.Process().memory_info().vms + {SPARE_BYTES}
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.stdin:
    start, message = time.process_time(), "It was read."
    try:
        read_scan(path.strip())
    except Exception as error:
        message = repr(error)
    print(json.dumps([message, time.process_time() - start]), flush=True)
"""
PLACED = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [1, 1]}


def words(sizes):
    return " ".join(map(str, sizes))


def nifti(sizes, kind=nibabel.Nifti1Header, offset=544):
    header = kind()
    header.set_data_shape(sizes)
    header.set_sform(np.eye(4), "scanner")
    header["vox_offset"] = offset
    return header.binaryblock + bytes(999)


def nrrd(sizes, encoding="raw"):
    layout = f"dimension: {len(sizes)}\nsizes: {words(sizes)}\nencoding: {encoding}"
    return f"NRRD0004\ntype: short\nendian: little\n{layout}\n\n".encode()


def mha(sizes):
    return (
        f"NDims = {len(sizes)}\nDimSize = {words(sizes)}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n".encode()
    )


def bitmap(kind, sizes=LARGE):
    Image.new("L", (77, 99)).save(file := io.BytesIO(), kind)
    code = {"PNG": ">II", "JPEG": ">HH"}.get(kind)
    if kind == "TIFF":
        data = file.getvalue().replace(struct.pack("<I", 77), struct.pack("<I", sizes[0]), 1)
        return data.replace(struct.pack("<I", 99), struct.pack("<I", sizes[1]), 1)
    data = file.getvalue().replace(
        struct.pack(code, *((77, 99) if kind == "PNG" else (99, 77))), struct.pack(code, *sizes)
    )
    return data[:29] + struct.pack(">I", zlib.crc32(data[12:29])) + data[33:] if kind == "PNG" else data


def dicom(dataset=None, **values):
    dataset = changed(dataset or image(np.zeros((32, 32)), **PLACED), **values)
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def series(sizes):
    one = dicom(Columns=sizes[0], Rows=sizes[1], ImagePositionPatient=[0, 0, "77777"])
    return {str(k): one.replace(b"77777", b"%05d" % k) for k in range(sizes[2])}


def frames(sizes):
    (whole,) = enhanced([image(np.zeros((2, 2)), **PLACED, RescaleSlope=1, RescaleIntercept=0)] * 3)
    return dicom(whole, Columns=sizes[0], Rows=sizes[1], NumberOfFrames=sizes[2])


def deflated(start, megabytes):
    """These bytes and then zeros."""
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    first, block = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (start, bytes(MB)))
    return first + block * megabytes + packer.flush()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def bomb(start, megabytes, count=1):
    packed = deflated(start, megabytes)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in range(count):
            archive.writestr(member := zipfile.ZipInfo(str(name)), packed)
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, len(start) + megabytes * MB
    return file.getvalue()


def crowded_zip():
    """Its end record says that it has one member."""
    data = zipped({"a": b""})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    listing = data[start:end] * (MAX_FILES + 1)
    return data[:start] + listing + data[end : end + 12] + struct.pack("<I", len(listing)) + data[end + 16 :]


def until_pixels(data, tag=b"\xe0\x7f\x10\x00"):
    """The header, and the start of a value of 3 GB."""
    return data[: data.index(b"\xe0\x7f\x10\x00")] + tag + b"OW\0\0" + struct.pack("<I", 3000 * MB)


def deflated_dicom(**values):
    plain, one = until_pixels(dicom(**values)), image(np.zeros((2, 2)))
    one.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian

    def meta_end(data):
        return 144 + struct.unpack_from("<I", data, 140)[0]

    return (meta := dicom(one))[: meta_end(meta)] + deflated(plain[meta_end(plain) :], 3000)


PAST = {
    "long.nii": lambda: nifti(LONG),
    "wide.nii.gz": lambda: gzip.compress(nifti(WIDE)),
    "second.nii": lambda: nifti((10**6,) * 3, nibabel.Nifti2Header),
    "picture.nii": lambda: nifti(LARGE),
    "far.nii.gz": lambda: gzip.compress(nifti((9, 9, 9), offset=1e12)) + gzip.compress(bytes(MB)) * 3000,
    "long.nrrd": lambda: nrrd(LONG),
    "wide.nrrd": lambda: nrrd(WIDE, "gzip"),
    "picture.nrrd": lambda: nrrd(LARGE),
    "long.mha": lambda: mha(LONG),
    "wide.mha": lambda: mha(WIDE),
    "picture.mha": lambda: mha(LARGE),
    "large.png": lambda: bitmap("PNG"),
    "vast.png": lambda: bitmap("PNG", (10**6, 10**6)),
    "large.jpg": lambda: bitmap("JPEG"),
    "large.tif": lambda: bitmap("TIFF"),
    "radiograph.dcm": lambda: dicom(Modality="DX", Columns=LARGE[0], Rows=LARGE[1]),
    "long.dcm": lambda: frames(LONG),
    "wide.dcm": lambda: frames(WIDE),
    "deflated.dcm": lambda: deflated_dicom(Columns=40_000, Rows=40_000),
    "deflated_small.dcm": deflated_dicom,
    "long folder": lambda: series(LONG),
    "wide folder": lambda: series(WIDE),
    "few folder": lambda: series((6001, 512, 3)),
    "long.zip": lambda: zipped(series(LONG)),
    "crowded.zip": crowded_zip,
    "unpacks_to_18_gb.zip": lambda: bomb(b"", 3500, count=5),
    "endless_headers.zip": lambda: bomb(b"\x08\x00" + bytes(6), 100, count=50),
    "endless_items.dcm": lambda: dicom(ReferencedImageSequence=[Dataset()] * 20_000),
    "long_attribute.zip": lambda: bomb(until_pixels(dicom(), tag=b"\x29\x00\x10\x10"), 3000),
    "long_pixels.zip": lambda: bomb(until_pixels(dicom()), 3000),
}


@pytest.fixture(scope="module")
def capped():
    with subprocess.Popen(
        [sys.executable, "-c", CAPPED], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as reader:

        def read(path):
            print(path, file=reader.stdin, flush=True)
            return json.loads(reader.stdout.readline())

        yield read


@pytest.mark.parametrize("name", PAST)
def test_it_is_refused_from_its_header(tmp_path, capped, name):
    content, path = PAST[name](), tmp_path / name
    for file, data in content.items() if isinstance(content, dict) else [("", content)]:
        (path / file).parent.mkdir(exist_ok=True)
        (path / file).write_bytes(data)
    message, seconds = capped(path)
    print(f"{name}: {seconds:.2f} s, {message}")
    assert message.startswith(("InputError", "OverlongError"))
    assert "past the limit" in message
    assert seconds < MOST_SECONDS


def test_a_folder_of_too_many_files_is_refused(tmp_path, small_ct, monkeypatch):
    monkeypatch.setattr("ribvert.imaging.dicom.containers.MAX_FILES", 29)
    with pytest.raises(InputError, match="past the limit of 29 files"):
        read_scan(write_files(slices_of(small_ct), tmp_path / "scan"))


def test_a_series_beside_one_that_is_too_large_is_still_read(tmp_path, small_ct):
    folder = write_files(slices_of(small_ct, SeriesInstanceUID="1.3", SeriesNumber=3), tmp_path / "study")
    for name, data in series((6001, 512, 60)).items():
        (folder / name).write_bytes(data)
    scans = dict(list_scans(folder))
    np.testing.assert_array_equal(read_scan(scans["study_series_3"]).voxels, small_ct.voxels)
    with pytest.raises(InputError, match="6001 x 512 x 60 voxels"):
        read_scan(scans["study_series_2"])


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_a_files_allowance_grows_with_its_frames(tmp_path, small_ct, monkeypatch, syntax):
    monkeypatch.setattr(parsing, "MAX_HEADER_BYTES", 4000)
    (whole,) = enhanced(slices_of(small_ct))
    whole.file_meta.TransferSyntaxUID = syntax
    np.testing.assert_array_equal(read_scan(write_files([whole], tmp_path / "scan")).voxels, small_ct.voxels)
