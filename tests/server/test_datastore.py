"""The plugin's next sample, upload and submit, and the routes for a label's history."""

import io
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests
import SimpleITK as sitk

from input_files import zipped
from input_rows import second_series
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.phantoms.spine import LEVELS
from ribvert.studies.submissions import read_bodies

SEGMENTS = {"label_info": [{"name": "rib_left_3", "idx": 1}]}


@pytest.fixture
def saved(tmp_path):
    """Write an image to a file, as the plugin does before it sends one."""

    def save(image, name):
        sitk.WriteImage(image, tmp_path / name)
        return str(tmp_path / name)

    return save


@pytest.fixture
def annotator(server, plugin, tmp_path):
    return lambda name: plugin["MONAILabelClient"](server.url, str(tmp_path), name)


def voxels(path):
    return read_volume(path)[0]


def test_next_sample_can_be_downloaded(server, client, studies):
    listed = client.datastore()["objects"]
    assert listed.keys() >= {"a", "b", "c", "d"}
    assert "._a" not in listed
    for strategy in ("first", "shuffled", "random", "doubt", "doubt_ribs"):
        sample = client.next_sample(strategy, {})
        download = requests.get(f"{server.url}/datastore/image", params={"image": sample["id"]})
        assert download.content == (studies / sample["name"]).read_bytes()
    assert requests.post(f"{server.url}/activelearning/unknown").status_code == 404


def test_each_submission_is_a_version_that_can_be_restored(server, client, annotator, small_ct, saved):
    name, first, second = "2: Chest 1.5 B30f", saved(small_ct > 300, "first.nii.gz"), saved(small_ct > 0, "second.nrrd")
    client.upload_image(saved(small_ct, "volume.nii.gz"), name)
    client.save_label(name, first, params=dict(SEGMENTS))
    annotator("other").save_label(name, second, params={"label_info": []})
    assert np.array_equal(voxels(client.download_label(name, "ribs")), voxels(second))
    assert Path(client.download_label(name, "final")).read_bytes() == Path(second).read_bytes()

    label = {"image": name, "tag": "ribs"}
    assert requests.post(f"{server.url}/labels/restore", params={**label, "version": 1}, json={"by": "third"}).ok
    assert np.array_equal(voxels(client.download_label(name, "ribs")), 3 * voxels(first))
    versions = requests.get(f"{server.url}/labels/versions", params=label).json()
    assert [(one["version"], one["by"]) for one in versions] == [(1, "tester"), (2, "other"), (3, "third")]
    assert all(one["at"].endswith("+00:00") for one in versions)
    assert requests.post(f"{server.url}/labels/restore", params={**label, "version": 9}).status_code == 404


def test_uploading_the_same_scan_again_keeps_its_label(client, small_ct, saved):
    client.upload_image(saved(small_ct, "volume.nii.gz"), "again")
    client.save_label("again", saved(small_ct > 300, "label.nii.gz"), params=dict(SEGMENTS))
    assert client.upload_image(saved(small_ct[:, :, ::-1], "reversed.nrrd"), "again") == {"image": "again"}
    assert client.datastore()["objects"]["again"]["labels"]["final"]["info"]["label_info"] == SEGMENTS["label_info"]


def test_another_scan_under_a_name_in_use_gets_its_own_name_and_its_own_label(annotator, studies, small_ct, saved):
    first, second = annotator("first"), annotator("second")
    first.upload_image(saved(small_ct, "one.nii.gz"), "CT")
    first.save_label("CT", saved(small_ct > 300, "one label.nii.gz"))
    for _ in range(2):
        assert second.upload_image(saved(small_ct + 1, "two.nii.gz"), "CT") == {"image": "CT_2"}
    assert second.datastore()["objects"]["CT_2"]["labels"] == {}
    assert second.save_label("CT", saved(small_ct > 0, "two label.nii.gz"))["image"] == "CT_2"  # the plugin's id

    ct = voxels(studies / "CT.nii.gz")
    assert ct.max() == 700
    assert np.array_equal(voxels(first.download_label("CT", "ribs")), ct > 300)
    assert np.array_equal(voxels(first.download_label("CT_2", "ribs")), ct > 0)


