"""The `ribs` model over HTTP."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests
import SimpleITK as sitk

import fetch

RIBS = [f"rib_{side}_{number}" for side in ("left", "right") for number in range(1, 13)]
NAMES = [*RIBS, "rib_left_unnumbered", "rib_right_unnumbered", "rib_left_extra", "rib_right_extra"]
REFERENCE_RIB_LEFT_1 = 92  # TotalSegmentator's values; the other ribs follow in our order


@pytest.fixture(scope="module")
def reference(real_ct):
    return sitk.ReadImage(real_ct.parent / fetch.REFERENCE.path)


def assert_same_grid(result, scan):
    assert result.GetSize() == scan.GetSize()
    for part in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(result, part)(), getattr(scan, part)(), atol=1e-4)


def assert_ribs_match(result, reference):
    """Each rib overlaps the reference's rib of the same name, by position in the patient."""
    ours = sitk.GetArrayFromImage(sitk.Resample(result, reference, interpolator=sitk.sitkNearestNeighbor))
    theirs = sitk.GetArrayFromImage(reference).astype(np.int16) - (REFERENCE_RIB_LEFT_1 - 1)
    theirs[(theirs < 1) | (theirs > 24)] = 0
    either = (ours > 0) | (theirs > 0)
    counts = np.zeros((29, 29))
    np.add.at(counts, (ours[either], theirs[either]), 1)
    dice = {
        name: 2 * counts[value, value] / (counts[value].sum() + counts[:, value].sum())
        for value, name in enumerate(RIBS, start=1)
    }
    assert {name: score for name, score in dice.items() if score < 0.6} == {}
    assert counts[25:].sum() == 0


def test_info_offers_the_rib_model(client):
    info = client.info()
    assert info["labels"] == NAMES
    assert info["models"]["ribs"]["type"] == "segmentation"
    assert info["models"]["ribs"]["labels"] == {name: value for value, name in enumerate(NAMES, start=1)}
    assert "config" not in info  # the plugin refuses a server that has one
    assert not client.auth_enabled()


def test_real_ct_gets_24_rightly_named_ribs(real_ct, real_reply, reference):
    label_map, params = real_reply
    result = sitk.ReadImage(label_map)
    assert sorted(rib["name"] for rib in params["ribs"]) == sorted(RIBS)
    assert params["rib_numbering"] == "both"
    assert sorted(params["label_names"], key=params["label_names"].get) == NAMES
    assert (label_map.suffix, result.GetPixelID()) == (".nrrd", sitk.sitkUInt8)
    assert_same_grid(result, sitk.ReadImage(real_ct))
    assert_ribs_match(result, reference)


def test_volume_opened_in_slicer_is_segmented_on_its_own_grid(client, segment, real_ct, reference, tmp_path):
    sagittal = sitk.DICOMOrient(sitk.ReadImage(real_ct), "PIR")
    sitk.WriteImage(sagittal, tmp_path / "volume.nrrd")
    session_id = client.create_session(str(tmp_path / "volume.nrrd"))["session_id"]
    assert client.get_session(session_id)

    result = sitk.ReadImage(segment("3: Chest W/O", session_id=session_id)[0])
    client.remove_session(session_id)

    assert_same_grid(result, sagittal)
    assert_ribs_match(result, reference)


@pytest.mark.parametrize(("image", "extension"), [("a", ".mha"), ("b", ".nrrd"), ("c", ".nii"), ("d", ".nii.gz")])
def test_each_format_in_and_out(client, small_ct, image, extension):
    label_map, params = client.infer("ribs", image, {"result_extension": extension})
    assert label_map.endswith(extension)
    assert isinstance(params["warnings"], list)
    assert_same_grid(sitk.ReadImage(label_map), small_ct)


def test_file_sent_with_the_request(segment, studies, small_ct):
    assert_same_grid(sitk.ReadImage(segment("unknown", file=str(studies / "d.mha"))[0]), small_ct)


def test_image_alone_or_findings_alone(server):
    url, form = f"{server.url}/infer/ribs?image=a&output=", {"params": json.dumps({"result_extension": ".nrrd"})}
    assert requests.post(url + "image", data=form).content.startswith(b"NRRD")
    assert requests.post(url + "json").json()["format"] == 1


def test_info_answers_during_inference(server, server_tmp, segment, real_ct, studies):
    (studies / real_ct.name).touch()  # so that no earlier result is used

    def working():
        return any(server_tmp.glob("ribvert-*/*/"))

    with ThreadPoolExecutor() as pool:
        while working():  # an earlier reply's folder
            time.sleep(0.01)
        inference = pool.submit(segment, "LIDC-IDRI-0001")
        while not working() and not inference.done():
            time.sleep(0.01)
        assert requests.get(f"{server.url}/info/").ok
        assert working()
        assert not any(server_tmp.glob("ribvert-*/*/ribs.nrrd"))
        assert inference.result()[1]["ribs"]


@pytest.mark.parametrize(
    ("route", "params", "status", "cause"),
    [
        ("ribs?image=broken", "{}", 422, "damaged"),
        ("ribs?image=absent", "{}", 404, "no scan called 'absent'"),
        ("ribs", "{}", 404, "no scan"),
        ("liver?image=a", "{}", 404, "must be one of ribs"),
        ("ribs?session_id=00000000-0000-0000-0000-000000000000", "{}", 404, "expired"),
        ("ribs?image=a", "{", 422, "not valid JSON"),
        ("ribs?image=a", "[]", 422, "JSON object"),
        ("ribs?image=a", '{"result_extension": ".png"}', 422, "result_extension"),
        ("ribs?image=a", '{"result_extension": [".nii"]}', 422, "result_extension"),
    ],
)
def test_bad_request_is_answered_with_its_cause(server, route, params, status, cause):
    reply = requests.post(f"{server.url}/infer/{route}", data={"params": params})
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.nrrd", "scan.mha", "notes.txt"])
def test_unreadable_upload_is_refused_and_not_kept(server, server_tmp, name):
    reply = requests.post(f"{server.url}/infer/ribs", files={"file": (name, b"not a scan")})
    assert reply.status_code == 422
    assert str(server_tmp) not in reply.json()["detail"]
    assert not any(server_tmp.rglob("upload*"))
