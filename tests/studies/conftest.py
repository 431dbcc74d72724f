import numpy as np
import pytest
from PIL import Image

from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.phantoms.spine import LEVELS
from ribvert.studies.folder import Studies
from ribvert.studies.submissions import submit
from ribvert.studies.understanding import Submission


@pytest.fixture
def studies(tmp_path):
    (tmp_path / "studies").mkdir()
    return Studies(tmp_path / "studies")


@pytest.fixture
def film(studies, spine_picture):
    """A function that adds the phantom's slice under a name, and gives its true bodies."""

    def add(name, cut=0):
        pixels, landmarks = spine_picture
        Image.fromarray(pixels[:, cut:]).save(studies.folder / f"{name}.png")
        return dict(zip((*LEVELS, "S1"), np.pad(landmarks - (cut, 0), ((0, 0), (0, 0), (0, 1))), strict=True))

    return add


@pytest.fixture
def send(studies, tmp_path):
    """A function that submits bodies, or a label map on the scan's grid."""

    def send(name, label, by="annotator"):
        if isinstance(label, dict):
            write_bodies(label, file := tmp_path / "sent.json")
        else:
            write_label_map(label, studies.scans.read(name).grid, file := tmp_path / "sent.nii.gz")
        (stored,) = submit(studies, Submission(scan=name, file=file, by=by)).values()
        return stored

    return send
