"""The plugin's next sample, upload and submit."""

import json
from pathlib import Path

import pytest
import requests
import SimpleITK as sitk

from ribvert.server.datastore import StudiesFolder

SEGMENTS = {"label_info": [{"name": "rib_left_1", "idx": 1}]}


@pytest.fixture
def saved(tmp_path):
    """Write an image to a file, as the plugin does before it sends one."""

    def save(image, name):
        sitk.WriteImage(image, tmp_path / name)
        return str(tmp_path / name)

    return save


@pytest.fixture
def refusal(plugin):
    def message(action, *args):
        with pytest.raises(plugin["MONAILabelClientException"]) as caught:
            action(*args)
        assert "Status: 422" in caught.value.msg
        return caught.value.msg

    return message


def test_next_sample_can_be_downloaded(server, client, studies):
    listed = client.datastore()["objects"]
    assert listed.keys() >= {"a", "b", "c", "d"}
    assert "._a" not in listed
    for strategy in ("first", "random"):
        sample = client.next_sample(strategy, {})
        download = requests.get(f"{server.url}/datastore/image", params={"image": sample["id"]})
        assert download.content == (studies / sample["name"]).read_bytes()
    assert requests.post(f"{server.url}/activelearning/unknown").status_code == 404


def test_submitting_again_keeps_the_earlier_label(client, studies, small_ct, saved):
    first, second = saved(small_ct > 300, "first.nii.gz"), saved(small_ct > 0, "second.nii.gz")
    client.upload_image(saved(small_ct, "volume.nii.gz"), "2: Chest 1.5 B30f")
    client.save_label("2: Chest 1.5 B30f", first, params=dict(SEGMENTS))
    client.save_label("2: Chest 1.5 B30f", second, params={"label_info": []})

    assert Path(client.download_label("2: Chest 1.5 B30f", "final")).read_bytes() == Path(second).read_bytes()
    (kept,) = (studies / ".ribvert/replaced/final/2: Chest 1.5 B30f").iterdir()
    assert (kept / "2: Chest 1.5 B30f.nii.gz").read_bytes() == Path(first).read_bytes()
    assert json.loads((kept / "2: Chest 1.5 B30f.json").read_text())["info"]["label_info"] == SEGMENTS["label_info"]


def test_uploading_the_same_scan_again_keeps_its_label(client, small_ct, saved):
    client.upload_image(saved(small_ct, "volume.nii.gz"), "again")
    client.save_label("again", saved(small_ct > 300, "label.nii.gz"), params=dict(SEGMENTS))
    client.upload_image(saved(small_ct[:, :, ::-1], "reversed.nrrd"), "again")
    assert client.datastore()["objects"]["again"]["labels"]["final"]["info"]["label_info"] == SEGMENTS["label_info"]


def test_different_scan_never_takes_a_name_in_use(client, studies, small_ct, saved, refusal):
    before = (studies / "a.nii.gz").read_bytes()
    assert "already called 'a'" in refusal(client.upload_image, saved(small_ct + 1, "other.nii.gz"), "a")
    assert (studies / "a.nii.gz").read_bytes() == before


def test_a_label_returns_whole_with_its_scan_and_never_to_another(tmp_path, small_ct, saved):
    folder = tmp_path / "studies"
    folder.mkdir()
    scan = Path(saved(small_ct, "scan.nii.gz")).rename(folder / "CT.NII.GZ")
    store = StudiesFolder(str(folder))
    store.save_label("CT", saved(small_ct > 0, "first.nii.gz"), "final", {"label_info": []})
    store.save_label("CT", saved(small_ct > 300, "second.nrrd"), "final", dict(SEGMENTS))
    store._observer.stop()  # this test says when the folder is looked at
    store._observer.join()

    def swap_in(file):
        scan.rename(tmp_path / f"away-{file.name}")
        store.refresh()
        file.rename(scan)
        store.refresh()

    swap_in(Path(saved(small_ct + 1, "other.nii.gz")))
    assert store.get_labeled_images() == []
    swap_in(tmp_path / "away-other.nii.gz")
    assert store.get_label_uri("CT", "final").endswith("CT.nrrd")
    assert store.get_label_info("CT", "final")["label_info"] == SEGMENTS["label_info"]


def test_label_for_another_scan_is_refused(client, small_ct, saved, refusal):
    moved = small_ct > 300
    moved.SetOrigin((0, 0, 0))
    assert "not on the grid" in refusal(client.save_label, "b", saved(moved, "label.nii.gz"))
    assert client.datastore()["objects"]["b"]["labels"] == {}


def test_unreadable_upload_is_not_stored(client, studies, refusal):
    assert "damaged" in refusal(client.upload_image, str(studies / "broken.nii.gz"), "unreadable")
    assert not any(studies.glob("unreadable*"))
