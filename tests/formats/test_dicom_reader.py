"""SEGs as other programs write them: each is read onto the scan's grid, or refused."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, JPEG2000Lossless, RLELossless, SegmentationStorage

from ribvert.errors import InputError
from ribvert.formats.dicom.instance import item
from ribvert.formats.dicom.seg_reader import read_seg, referenced_series
from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid, as_box
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.reader import list_scans
from ribvert.imaging.scan import Scan

GRID = Grid.upright((13, 11, 7), (0.8, 0.7, 2), (5, -30, -400))
INNER = as_box((2, 1, 1), (11, 8, 6))
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[INNER] = np.random.default_rng(0).choice([0, 1, 3], LABELS[INNER].shape)
WHOLE, CROPPED = Scan(voxels=LABELS, grid=GRID), Scan(voxels=LABELS[INNER], grid=GRID.cropped(INNER))


def seg_of(scan=WHOLE, fractions=None):
    """With the least that a header can say, shuffled frames, and no frames for the second of three segments."""
    grid = scan.grid
    frames = np.random.default_rng(0).permutation([(number, k) for number in (1, 3) for k in range(grid.shape[2])])
    masks = np.array([number == scan.voxels[:, :, k].T for number, k in frames])
    pixels = np.where(masks, *fractions).astype(np.uint8) if fractions else np.packbits(masks, bitorder="little")
    seg = item(
        SOPClassUID=SegmentationStorage,
        SOPInstanceUID="1.2.3",
        Modality="SEG",
        SegmentSequence=[item(SegmentNumber=number, SegmentLabel=f"part {number}") for number in (1, 2, 3)],
        SharedFunctionalGroupsSequence=[
            item(
                PixelMeasuresSequence=[item(PixelSpacing=grid.spacing_mm[1::-1].tolist())],
                PlaneOrientationSequence=[item(ImageOrientationPatient=grid.directions[:, :2].T.ravel().tolist())],
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=[item(ImagePositionPatient=grid.to_mm((0, 0, k)).round(4).tolist())],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=int(number))],
            )
            for number, k in frames
        ],
        NumberOfFrames=len(frames),
        Columns=grid.shape[0],
        Rows=grid.shape[1],
        SamplesPerPixel=1,
        BitsAllocated=8 if fractions else 1,
        PixelData=pixels.tobytes(),
    )
    if fractions:
        seg.MaximumFractionalValue = 255
    seg.file_meta = FileMetaDataset(item(TransferSyntaxUID=ExplicitVRLittleEndian))
    return seg


def changed(seg, **values):
    seg.update(values)
    return seg


def run_length(seg):
    changed(seg, BitsStored=8, PixelRepresentation=0, PhotometricInterpretation="MONOCHROME2")
    seg.compress(RLELossless, encoding_plugin="pydicom")
    return seg


def in_syntax(seg, syntax):
    seg.file_meta.TransferSyntaxUID = syntax
    return seg


def moved(by, scan=CROPPED, scale=1):
    return seg_of(
        Scan(voxels=scan.voxels, grid=Grid.from_axes(scan.grid.shape, scan.grid.axes * scale, scan.grid.to_mm(by)))
    )


def painted(segments):
    labels = np.zeros_like(LABELS)
    for one in segments:
        labels[one.voxels] = int(one.name.removeprefix("part "))
    return labels


SAME = {
    "whole slices": seg_of,
    "flipped": lambda: seg_of(flipped(WHOLE, (0, 2))),
    "transposed and flipped": lambda: seg_of(flipped(reordered(WHOLE, (1, 0, 2)), (0,))),
    "cropped": lambda: seg_of(CROPPED),
    "cropped and turned": lambda: seg_of(flipped(reordered(CROPPED, (1, 0, 2)), (1,))),
    "sagittal frames": lambda: seg_of(reordered(WHOLE, (1, 2, 0))),
    "empty beyond the scan": lambda: seg_of(Scan(voxels=np.pad(LABELS, 2), grid=GRID.grown(2))),
    "rounded positions": lambda: moved((0.1, -0.1, 0.05)),
    "fractional": lambda: seg_of(fractions=(128, 127)),
    "ones as fractions of 255": lambda: seg_of(fractions=(1, 0)),
    "run-length encoded": lambda: run_length(seg_of(fractions=(255, 0))),
}


@pytest.mark.parametrize("kind", SAME)
def test_frames_are_placed_by_their_position(kind):
    segments = read_seg(SAME[kind](), GRID)
    assert [len(one.voxels[0]) for one in segments] == [(number == LABELS).sum() for number in (1, 2, 3)]
    np.testing.assert_array_equal(painted(segments), LABELS)


REFUSED = {
    "not a segmentation": lambda: item(Modality="CT"),
    "fewer pixels": lambda: changed(seg_of(), PixelData=seg_of().PixelData[:-4]),
    "damaged": lambda: changed(seg_of(), PixelData=None),
    "position for each": lambda: changed(seg_of(), SharedFunctionalGroupsSequence=[]),
    "does not list": lambda: changed(seg_of(), SegmentSequence=[item(SegmentNumber=1)]),
    "same number": lambda: changed(seg_of(), SegmentSequence=[item(SegmentNumber=one) for one in (1, 1, 3)]),
    "neither binary nor": lambda: changed(seg_of(), SegmentationType="LABELMAP"),
    "compressed": lambda: in_syntax(seg_of(fractions=(1, 0)), JPEG2000Lossless),
    "not on the grid": lambda: moved((0.5, 0, 0)),
    "grid of its scan": lambda: moved((0, 0, 0), scale=1.2),
    "beyond its scan": lambda: moved((0, 0, 40)),
    "reaches beyond": lambda: moved((-5, 0, 0), WHOLE),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_damaged_or_elsewhere_is_refused(cause):
    with pytest.raises(InputError, match=cause):
        read_seg(REFUSED[cause](), GRID)


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr("ribvert.formats.dicom.seg_reader.MAX_VOXELS", 100)
    with pytest.raises(InputError, match="limit of 100"):
        read_seg(seg_of(), GRID)


def test_a_frame_between_the_sources_slices_is_refused(tmp_path, dicom_slices, write_dicom):
    ((_, source),) = list_scans(write_dicom(dicom_slices(WHOLE), tmp_path))
    with pytest.raises(InputError, match="none of its scan's slices"):
        read_seg(moved((0, 0, 0.45)), GRID, source)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["cropped", "run-length encoded"])
def test_spoilt_bytes_raise_only_input_errors(kind):
    stream, random, refused = io.BytesIO(), np.random.default_rng(0), 0
    SAME[kind]().save_as(stream, enforce_file_format=True)
    for _ in range(200):
        data = np.frombuffer(stream.getvalue(), np.uint8).copy()
        data[random.integers(400, len(data), 2)] = random.integers(0, 256, 2)
        try:
            seg = pydicom.dcmread(io.BytesIO(data.tobytes()))
        except NotImplementedError, OSError, ValueError:
            continue
        try:
            read_seg(seg, GRID)
        except InputError:
            refused += 1
    assert refused


def test_a_seg_by_dcmqi_is_read(tmp_path, dicom_slices, write_dicom):
    program = shutil.which("itkimage2segimage", path=Path(sys.executable).parent) or pytest.skip("needs dcmqi")
    slices = [changed(one, StudyInstanceUID="1.2.3", FrameOfReferenceUID="1.2.4") for one in dicom_slices(WHOLE)]
    bone = {"CodeValue": "272673000", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Bone"}
    codes = {"SegmentedPropertyCategoryCodeSequence": bone, "SegmentedPropertyTypeCodeSequence": bone}
    described = [
        {"labelID": number, "SegmentLabel": f"part {number}", "SegmentAlgorithmType": "MANUAL", **codes}
        for number in (1, 3)
    ]
    header = {"SeriesNumber": "9", "InstanceNumber": "1", "segmentAttributes": [described]}
    (tmp_path / "meta.json").write_text(json.dumps(header))
    write_label_map(CROPPED.voxels, CROPPED.grid, tmp_path / "labels.nrrd")
    write_dicom(slices, tmp_path / "scan")
    options = "--inputImageList labels.nrrd --inputDICOMDirectory scan --inputMetadata meta.json --outputDICOM seg.dcm"
    subprocess.run([program, *options.split()], cwd=tmp_path, check=True, capture_output=True)
    segments = read_seg(pydicom.dcmread(tmp_path / "seg.dcm"), GRID)
    np.testing.assert_array_equal(painted(segments), LABELS)
    assert (segments[0].algorithm_type, segments[0].algorithm_name) == ("MANUAL", "")


def test_a_seg_need_not_name_its_series():
    assert referenced_series(changed(seg_of(), ReferencedSeriesSequence=[item(SeriesInstanceUID="1.2")])) == "1.2"
    assert referenced_series(seg_of()) is None
