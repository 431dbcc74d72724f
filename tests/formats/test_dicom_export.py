"""Our SEGs and reports, as dcmqi, dciodvfy, highdicom and our own reader see them."""

import copy
import io
import json
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation
from skimage.color import lab2rgb

from ribvert.errors import InputError
from ribvert.formats.box_masks import box_voxels
from ribvert.formats.colours import COLOURS
from ribvert.formats.dicom.export import dicom_objects
from ribvert.formats.dicom.instance import item
from ribvert.formats.dicom.seg_reader import read_seg, referenced_series
from ribvert.formats.rois import Roi
from ribvert.imaging.geometry import Grid
from ribvert.imaging.lattice import onto
from ribvert.imaging.picture import in_own_units
from ribvert.imaging.reader import list_scans, read_scan, read_volume
from ribvert.imaging.scan import Scan
from ribvert.review.reading import Mark, Reading
from ribvert.ribs.names import LABELS
from ribvert.ribs.painted import Painted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")  # about the invalid headers made here

TASKS = ("ribs", "fractures", "vertebrae")
WEIGHTS = {task: f"shipped-{task}" for task in TASKS}
REFERENCE = Path(__file__).parents[2] / "recipes" / "ribs" / "reference" / "R_239.nii.gz"
SMALL = Grid.upright((13, 11, 12), (0.8, 0.7, 2), (5, -30, -400))


def tool(name):
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name) or pytest.skip(f"needs {name}")


