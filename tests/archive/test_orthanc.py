"""The server over HTTP in front of Orthanc, with simulated patients. The tests follow one another."""

import copy
import io
import subprocess
import sys

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.sr.codedict import codes

from orthanc import encoded
from ribvert.formats.dicom.export import dicom_objects
from ribvert.formats.dicom.seg_reader import read_seg
from ribvert.formats.label_map import write_label_map
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.review.reading import Reading
from ribvert.ribs.names import LABELS
from ribvert.studies.results import Results
from to_archive import axial, ct_series


def beside(images, count, **changes):
    """Another series in the same study."""
    series = copy.deepcopy(images[:count])
    for one, series_uid in zip(series, [uid.generate_uid()] * count, strict=True):
        one.update({"SeriesInstanceUID": series_uid, "SOPInstanceUID": uid.generate_uid(), **changes})
    return series


def listed(ask):
    return ask("GET", "datastore/?output=all").json()["objects"]


def stow(ask, dataset, status=200):
    body = b"--edge\r\nContent-Type: application/dicom\r\n\r\n" + encoded(dataset) + b"\r\n--edge--"
    kind = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=edge'}
    return ask("POST", "proxy/dicom/wado/studies", status, data=body, headers=kind)


def foreign_seg(images, label_map, names, kind):
    """As other programs write one, with the segments in the order of `names`."""
    algorithm = highdicom.AlgorithmIdentificationSequence("other", codes.DCM.ArtificialIntelligence, "1")
    tissue, made_by = codes.SCT.Tissue, None if kind == "MANUAL" else algorithm
    described = [
        highdicom.seg.SegmentDescription(at, name, tissue, tissue, kind, made_by) for at, name in enumerate(names, 1)
    ]
    identity = (uid.generate_uid(), 7, uid.generate_uid(), 1, "other", "other", "1", "1")
    return highdicom.seg.Segmentation(images, label_map.T, "BINARY", described, *identity, content_creator_name="A^B")


@pytest.fixture(scope="module")
def images(archive, chest):
    archive.add(series := ct_series(axial(chest.scan), "chest"))
    return series


@pytest.fixture
def name(images):
    return images[0].SeriesInstanceUID


@pytest.fixture
def by_model(ask, name, tmp_path):
    (tmp_path / "ribs.nii.gz").write_bytes(ask("POST", f"infer/ribs?image={name}&output=image").content)
    return read_volume(tmp_path / "ribs.nii.gz")


def test_an_empty_archive_has_no_next_sample(ask):
    assert (listed(ask), ask("POST", "activelearning/random").json()) == ({}, {})


