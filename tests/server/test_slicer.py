"""Replies and submissions as 3D Slicer's own readers and writers have them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ribvert.formats.label_map import write_label_map
from ribvert.formats.rois import read_rois
from ribvert.imaging.reader import read_volume
from ribvert.ribs.names import LABELS
from ribvert.studies.submissions import read_bodies

TO_RAS = (-1, -1, 1)


def as_submitted(segments):
    return {"label_info": [{"name": one["name"], "idx": at + 2} for at, one in enumerate(segments)]}


def stored_rois(client, scan, tag):
    return read_rois(Path(client.download_label(scan, tag)))[:-1]


@pytest.fixture(scope="module")
def uploaded(client, broken_chest, spine, tmp_path_factory):
    for name, scan in {"broken chest": broken_chest[0], "spine": spine.scan}.items():
        write_label_map(scan.voxels, scan.grid, file := tmp_path_factory.mktemp("upload") / "scan.nii")
        client.upload_image(str(file), name)


def test_a_real_cage_loads_into_named_segments_and_submits_unchanged(client, in_slicer, real_ct, real_reply, tmp_path):
    reply, params = real_reply
    names, out = sorted(params["label_names"], key=params["label_names"].get), tmp_path / "submitted.nii.gz"
    (segments,) = in_slicer({"scan": real_ct, "names": names, "replies": [reply], "out": out, "measure": True})
    centres = {one["name"]: one["centre"] for one in segments}
    left, right = (np.array([centres[f"rib_{side}_{n}"] for n in range(1, 13)]) for side in ("left", "right"))
    assert left[:, 0].max() < right[:, 0].min()  # RAS
    assert (np.diff(left[:, 2]) < 0).all()
    assert (np.diff(right[:, 2]) < 0).all()

    client.save_label("LIDC-IDRI-0001", str(out), params=as_submitted(segments))
    assert np.array_equal(read_volume(client.download_label("LIDC-IDRI-0001", "ribs"))[0], read_volume(reply)[0])


def test_a_segmentation_file_gives_the_same_ribs_on_a_left_handed_grid(client, in_slicer, studies, tmp_path):
    (voxels, grid), out = read_volume(studies / "c.nrrd"), tmp_path / "submitted.seg.nrrd"
    ribs = np.where(voxels > 300, LABELS["rib_right_7"], 0).astype(np.uint8)
    write_label_map(ribs, grid, tmp_path / "reply.nrrd")
    in_slicer({"scan": studies / "c.nrrd", "names": list(LABELS), "replies": [tmp_path / "reply.nrrd"], "out": out})
    client.save_label("c", str(out), params={"label_info": [{"name": "rib_left_1", "idx": 1}]})
    assert np.array_equal(read_volume(client.download_label("c", "ribs"))[0], ribs)


def test_fractures_load_as_rois_that_show_their_ribs_name(in_slicer, boxes_reply, broken_chest, tmp_path):
    (markups, findings), (_, truth) = boxes_reply, broken_chest
    ((*rois, marker),) = in_slicer({"replies": [markups], "out": tmp_path / "scene.json"})
    assert [roi["name"] for roi in rois] == [f"fracture:{name}" for name in truth]
    assert all(roi["visible"] and roi["label_shown"] for roi in rois)
    np.testing.assert_allclose([roi["centre"] for roi in rois], np.array(list(truth.values())) * TO_RAS, atol=4)
    sizes = [one["size"] for one in findings["fractures"]]
    np.testing.assert_allclose([roi["extent"] for roi in rois], sizes, atol=0.01)
    assert (marker["name"], marker["visible"]) == ("task:fractures", False)


def test_boxes_that_are_moved_resized_turned_added_or_deleted_are_stored_as_slicer_has_them(
    client, in_slicer, uploaded, boxes_reply, tmp_path
):
    edits = [
        {"label": "fracture:rib_left_5", "move": [3, -2, 1], "size": [30, 10, 14], "turn": [35, 1, 2, 3]},
        {"centre": [90, 10, -150], "size": [12, 13, 14]},
    ]
    out = tmp_path / "scene.json"
    (seen,) = in_slicer({"replies": [boxes_reply[0]], "delete": ["fracture:rib_left_6"], "edits": edits, "out": out})
    client.save_label("broken chest", str(out), params={"label_info": []})
    seen, stored = (
        [one for one in seen if one["name"] != "task:fractures"],
        stored_rois(client, "broken chest", "fractures"),
    )
    assert [one.label for one in stored] == ["fracture:rib_left_5", "fracture:rib_right_8", "fracture:R-1"]
    np.testing.assert_allclose([one.center * TO_RAS for one in stored], [one["centre"] for one in seen], atol=0.01)
    np.testing.assert_allclose([one.extent for one in stored], [one["extent"] for one in seen], atol=0.01)
    assert stored[0].extent.min() > 15  # it did turn

    reopened, _ = client.infer("fractures", "broken chest", {"source": "correction"})
    ((*again, _),) = in_slicer({"replies": [reopened], "out": out})
    np.testing.assert_allclose([one["extent"] for one in again], [one["extent"] for one in seen], atol=0.01)


def test_no_fractures_is_a_label_even_with_the_hidden_roi_deleted(client, in_slicer, refusal, tmp_path):
    reply, outs = client.infer("fractures", "d", {})[0], [tmp_path / "kept.json", tmp_path / "deleted.json"]
    kept, deleted = in_slicer(
        {"replies": [reply], "out": outs[0]}, {"replies": [reply], "delete": ["task"], "out": outs[1]}
    )
    assert ([one["name"] for one in kept], deleted) == (["task:fractures"], [])
    for version, out in enumerate(outs, start=1):
        assert client.save_label("d", str(out), params={"label_info": []})["stored"]["fractures"]["version"] == version
        assert stored_rois(client, "d", "fractures") == []
    client.infer("vertebrae", "d", {})
    assert "run that model first" in refusal(client.save_label, "d", str(outs[1]))


def test_landmarks_load_as_rois_that_keep_their_names(in_slicer, landmarks_reply, tmp_path):
    markups, findings = landmarks_reply
    ((*rois, marker),) = in_slicer({"replies": [markups], "out": tmp_path / "scene.json"})
    points = {
        f"landmark:{one['level']}:{name}": at for one in findings["vertebrae"] for name, at in one["landmarks"].items()
    }
    assert [roi["name"] for roi in rois] == list(points)
    np.testing.assert_allclose([roi["centre"] for roi in rois], np.array(list(points.values())) * TO_RAS, atol=0.01)
    assert all(roi["visible"] and 2 < roi["extent"][0] < 6 for roi in rois)
    assert marker["name"] == "task:vertebrae"


def test_levels_shift_in_one_step_and_keep_an_edit_made_before(client, in_slicer, uploaded, tmp_path):
    first = shutil.move(client.infer("vertebrae", "spine", {"shift_levels": "0"})[0], tmp_path / "first.json")
    second, findings = client.infer("vertebrae", "spine", {"shift_levels": "-1"})
    assert [one["level"] for one in findings["vertebrae"]] == ["T12", "L1", "L2", "L3", "L4", "L5"]
    assert findings["vertebrae"][-1]["genant_grade"] is not None  # it is no longer S1
    edit, out = {"label": "landmark:L3:middle_superior", "move": [0, 0, 2]}, tmp_path / "scene.json"
    in_slicer({"replies": [first, second], "edits": [edit], "out": out})
    client.save_label("spine", str(out), params={"label_info": []})

    stored, served = read_bodies(Path(client.download_label("spine", "vertebrae"))), read_bodies(Path(second))
    served["L2"][1, 2] += 2
    assert list(stored) == list(served)
    np.testing.assert_allclose(list(stored.values()), list(served.values()), atol=0.01)


def test_bodies_with_no_levels_are_named_in_one_step(client, in_slicer, spine_picture, tmp_path):
    Image.fromarray(spine_picture[0][:230]).save(tmp_path / "cut.png")
    client.upload_image(str(tmp_path / "cut.png"), "no sacrum")
    first = shutil.move(client.infer("vertebrae", "no sacrum", {})[0], tmp_path / "first.json")
    second, _ = client.infer("vertebrae", "no sacrum", {"top_level": "L1"})
    edit, out = {"label": "landmark:body2:middle_superior", "move": [0, -2, 0]}, tmp_path / "scene.json"
    in_slicer({"replies": [first, second], "edits": [edit], "out": out})
    client.save_label("no sacrum", str(out), params={"label_info": []})

    stored, served = read_bodies(Path(client.download_label("no sacrum", "vertebrae"))), read_bodies(first)
    served["body2"][1, 1] += 2
    assert list(stored) == [f"L{count}" for count in range(1, len(served) + 1)]
    np.testing.assert_allclose(list(stored.values()), list(served.values()), atol=0.01)
