"""The bundled OHIF in Chromium, on a real series in Orthanc. The tests follow one another."""

import tarfile
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from ohif import Viewer
from ribvert.formats.markups import write_bodies
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import sort_scene
from ribvert.imaging.reader import read_volume
from ribvert.phantoms.spine import LEVELS
from ribvert.ribs.names import LABELS
from ribvert.studies.results import Results
from ribvert.studies.submissions import read_bodies

WEBGL = True
NAME = "Zoë <script>alert(1)</script>"


@pytest.fixture(scope="module")
def series(archive, shared_data, tmp_path_factory):
    with tarfile.open(shared_data / "dicom" / "R_239.tar.xz") as files:
        files.extractall(folder := tmp_path_factory.mktemp("real"), filter="data")
    archive.add(folder.rglob("*.dcm"))
    return archive.instances(InstanceNumber="1")[0]


@pytest.fixture
def viewer(visit, server, series):
    page = visit(f"{server.url}/ohif/monai-label?StudyInstanceUIDs={series.StudyInstanceUID}", (1200, 700))
    viewer = Viewer(page)
    page.fill("#ribvert-save input", NAME)
    return viewer


def trained_on(studies, series, task):
    label = studies.labels(series.SeriesInstanceUID).for_training(task, approved_only=False)
    assert label.by == NAME
    return label.file


def test_a_rib_a_fracture_and_a_landmark_are_painted_and_reach_training(viewer, archive, studies, series):
    uid = series.SeriesInstanceUID
    assert "24 ribs" in viewer.run("ribs")
    file, found = Results(studies, "ribs").get(uid)
    (by_model, grid), lines = read_volume(file), {rib["name"]: np.array(rib["centerline"]) for rib in found["ribs"]}
    beside = grid.to_mm(np.rint(grid.to_index(np.add(lines["rib_left_5"][40], (12, 0, 0)))))
    viewer.paint("rib_left_5", beside)
    viewer.delete("rib_left_2")

    archive.__exit__()
    assert viewer.save().startswith("The archive cannot be reached. Nothing is saved yet")
    assert not studies.labels(uid).tags()
    archive.__enter__()
    assert viewer.save() == "Saved: ribs, version 1, submitted."
    ribs = read_volume(trained_on(studies, series, "ribs"))[0]
    changed = ribs != np.where(by_model == LABELS["rib_left_2"], 0, by_model)
    assert set(ribs[changed]) == {LABELS["rib_left_5"]}
    assert grid.to_mm(np.argwhere(changed)).mean(axis=0) == pytest.approx(beside, abs=1.5)

    assert "no candidates above the threshold" in viewer.run("fractures_mask")
    place = grid.to_mm(np.rint(grid.to_index(lines["rib_right_6"][40])))
    viewer.paint("fracture_1", place)
    assert viewer.export() == "Saved: fractures, version 1, submitted."
    (box,) = sort_scene(read_rois(trained_on(studies, series, "fractures"))).boxes
    assert box.center == pytest.approx(place, abs=1.5)

    assert "bodies" in viewer.run("vertebrae_mask")
    wanted = read_bodies(Results(studies, "vertebrae").get(uid)[0])
    wanted["T8"][0] = grid.to_mm(np.rint(grid.to_index(np.add(wanted["T8"][0], (0, 0, -5)))))
    viewer.paint("T8_anterior_superior", wanted["T8"][0])
    assert viewer.save() == "Saved: vertebrae, version 1, submitted."
    stored = read_bodies(trained_on(studies, series, "vertebrae"))
    assert list(stored) == list(wanted)
    errors = np.abs(np.subtract(list(stored.values()), list(wanted.values()))).max(axis=-1)
    assert (np.count_nonzero(errors), errors.max() < 1.5) == (1, True)

    assert len(archive.instances(Modality="SEG")) == 2
    fractures, vertebrae = sorted(map(str, archive.instances(Modality="SR")), key=lambda text: "Genant" in text)
    assert ("Sixth rib" in fractures, "T8" in vertebrae) == (True, True)
    assert viewer.run("ribs") == f"This is the correction by {NAME}, version 1."


def test_next_sample_opens_another_study_and_update_model_trains(
    visit, server, archive, ask, studies, series, spine_series, tmp_path
):
    patients = [spine_series(seed) for seed in range(4)]
    for _, images in patients:
        archive.add(images)
    for phantom, images in patients[1:]:
        write_bodies(dict(zip((*LEVELS, "S1"), phantom.bodies, strict=True)), label := tmp_path / "label.json")
        ask("PUT", f"datastore/label?image={images[0].SeriesInstanceUID}", files={"label": label.open("rb")})
    page = visit(f"{server.url}/", (1200, 700))
    page.locator("#scans tr", has_text="spine1").get_by_role("link", name="Open in OHIF").click()
    Viewer(page).press("Next Sample")
    left = patients[0][1][0]
    expect(page.locator(".nextSampleForm table")).to_contain_text(left.SeriesInstanceUID)
    with page.expect_event("load"):
        page.click(".nextSampleForm button[type=submit]")
    viewer = Viewer(page)
    assert page.url.endswith(f"StudyInstanceUIDs={left.StudyInstanceUID}")

    # These slices are numbered from the feet, unlike the real ones, and OHIF's own writer would mirror them.
    viewer.run("vertebrae_mask")
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    assert viewer.export() == "Saved: vertebrae, version 1, submitted."
    viewer.run("fractures_mask")
    assert viewer.save() == "Saved: fractures, version 1, submitted."
    assert [one.startswith("Nothing was corrected") for one in asked] == [True, True]

    viewer.set_option("train", "vertebrae", "steps", "1")
    viewer.press("Update Model")
    deadline = time.monotonic() + 400
    while len(jobs := ask("GET", "train/jobs").json()) < 3 or "end_ts" not in jobs[-1]:
        assert time.monotonic() < deadline
        time.sleep(0.5)
    assert [job["status"] for job in jobs] == ["DONE"] * 3
    (done,) = (entry.record for entry in studies.versions("vertebrae").rounds())
    uids = {series.SeriesInstanceUID, *(images[0].SeriesInstanceUID for _, images in patients)}
    assert {one["scan"] for one in done["training"] + done["validation"]} == uids
