"""The reply as 3D Slicer's own readers and writers see it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

SLICER_PYTHON = Path(__file__).parents[2] / ".venv" / "slicer" / "bin" / "python"


def in_patient_order(path):
    return sitk.GetArrayFromImage(sitk.DICOMOrient(sitk.ReadImage(path), "LPS"))


@pytest.mark.skipif(not SLICER_PYTHON.exists(), reason="slicer-core is missing: `make slicer` installs it")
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
