"""The reply as 3D Slicer's own readers and writers see it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

SLICER_PYTHON = Path(__file__).parents[2] / ".venv" / "slicer" / "bin" / "python"
pytestmark = pytest.mark.skipif(not SLICER_PYTHON.exists(), reason="slicer-core is missing: `make slicer` installs it")


def in_patient_order(path):
    return sitk.GetArrayFromImage(sitk.DICOMOrient(sitk.ReadImage(path), "LPS"))


def test_reply_loads_into_named_segments_and_submits_unchanged(client, real_ct, real_reply, tmp_path):
    reply, params = real_reply
    names = sorted(params["label_names"], key=params["label_names"].get)
    submitted = tmp_path / "submitted.nii.gz"
    command = [SLICER_PYTHON, Path(__file__).with_name("slicer_round_trip.py"), real_ct, reply, submitted, *names]
    centres = json.loads(subprocess.check_output(command).splitlines()[-1])

    left, right = (np.array([centres[f"rib_{side}_{n}"] for n in range(1, 13)]) for side in ("left", "right"))
    assert left[:, 0].max() < right[:, 0].min()  # RAS
    assert (np.diff(left[:, 2]) < 0).all()
    assert (np.diff(right[:, 2]) < 0).all()

    label_info = [{"name": name, "idx": index} for index, name in enumerate(names, start=1)]
    client.save_label("LIDC-IDRI-0001", str(submitted), params={"label_info": label_info})
    stored = client.download_label("LIDC-IDRI-0001", "final")
    assert np.array_equal(in_patient_order(stored), in_patient_order(reply))


def loaded_rois(markups):
    command = [SLICER_PYTHON, Path(__file__).with_name("slicer_rois.py"), markups]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def test_fractures_load_as_rois_that_show_their_ribs_name(boxes_reply, broken_chest):
    (markups, findings), (_, truth) = boxes_reply, broken_chest
    *rois, marker = loaded_rois(markups)
    assert [roi["label"] for roi in rois] == [f"fracture:{name}" for name in truth]
    assert all(roi["visible"] and roi["label_shown"] for roi in rois)
    np.testing.assert_allclose(
        [roi["centre_ras"] for roi in rois], np.array(list(truth.values())) * (-1, -1, 1), atol=4
    )
    np.testing.assert_allclose(
        [roi["extent"] for roi in rois], [one["size"] for one in findings["fractures"]], atol=0.01
    )
    assert (marker["label"], marker["visible"]) == ("task:fractures", False)


def test_a_reply_with_no_candidates_loads(client):
    assert [roi["label"] for roi in loaded_rois(client.infer("fractures", "a", {})[0])] == ["task:fractures"]


def test_landmarks_load_as_rois_that_keep_their_names(landmarks_reply):
    markups, findings = landmarks_reply
    *rois, marker = loaded_rois(markups)
    points = {
        f"landmark:{one['level']}:{name}": at for one in findings["vertebrae"] for name, at in one["landmarks"].items()
    }
    assert [roi["label"] for roi in rois] == list(points)
    np.testing.assert_allclose(
        [roi["centre_ras"] for roi in rois], np.array(list(points.values())) * (-1, -1, 1), atol=0.01
    )
    assert all(roi["visible"] and 2 < roi["extent"][0] < 6 for roi in rois)
    assert marker["label"] == "task:vertebrae"