def test_two_windows_with_a_scan_of_one_name_keep_their_boxes_apart(server, annotator, small_ct, saved, tmp_path):
    own, files = annotator("user-xyz"), [saved(small_ct + count, f"{count}.nii.gz") for count in range(2)]
    own.upload_image(files[0], "Volume")
    boxes = Path(own.infer("fractures", "Volume", {})[0]).rename(tmp_path / "boxes.json")
    own.upload_image(files[1], "Volume")
    assert own.save_label("Volume", str(boxes))["image"] == "Volume"

    from_a_program = requests.put(
        f"{server.url}/datastore/?image=Volume", files={"file": ("a.nii.gz", Path(files[1]).read_bytes())}
    )
    assert "already called 'Volume'" in from_a_program.json()["detail"]


def test_a_program_that_lets_an_upload_be_renamed_still_means_the_first_by_its_name(server, small_ct, saved):
    for count in range(2):
        with Path(saved(small_ct + count, "a.nii")).open("rb") as file:
            sent = {"files": {"file": file}, "data": {"params": '\ufeff{"rename": true}'}}
            stored = requests.put(f"{server.url}/datastore/?image=山田\u3000太郎", **sent).json()["image"]
    assert stored == "山田\u3000太郎_2"
    with Path(saved(small_ct > 300, "label.nii")).open("rb") as file:
        reply = requests.put(
            f"{server.url}/datastore/label?image=山田\u3000太郎&tag=Ribs", files={"label": file}
        ).json()
    assert (reply["image"], list(reply["stored"])) == ("山田\u3000太郎", ["ribs"])


def test_a_file_whose_name_is_not_utf_8_is_served(server, studies):
    (file := studies / os.fsdecode(b"M\xfcller.nrrd")).hardlink_to(studies / "c.nrrd")
    try:
        assert "M%fcller" in requests.get(f"{server.url}/datastore/?output=all").json()["objects"]
        assert requests.get(f"{server.url}/datastore/image/info", {"image": "M%fcller"}).json()["path"] == str(file)
        assert requests.get(f"{server.url}/datastore/image", {"image": "M%fcller"}).content == file.read_bytes()
    finally:
        file.unlink()


def test_a_zip_of_two_series_is_stored_once(client, studies, dicom_slices, write_dicom, small_ct, tmp_path):
    slices = second_series(dicom_slices(read_scan(sitk.Abs(small_ct[:, ::-1]))))
    archive = str(zipped(write_dicom(slices, tmp_path / "series")))
    assert client.upload_image(archive, "two") == client.upload_image(archive, "two")
    assert len(list(studies.glob("two*"))) == 1


def test_a_shift_that_is_left_on_does_not_reach_the_next_scan_unasked(annotator, refusal):
    own = annotator("shifter")
    own.infer("ribs", "a", {"shift_left": "+1"})
    assert "shift_left is still +1" in refusal(own.infer, "ribs", "b", {"shift_left": "+1"})
    assert own.infer("ribs", "b", {"shift_left": "+1"})[1]["source"] == "model"


def test_a_submission_that_is_refused_is_kept_with_the_reason(client, studies, small_ct, saved, refusal, tmp_path):
    moved = small_ct > 300
    moved.SetOrigin((0, 0, 0))
    (tmp_path / "cut.json").write_text('{"markups": [')
    (tmp_path / "mesh.stl").write_text("solid")
    for scan, file, params, cause in [
        ("b", saved(moved, "moved.nii.gz"), {}, "not on the grid"),
        ("b", saved(small_ct > 300, "liver.nii.gz"), {"label_info": [{"name": "liver"}]}, "'liver' is no rib"),
        ("b", tmp_path / "cut.json", {}, "not valid JSON"),
        ("b", tmp_path / "mesh.stl", {}, "must end in"),
        ("gone", saved(small_ct > 300, "good.nii.gz"), {}, "no scan called"),
    ]:
        message = refusal(client.save_label, scan, str(file), params=params, status=404 if scan == "gone" else 422)
        kept = max((studies / "labels" / "refused").iterdir())
        assert cause in message
        assert f"labels/refused/{kept.name}" in message
        assert cause in json.loads((kept / "record.json").read_text())["reason"]
        assert next(kept.glob("sent*")).read_bytes() == Path(file).read_bytes()
    assert client.datastore()["objects"]["b"]["labels"] == {}