def test_new_ct_and_mr_series_are_listed_without_scouts_and_dose_reports(ask, archive, images, name, spine_series):
    second, mr = beside(images, 5), spine_series(9, "MR")[1]
    scouts = beside(images, 3, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    dose = beside(images, 3, SOPClassUID=uid.SecondaryCaptureImageStorage)
    archive.add([*second, *mr, *scouts, *dose, *beside(images, 1)])
    assert set(listed(ask)) == {name, second[0].SeriesInstanceUID, mr[0].SeriesInstanceUID}
    assert listed(ask)[name]["image"]["info"]["StudyInstanceUID"] == images[0].StudyInstanceUID

    reply = ask("POST", f"infer/vertebrae_mask?image={mr[0].SeriesInstanceUID}&output=json").json()
    assert len(reply["vertebrae"]) >= 5
    assert "MR" in ask("POST", f"infer/ribs?image={mr[0].SeriesInstanceUID}", 422).json()["detail"]
    assert "no series" in ask("POST", "infer/ribs?image=1.2.3", 404).json()["detail"]


def test_a_compressed_series_that_arrives_in_two_halves_is_read_whole(ask, archive, small_ct, tmp_path):
    series = ct_series(small_ct, "compressed", "MR")
    for one, codec in zip(series, ["JPEG", "JPEG2000"] * 15, strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(one.pixel_array), tmp_path / "0.dcm", True, compressor=codec)
        packed = pydicom.dcmread(tmp_path / "0.dcm")
        one["PixelData"], one.file_meta.TransferSyntaxUID = packed["PixelData"], packed.file_meta.TransferSyntaxUID
    for half in (series[:10], series[10:]):
        archive.add(half)
        ask("POST", f"infer/ribs?image={series[0].SeriesInstanceUID}", 422)
    (tmp_path / "ct.nii.gz").write_bytes(ask("GET", f"datastore/image?image={series[0].SeriesInstanceUID}").content)
    assert np.array_equal(read_scan(tmp_path / "ct.nii.gz").voxels, small_ct.voxels)


def test_only_a_persons_correction_is_a_label(ask, archive, studies, images, name, by_model):
    ribs, grid = by_model
    source = studies.scans.source(name, studies.scans.place(name))
    reading = Reading(grid=grid).with_result(Results(studies, "ribs").get(name)[1], ["ribs"])
    names, changed = list(LABELS)[:24], np.where(ribs == 3, 0, ribs)
    archive.add(
        [
            dicom_objects(source, reading, ["ribs"], changed, grid)["ribs.dcm"],
            foreign_seg(images, ribs == 5, ["tumour"], "MANUAL"),
            foreign_seg(images, changed, names, "AUTOMATIC"),
            foreign_seg(images, ribs, names, "MANUAL"),  # the model's own result, exported unchanged
        ]
    )
    stow(ask, tumour := foreign_seg(images, ribs == 6, ["tumour"], "MANUAL"))
    assert archive.instances(SOPInstanceUID=tumour.SOPInstanceUID)
    assert "Nothing was corrected" in stow(ask, foreign_seg(images, ribs, names, "MANUAL"), 409).text
    assert "'tumour' is no rib" in stow(ask, foreign_seg(images, ribs, [*names[1:], "tumour"], "MANUAL"), 422).text
    assert "under half of the rib" in stow(ask, foreign_seg(images, ribs == 5, ["rib_left_5"], "MANUAL"), 422).text
    assert ask("GET", "labels/").json() == []

    archive.add([foreign_seg(images, ribs == 5, ["rib_left_5"], "MANUAL")])
    assert [one["state"] for one in ask("GET", "labels/").json()] == ["held"]
    assert ask("GET", "datastore/?output=train").json() == []

    by_letter = sorted(names)  # as the stock panel numbers them
    positions = np.array([0, *(by_letter.index(one) + 1 for one in names)], np.uint8)
    late = foreign_seg(images, np.where(ribs == 4, 0, ribs), names, "MANUAL")
    archive.add([foreign_seg(images, positions[changed], by_letter, "MANUAL")])
    ask("GET", "labels/")
    archive.add([late])  # an older one that arrives later
    (trains,) = ask("GET", "datastore/?output=train").json()
    assert np.array_equal(read_volume(trains["label"])[0], changed)
    assert ask("GET", f"datastore/label/info?label={name}&tag=ribs").json()["by"] == "A B"


def test_slicers_label_goes_into_the_archive_or_is_refused_while_that_is_down(ask, archive, name, by_model, tmp_path):
    ribs = np.where(np.isin(by_model[0], (1, 14)), 0, by_model[0])
    write_label_map(ribs, by_model[1], file := tmp_path / "label.nii.gz")
    sent = {"files": {"label": (file.name, file.read_bytes())}, "data": {"params": '{"client_id": "Ann"}'}}
    archive.__exit__()
    try:
        assert "save again later" in ask("PUT", f"datastore/label?image={name}", 503, **sent).json()["detail"]
        assert name in listed(ask)
        assert ask("GET", "worklist/").json()["notice"] == "The archive cannot be reached."
        assert ask("POST", f"infer/ribs?image={name}&output=json").json()["ribs"]
    finally:
        archive.__enter__()
    stored = ask("PUT", f"datastore/label?image={name}", **sent).json()["stored"]["ribs"]
    (seg,) = archive.instances(SOPInstanceUID=stored["dicom"][0])
    assert {one.name: set(ribs[one.voxels]) for one in read_seg(seg, by_model[1])} == {
        rib: {value} for rib, value in LABELS.items() if value in ribs
    }
    assert [one["by"] for one in ask("GET", f"labels/versions?image={name}&tag=ribs").json()] == ["A B", "A B", "Ann"]


def test_a_restored_label_goes_to_the_archive_again(ask, archive, name):
    restored = ask("POST", f"labels/restore?image={name}&tag=ribs&version=2").json()
    (seg,) = archive.instances(SOPInstanceUID=restored["dicom"][0])
    assert (len(seg.SegmentSequence), seg.ContentCreatorName.family_name) == (23, "A B")


def test_a_result_with_other_options_is_still_the_models_own(ask, name):
    options = {"params": '{"shift_left": "+1", "confirmed": false}'}
    shifted = ask("POST", f"infer/ribs?image={name}&output=image", data=options).content
    ask("PUT", f"datastore/label?image={name}", 409, data=options, files={"label": ("label.nii.gz", shifted)})


def test_the_commands_take_the_archives_address(archive, server, name):
    command = [sys.executable, "-m", "ribvert", "labels", "list", "--studies", archive.url]
    assert name in subprocess.check_output(command, text=True)


def test_the_proxy_reaches_dicomweb_and_nothing_else(ask, images, name):
    found = ask("GET", "proxy/dicom/qido/studies", params={"PatientID": "chest"}).json()
    assert [one["0020000D"]["Value"] for one in found] == [[images[0].StudyInstanceUID]]
    for path in ("wado/%2e%2e/system", "wado/studies/%2e%2e/%2e%2e/system", "qido/servers"):
        ask("GET", f"proxy/dicom/{path}", 404)
    ask("DELETE", f"proxy/dicom/wado/studies/{images[0].StudyInstanceUID}", 403)
    ask("POST", "proxy/dicom/wado/studies", 422, data=io.BytesIO(b"no DICOM"))
    assert "<title>OHIF" in ask("GET", "ohif/%2e%2e/%2e%2e/%2e%2e/config.py").text