def saved(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def reread(dataset):
    return pydicom.dcmread(io.BytesIO(saved(dataset, io.BytesIO()).getvalue()))


def assert_valid(objects, folder):
    for name, one in objects.items():
        done = subprocess.run([tool("dciodvfy"), saved(one, folder / name)], capture_output=True, check=False)
        lines = done.stderr.decode(errors="replace").splitlines()
        assert (done.returncode, [line for line in lines if "Error" in line]) == (0, [])


def opened(path):
    ((_, source),) = list_scans(path)
    return source, read_scan(source).grid


def blank(grid):
    return Scan(voxels=np.zeros(grid.shape, np.int16), grid=grid)


def speckles(grid, seed=0):
    return np.random.default_rng(seed).choice(np.uint8([0, 0, 0, 3, 17, 25, 28]), grid.shape)


def rib_seg(source, labels, grid):
    return dicom_objects(source, Reading(grid=grid, weights=WEIGHTS), ["ribs"], labels, grid)["ribs.dcm"]


def as_label_map(segments, grid):
    labels = np.zeros(grid.shape, np.uint8)
    for one in segments:
        labels[one.voxels] = LABELS[one.name]
    return labels


def named(holder, meaning):
    """The content items of this name, at any depth."""
    for one in holder.get("ContentSequence", ()):
        if one.ConceptNameCodeSequence[0].CodeMeaning == meaning:
            yield one
        yield from named(one, meaning)


def value(holder, meaning):
    (one,) = named(holder, meaning)
    if one.ValueType == "NUM":
        return one.MeasuredValueSequence[0].NumericValue
    return one.ConceptCodeSequence[0].CodeValue if one.ValueType == "CODE" else one.get("TextValue") or one.get("UID")


def groups(report):
    return {value(one, "Tracking Identifier"): one for one in named(report, "Measurement Group")}


def words(report):
    return " ".join(one.value for one in report.iterall() if one.keyword == "TextValue")


def mark(center, verdict="candidate", **more):
    return Mark(box=Roi(label="", center=np.array(center), size=np.array([24.0, 20, 16])), verdict=verdict, **more)


@pytest.fixture(scope="module")
def ct(tmp_path_factory, chest, dicom_slices, write_dicom):
    """A coarse series of the chest: its source, grid and ribs."""
    grid = chest.scan.grid.coarsened(4)
    source, grid = opened(write_dicom(dicom_slices(blank(grid)), tmp_path_factory.mktemp("ct")))
    return source, grid, chest.cage.label_map[::4, ::4, ::4]


@pytest.fixture(scope="module")
def reading(ct, chest, spine):
    ribs = {rib.name: rib.centerline[len(rib.centerline) // 2] for rib in chest.cage.ribs}
    marks = (
        mark(ribs["rib_left_5"], score=0.9, model_type="offset"),
        mark(ribs["rib_left_6"], "rejected", score=0.8, model_type="buckle"),
        mark(ribs["rib_right_8"], "accepted"),
        mark(ct[1].corners().mean(axis=0), "accepted", stated_type="healing"),
    )
    line = Painted.of(ct[2], ct[1]).rough_spine()
    own = Reading(grid=ct[1], tasks=TASKS, ribs=chest.cage.ribs, spine=line, marks=marks, weights=WEIGHTS)
    return own.with_bodies(list(zip(("L1", "L2", "L3", "L4", "L5", "S1"), spine.bodies, strict=True)))


@pytest.fixture(scope="module")
def automatic(ct, reading):
    source, grid, labels = ct
    return {name: reread(one) for name, one in dicom_objects(source, reading, TASKS, labels, grid).items()}


@pytest.fixture(scope="module")
def real(tmp_path_factory, shared_data):
    folder = tmp_path_factory.mktemp("real")
    with tarfile.open(shared_data / "dicom" / "R_239.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return opened(folder)


@pytest.mark.parametrize("missing", [(), (1, 2, 7, 13, 24)])
def test_dcmqi_reads_a_real_cage_voxel_for_voxel(tmp_path, real, missing):
    source, grid = real
    labels = onto(*read_volume(REFERENCE), grid)
    labels = np.where(np.isin(labels, missing), 0, labels)
    seg = rib_seg(source, labels, grid)
    options = ["--inputDICOM", saved(seg, tmp_path / "ribs.dcm"), "--outputDirectory", tmp_path, "--mergeSegments"]
    subprocess.run([tool("segimage2itkimage"), *options, "-t", "nrrd"], check=True, capture_output=True)

    (described,) = json.loads((tmp_path / "meta.json").read_text())["segmentAttributes"]
    values = np.zeros(len(described) + 1, np.uint8)
    values[[one["labelID"] for one in described]] = [LABELS[one["SegmentLabel"]] for one in described]
    voxels, own = read_volume(next(tmp_path.glob("*.nrrd")))
    assert len(described) == 24 - len(missing)
    assert np.array_equal(onto(values[voxels], own, grid, part=True), labels)
    assert_valid({"ribs.dcm": seg}, tmp_path)


def test_all_three_are_valid_and_marked_as_automatic(tmp_path, automatic):
    assert list(automatic) == ["ribs.dcm", "fractures.dcm", "report.dcm"]
    assert len({one.StudyInstanceUID for one in automatic.values()}) == 1
    assert all(one.Manufacturer == "ribvert" and "automatic" in one.SeriesDescription for one in automatic.values())
    for one in automatic["ribs.dcm"].SegmentSequence:
        (algorithm,) = one.SegmentationAlgorithmIdentificationSequence
        assert (one.SegmentAlgorithmType, one.SegmentAlgorithmName) == ("AUTOMATIC", "ribvert")
        assert algorithm.AlgorithmParameters == "weights=shipped-ribs"
    report = automatic["report.dcm"]
    assert (report.VerificationFlag, value(report, "Device Observer Name")) == ("UNVERIFIED", "ribvert")
    assert "only simulated fractures" in words(report)
    assert "heights alone" in words(report)
    assert_valid(automatic, tmp_path)


def test_a_rib_has_its_code_side_and_colour(automatic):
    one = next(one for one in automatic["ribs.dcm"].SegmentSequence if one.SegmentLabel == "rib_right_5")
    (kind,) = one.SegmentedPropertyTypeCodeSequence
    assert (kind.CodeValue, kind.SegmentedPropertyTypeModifierCodeSequence[0].CodeValue) == ("15339008", "24028007")
    lab = np.divide(one.RecommendedDisplayCIELabValue, 65535) * (100, 255, 255) - (0, 128, 128)
    np.testing.assert_allclose(255 * lab2rgb(lab), COLOURS["rib_right_5"], atol=1)


def test_each_standing_fracture_is_a_segment_and_a_group(ct, reading, automatic):
    seg, found = automatic["fractures.dcm"], groups(automatic["report.dcm"])
    segments, standing = read_seg(seg, ct[1]), [one for one in reading.marks if one.verdict != "rejected"]
    assert [one.name for one in segments] == ["fracture_1", "fracture_2", "fracture_3"]
    places = [one.SegmentDescription.split(",")[0] for one in seg.SegmentSequence]
    assert places == ["rib_left_5", "rib_right_8", "on no traced rib"]
    for segment, described, one in zip(segments, seg.SegmentSequence, standing, strict=True):
        assert set(zip(*segment.voxels, strict=True)) == set(zip(*box_voxels(one.box, ct[1]), strict=True))
        assert value(found[segment.name], "Tracking Unique Identifier") == described.TrackingUID
        np.testing.assert_allclose(next(named(found[segment.name], "Image Region")).GraphicData, one.box.center, 1e-5)
    asked = ("Finding Site", "Laterality", "Rib fracture type", "Model score", "Box size from foot to head")
    assert [value(found["fracture_1"], one) for one in asked] == ["15339008", "7771000", "offset", 0.9, 16]


def test_the_report_has_heights_grades_and_lordosis(ct, reading, automatic):
    found, wedged = groups(automatic["report.dcm"]), reading.bodies[1]
    assert value(found["L2"], "Finding Site") == "14293000"
    assert value(found["L2"], "Anterior body height") == pytest.approx(wedged.heights[0], abs=0.01)
    assert value(found["L2"], "Wedge height loss") == pytest.approx(100 * wedged.deformity.wedge)
    assert value(found["L2"], "Genant grade") == "grade_2"
    for name, angle in reading.lordosis.items():
        assert value(found[f"lordosis_{name}"], "Cobb angle") == pytest.approx(angle, abs=0.06)
    (series,) = automatic["report.dcm"].CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == referenced_series(automatic["ribs.dcm"])
    assert len(series.ReferencedSOPSequence) == ct[1].shape[2]


def test_highdicom_reads_the_report_and_the_seg(ct, automatic):
    source, _, labels = ct
    content = highdicom.sr.Comprehensive3DSR.from_dataset(automatic["report.dcm"]).content
    assert len(content.get_planar_roi_measurement_groups()) == 3
    assert len(content.get_image_measurement_groups()) == 8
    uids = [pydicom.dcmread(one.file).SOPInstanceUID for one in sorted(source.slices, key=lambda one: one.position[2])]
    seg = highdicom.seg.Segmentation.from_dataset(automatic["ribs.dcm"])
    read = seg.get_pixels_by_source_instance(uids, combine_segments=True, assert_missing_frames_are_empty=True)
    assert np.array_equal(read.T, labels)


@pytest.mark.parametrize("by", ["Dr. Åsa Öberg", "", "a^b=c\\d\n\x00\x1b\ud800^^^^^^" + "山" * 1980])
def test_a_correction_names_its_annotator_whatever_they_typed(tmp_path, ct, reading, by):
    source, grid, labels = ct
    objects = dicom_objects(source, reading, ["ribs", "fractures"], labels, grid, by)
    report, fractures = reread(objects["report.dcm"]), reread(objects["fractures.dcm"])
    assert [one.algorithm_type for one in read_seg(fractures, grid)] == ["SEMIAUTOMATIC", "MANUAL", "MANUAL"]
    assert {one.SegmentAlgorithmType for one in objects["ribs.dcm"].SegmentSequence} == {"SEMIAUTOMATIC"}
    assert next(named(report, "Person Observer Name")).PersonName == fractures.ContentCreatorName
    assert by[-13:] in words(report)
    assert "automatic" not in words(report) + report.SeriesDescription
    assert list(groups(report)) == ["fracture_1", "fracture_2", "fracture_3"]
    assert_valid(objects, tmp_path)


@pytest.mark.parametrize("has_ribs", [True, False])
def test_an_empty_result_promises_nothing(tmp_path, ct, reading, has_ribs):
    source, grid, labels = ct
    empty = replace(reading.with_bodies([]), marks=(), ribs=reading.ribs if has_ribs else ())
    objects = dicom_objects(source, empty, TASKS, labels * has_ribs, grid)
    assert list(objects) == ["ribs.dcm"] * has_ribs + ["report.dcm"]
    assert ("no candidates above the threshold" if has_ribs else "not searched") in words(objects["report.dcm"])
    assert "no fractures" not in words(objects["report.dcm"]).lower()
    assert dicom_objects(source, replace(empty, tasks=("ribs",)), ["fractures"], labels, grid) == {}
    assert_valid(objects, tmp_path)


def changed(slices, **values):
    for one in slices:
        one.update(values)
    return slices


def enhanced(slices):
    whole = copy.deepcopy(slices[0])
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedCTImageStorage, len(slices)
    whole.PixelData = b"".join(one.PixelData for one in slices)
    whole.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=one.ImagePositionPatient)]) for one in slices[::-1]
    ]
    return [whole]


