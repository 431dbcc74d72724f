"""The `fractures` model over HTTP."""

import json

import numpy as np
import pytest
import requests


def test_info_offers_the_model_and_says_what_it_has_seen(client):
    info = client.info()
    assert list(info["models"])[:3] == ["ribs", "fractures", "vertebrae"]  # the plugin selects the first
    assert info["models"]["fractures"]["type"] == "detection"
    assert "only simulated fractures" in info["models"]["fractures"]["description"]
    assert not any("fracture" in label for label in info["labels"])  # each would become an empty segment


def test_each_break_comes_back_as_a_box_on_its_rib(boxes_reply, broken_chest):
    (markups, findings), (_, truth) = boxes_reply, broken_chest
    *rois, _ = json.loads(markups.read_text())["markups"]
    assert markups.suffix == ".json"
    assert [roi["controlPoints"][0]["label"] for roi in rois] == [f"fracture:{name}" for name in truth]
    np.testing.assert_allclose([roi["center"] for roi in rois], list(truth.values()), atol=4)
    assert findings["chest_wall"]["series"] == [{"side": "left", "ribs": [5, 6]}]
    assert findings["chest_wall"]["ribscore"]["provisional"]


def test_a_client_can_set_the_threshold(client):
    assert client.infer("fractures", "a", {"threshold": 0.35})[1]["fracture_search"]["threshold"] == 0.35


@pytest.mark.parametrize("threshold", ["0", "2", "NaN", "true", '"high"', "[0.5]", "1e999", "9" * 400])
def test_a_threshold_that_is_no_score_is_refused(server, threshold):
    reply = requests.post(f"{server.url}/infer/fractures?image=a", data={"params": f'{{"threshold": {threshold}}}'})
    assert reply.status_code == 422
    assert "threshold must be a number" in reply.json()["detail"]