def test_unreadable_upload_is_not_stored(client, studies, refusal):
    assert "damaged" in refusal(client.upload_image, str(studies / "broken.nii.gz"), "unreadable")
    assert not any(studies.glob("unreadable*"))


def test_a_dicom_folder_is_served_as_one_volume(server, client, studies, dicom_slices, write_dicom, saved, tmp_path):
    scan = read_scan(studies / "a.nii.gz")
    write_dicom(dicom_slices(scan), tmp_path / "patient 7" / "series").parent.rename(studies / "patient 7")
    sample = client.next_sample("labelled", {"scan": "patient 7"})
    image = sitk.ReadImage(sample["path"])
    assert sample["name"] == "patient 7.nii.gz"
    assert requests.get(f"{server.url}/datastore/image?image=patient 7").content == Path(sample["path"]).read_bytes()
    client.save_label("patient 7", saved(image > 300, "label.nii.gz"))
    assert voxels(client.download_label("patient 7", "ribs")).sum() == (scan.voxels > 300).sum()


def test_a_label_that_is_sent_back_or_reassigned_is_the_next_sample(server, annotator, small_ct, saved):
    author, other = annotator("author"), annotator("helper")
    author.upload_image(saved(small_ct, "volume.nii.gz"), "reviewed")
    author.save_label("reviewed", label := saved(small_ct > 300, "label.nii.gz"))

    def review(**body):
        return requests.post(f"{server.url}/labels/review?image=reviewed&tag=ribs", json={"by": "reviewer", **body})

    assert "needs a comment" in review(decision="send_back").json()["detail"]
    assert review(decision="send_back", comment="The tip is missing").json()["state"] == "sent_back"
    assert other.next_sample("first", {})["id"] != "reviewed"
    assert "The tip is missing" in author.next_sample("doubt", {})["PatientID"]
    opened, params = author.infer("ribs", "reviewed", {"source": "auto", "shift_left": "+1"})
    assert (params["source"], params["review"]["comment"]) == ("correction", "The tip is missing")
    assert np.array_equal(voxels(opened), 2 * voxels(label))

    assert review(decision="reassign", to="helper").ok
    assert other.next_sample("shuffled", {})["id"] == "reviewed"
    other.save_label("reviewed", label)
    assert review(decision="approve").ok
    approved = requests.get(f"{server.url}/labels/?state=approved").json()
    assert [(one["image"], one["version"], one["by"]) for one in approved] == [("reviewed", 2, "helper")]


def test_landmarks_go_to_itk_snap_and_back(server, client, spine, tmp_path):
    bodies = dict(zip((*LEVELS, "S1"), spine.bodies, strict=True))
    write_label_map(spine.scan.voxels, spine.scan.grid, tmp_path / "spine.nii")
    write_bodies(bodies, tmp_path / "bodies.json")
    client.upload_image(str(tmp_path / "spine.nii"), "for snap")
    client.save_label("for snap", str(tmp_path / "bodies.json"))
    zipfile.ZipFile(io.BytesIO(requests.get(f"{server.url}/labels/itk-snap?image=for snap").content)).extractall(
        tmp_path
    )
    reply = client.save_label("for snap", str(tmp_path / "landmarks.nii.gz"), "vertebrae")
    assert reply["stored"]["vertebrae"]["version"] == 2
    stored = read_bodies(Path(client.download_label("for snap", "vertebrae")))
    np.testing.assert_allclose(list(stored.values()), spine.bodies, atol=0.01)


def test_eight_clients_at_once_lose_nothing(server, annotator, client, small_ct, saved):
    client.upload_image(saved(small_ct, "volume.nii.gz"), "crowded")

    def work(number):
        own, file = annotator(f"client {number}"), saved((small_ct > 300) * (number + 1), f"{number}.nii.gz")
        return [(own.save_label("crowded", file)["stored"]["ribs"]["version"], number + 1) for _ in range(4)]

    with ThreadPoolExecutor(8) as pool:
        acknowledged = dict(pair for own in pool.map(work, range(8)) for pair in own)
    assert sorted(acknowledged) == list(range(1, 33))
    for version, value in acknowledged.items():
        reply = requests.get(f"{server.url}/datastore/label?label=crowded&tag=ribs&version={version}")
        (file := Path(saved(small_ct, "reply.nii.gz"))).write_bytes(reply.content)
        assert voxels(file).max() == value