def shaken(slices):
    slices[5].ImagePositionPatient[0] += 0.875
    return slices


KINDS = {
    "enhanced": enhanced,
    "duplicates": lambda slices: slices + changed(copy.deepcopy(slices[3:5]), SOPInstanceUID="1.2.3.4"),
    "a slice off the line": shaken,
    "a private class": lambda slices: changed(slices, SOPClassUID="1.2.840.113619.4.99"),
    "lossy": lambda slices: changed(slices, LossyImageCompression="01"),
    "invalid values": lambda slices: changed(
        slices,
        PatientName="a^b^c^d^e^f^g",
        PatientBirthDate="ANON",
        PatientSex="U",
        StudyDate="20200101-",
        StudyTime="12:30:00",
        StudyID="longer than sixteen letters",
        AccessionNumber=["1", "2"],
        StudyDescription="a\nb",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_frame_refers_to_the_image_at_its_position(tmp_path, dicom_slices, write_dicom, kind):
    slices = KINDS[kind](dicom_slices(blank(SMALL)))
    source, grid = opened(shutil.make_archive(tmp_path / "scan", "zip", write_dicom(slices, tmp_path / "scan")))
    labels, by_uid = speckles(grid), {one.SOPInstanceUID: one for one in slices}
    one_mark = Reading(grid=grid, tasks=TASKS, marks=(mark(grid.to_mm((5, 5, 5)), score=0.7),))
    objects = dicom_objects(source, one_mark, TASKS, labels, grid)
    seg = reread(objects["ribs.dcm"])
    assert np.array_equal(as_label_map(read_seg(seg, grid), grid), labels)
    for frame in seg.PerFrameFunctionalGroupsSequence:
        (reference,) = frame.DerivationImageSequence[0].SourceImageSequence
        image = by_uid[reference.ReferencedSOPInstanceUID]
        if kind == "enhanced":
            image = image.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        assert kind == "duplicates" or frame.PlanePositionSequence[0].ImagePositionPatient == image.ImagePositionPatient
    assert_valid(objects, tmp_path)


@pytest.mark.parametrize(
    ("characters", "name"), [("ISO_IR 100", "Müller^Jörg"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎")]
)
def test_the_patient_and_study_are_the_sources(tmp_path, dicom_slices, write_dicom, characters, name):
    same = {"PatientName": name, "PatientID": "7", "StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}
    slices = changed(dicom_slices(blank(SMALL)), SpecificCharacterSet=characters, StudyDate="20200131", **same)
    source, grid = opened(write_dicom(slices, tmp_path / "scan"))
    seg = reread(rib_seg(source, speckles(grid), grid))
    assert {keyword: seg[keyword].value for keyword in same} == same
    assert seg.StudyDate == "20200131"
    assert_valid({"ribs.dcm": seg}, tmp_path)


def test_what_an_archive_files_by_is_kept_even_if_invalid(tmp_path, dicom_slices, write_dicom):
    same = {"PatientID": "7" * 70, "StudyInstanceUID": "1.02.abc", "FrameOfReferenceUID": "anonymous"}
    source, grid = opened(write_dicom(changed(dicom_slices(blank(SMALL)), **same), tmp_path))
    one_mark = Reading(grid=grid, tasks=TASKS, marks=(mark(grid.to_mm((5, 5, 5))),))
    objects = dicom_objects(source, one_mark, TASKS, speckles(grid), grid)
    assert {keyword: reread(objects["ribs.dcm"])[keyword].value for keyword in same} == same
    assert reread(objects["report.dcm"]).StudyInstanceUID == "1.02.abc"


def test_images_with_no_uid_are_refused(tmp_path, dicom_slices, write_dicom):
    source, grid = opened(write_dicom(changed(dicom_slices(blank(SMALL)), SeriesInstanceUID=""), tmp_path))
    with pytest.raises(InputError, match="no SeriesInstanceUID"):
        rib_seg(source, speckles(grid), grid)


def test_the_seg_of_uneven_slices_lies_on_the_real_ones(tmp_path, dicom_slices, write_dicom):
    kept = [0, 1, 2, 3, 6, 7, 8, 9, 10, 11]
    slices = dicom_slices(blank(SMALL))
    source, grid = opened(write_dicom([slices[k] for k in kept], tmp_path / "scan"))
    labels, thin = speckles(grid), Roi(label="", center=grid.to_mm((5, 5, 5)), size=np.ones(3))
    in_the_gap = Reading(grid=grid, tasks=TASKS, marks=(Mark(box=thin, verdict="accepted"),))
    objects = dicom_objects(source, in_the_gap, TASKS, labels, grid)
    seg = reread(objects["ribs.dcm"])
    heights = {one.PlanePositionSequence[0].ImagePositionPatient[2] for one in seg.PerFrameFunctionalGroupsSequence}
    assert heights == {slices[k].ImagePositionPatient[2] for k in kept}
    assert np.array_equal(as_label_map(read_seg(seg, grid), grid), labels * np.isin(range(12), kept))
    filled = as_label_map(read_seg(seg, grid, source), grid)
    assert np.array_equal(filled, labels[:, :, [0, 1, 2, 3, 3, 6, 6, 7, 8, 9, 10, 11]])
    assert set(read_seg(objects["fractures.dcm"], grid)[0].voxels[2]) == {6}
    assert_valid(objects, tmp_path)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(2, 19), st.integers(2, 19), st.integers(3, 7)),
    spacing_mm=st.tuples(st.floats(0.3, 2), st.floats(0.3, 2), st.floats(0.5, 5)),
    degrees=st.tuples(*[st.integers(-180, 180)] * 3),
    tilt=st.floats(-0.5, 0.5),
    way=st.sampled_from([1, -1]),
    seed=st.integers(0, 99),
)
def test_what_is_written_is_read_back(
    tmp_path_factory, dicom_slices, write_dicom, shape, spacing_mm, degrees, tilt, way, seed
):
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    axes = turn @ [[1, 0, 0], [0, 1, tilt], [0, 0, way]] * spacing_mm
    slices = dicom_slices(blank(Grid.from_axes(shape, axes, (-170.3, 88.1, -1204.7))))
    source, grid = opened(write_dicom(slices, tmp_path_factory.mktemp("scan")))
    labels = speckles(grid, seed)
    seg = reread(rib_seg(source, labels, grid))
    for known in (None, source):
        assert np.array_equal(as_label_map(read_seg(seg, grid, known), grid), labels)


FEET_UP = [0, 1, 0, 0, 0, 1]
FILM = {"SOPClassUID": uid.DigitalXRayImageStorageForPresentation, "Modality": "DX", "ImagePositionPatient": None}
PICTURES = {
    "MR": ("mm", {"SOPClassUID": uid.MRImageStorage, "Modality": "MR", "ImageOrientationPatient": FEET_UP}),
    "DX": ("mm", {**FILM, "ImageOrientationPatient": [0, 0, -1, 0, 1, 0]}),
    "CR with no size": ("{pixels}", {**FILM, "Modality": "CR", "ImageOrientationPatient": None, "PixelSpacing": None}),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_a_picture_gets_a_report_whose_lines_are_on_its_stored_pixels(tmp_path, dicom_slices, write_dicom, kind):
    unit, values = PICTURES[kind]
    stored = blank(Grid.upright((60, 70, 1), 0.5))
    points = np.array([(10, 20), (25, 21), (40, 20), (10, 45), (25, 44), (40, 50)])
    stored.voxels[(*points.T, 0)] = range(1, 7)
    source, grid = opened(write_dicom(changed(dicom_slices(stored), **values), tmp_path / "scan"))
    scan = in_own_units(read_scan(source))
    landmarks = scan.grid.to_mm([np.argwhere(scan.voxels == count)[0] for count in range(1, 7)])
    one_body = Reading(grid=scan.grid, units=scan.units, tasks=("vertebrae",)).with_bodies([(None, landmarks)])
    objects = dicom_objects(source, one_body, ["vertebrae"], None, grid)
    assert list(objects) == ["report.dcm"]
    (height,) = named(reread(objects["report.dcm"]), "Posterior body height")
    (measured,) = height.MeasuredValueSequence
    assert (measured.NumericValue, measured.MeasurementUnitsCodeSequence[0].CodeValue) == (
        15 if unit == "mm" else 30,
        unit,
    )
    np.testing.assert_allclose(height.ContentSequence[0].GraphicData, points[[2, 5]].ravel() + 0.5)
    assert_valid(objects, tmp_path)
