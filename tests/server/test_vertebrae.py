"""The `vertebrae` model over HTTP."""

import json

import numpy as np
import requests
import SimpleITK as sitk
from PIL import Image


def test_each_landmark_comes_back_as_a_named_roi(client, landmarks_reply, spine):
    markups, findings = landmarks_reply
    rois = {roi["controlPoints"][0]["label"]: roi for roi in json.loads(markups.read_text())["markups"]}
    assert client.info()["models"]["vertebrae"]["type"] == "detection"
    assert {roi["type"] for roi in rois.values()} == {"ROI"}  # the plugin submits nothing else
    for level, body in spine.landmarks.items():
        for name, point in body.items():
            assert np.linalg.norm(rois[f"landmark:{level}:{name}"]["center"] - point) < 2.5
    assert "grade 2 wedge" in rois["landmark:L2:anterior_superior"]["controlPoints"][0]["description"]
    assert [one["genant_grade"] for one in findings["vertebrae"]] == [0, 2, 0, 0, 0, None]


def test_a_stored_picture_is_measured_in_pixels_and_marked_where_slicer_shows_it(client, spine_picture, tmp_path):
    pixels, truth = spine_picture
    Image.fromarray(pixels).save(tmp_path / "film.jpg", quality=95, dpi=(96, 96))
    client.upload_image(str(tmp_path / "film.jpg"), "film")
    markups, findings = client.infer("vertebrae", "film", {})
    assert findings["units"] == "px"
    np.testing.assert_allclose([list(one["landmarks"].values()) for one in findings["vertebrae"]], truth, atol=3)

    image = sitk.ReadImage(tmp_path / "film.jpg")
    with open(markups) as file:  # noqa: PTH123
        first = json.load(file)["markups"][0]["center"]
    np.testing.assert_allclose(image.TransformPhysicalPointToContinuousIndex(first[:2]), truth[0, 0], atol=3)

    sitk.WriteImage(sitk.JoinSeries(image), tmp_path / "film.nii.gz")  # as the plugin sends a picture that is open
    _, uploaded = client.infer("vertebrae", "open film", {}, file=str(tmp_path / "film.nii.gz"))
    assert (uploaded["units"], len(uploaded["vertebrae"])) == ("px", 6)


def test_a_picture_is_refused_by_the_rib_model(server, spine_picture, tmp_path):
    Image.fromarray(spine_picture[0]).save(tmp_path / "film.png")
    reply = requests.post(
        f"{server.url}/infer/ribs", files={"file": ("film.png", (tmp_path / "film.png").read_bytes())}
    )
    assert reply.status_code == 422
    assert "only in CT volumes" in reply.json()["detail"]


def test_a_preview_does_not_stand_in_for_its_scan(client):
    assert client.infer("vertebrae", "a", {})[1]["units"] == "mm"
