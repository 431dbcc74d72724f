"""The worklist and the reader's page in Chromium, against a real server. The tests follow one another."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from chromium import settle
from live_server import live_server
from ribvert.formats.label_map import write_label_map
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import marked, sort_scene
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.learning.store import SHIPPED
from ribvert.ribs.shifting import shifted_map
from ribvert.studies.folder import Studies
from ribvert.studies.results import Results
from ribvert.studies.submissions import read_bodies

NAME = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def studies(tmp_path_factory, broken_chest, spine_picture):
    folder = tmp_path_factory.mktemp("read") / "studies"
    folder.mkdir()
    write_label_map(broken_chest[0].voxels, broken_chest[0].grid, folder / "chest.nii")
    Image.fromarray(spine_picture[0]).save(folder / f"{NAME}.png")
    (folder / "broken.nii.gz").write_bytes(b"not a scan")
    return Studies(folder)


@pytest.fixture(scope="module")
def server(studies):
    command = [Path(sys.executable).with_name("ribvert"), "serve", studies.folder]
    with live_server(command, studies.folder.with_name("server.log")) as running:
        yield running


@pytest.fixture
def read(visit, server):
    """A function that goes from the worklist to a scan."""

    def open_scan(name, by="First reader"):
        page = visit(f"{server.url}/")
        page.get_by_role("link", name=name, exact=True).click()
        settle(page)
        page.fill("#reader", by)
        page.locator("#reader").blur()
        return page

    return open_scan


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def save(page, saved):
    press(page, "Save")
    expect(page.locator("#message")).to_have_text(f"Saved: {saved}.")


def reload(page):
    page.reload()
    settle(page)


def rows(page, section):
    return [" ".join(text.split()) for text in page.locator(f"#{section} [data-choice]").all_inner_texts()]


def drag(page, target, right, down):
    settle(page)
    box = target.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + right, y + down, steps=4)
    page.mouse.up()


def row_of(page, name):
    return page.locator("#scans tr", has=page.get_by_role("link", name=name, exact=True))


def test_the_worklist_shows_each_scans_state_findings_and_doubt(visit, server, studies):
    page = visit(f"{server.url}/")
    picture, chest = row_of(page, NAME), row_of(page, "chest")
    expect(chest.locator("[data-task=fractures] .found")).to_have_text("3 candidates", timeout=200_000)
    expect(chest.locator("[data-task=ribs]")).to_contain_text("24 ribs")
    doubt = Results(studies, "ribs").summary("chest", studies.scans.place("chest"))
    expect(chest.locator("[data-task=ribs]")).to_contain_text(f"doubt {doubt['score']:.2f}")
    expect(picture.locator(".state")).to_have_text(["Not suited", "Not suited", "Model's result"])
    assert not page.locator("img").count()
    assert "only simulated fractures" in page.inner_text("footer")
    assert "The worklist is at http://127.0.0.1:" in studies.folder.with_name("server.log").read_text()

    page.fill("#search", "BROK")
    expect(page.locator("#scans a")).to_have_text(["broken"])
    page.click("#scans a")
    expect(page.locator("#loading.error")).to_contain_text("This scan cannot be shown. The file")


def test_fractures_are_accepted_rejected_added_and_moved(read, studies, broken_chest):
    page, truth = read("chest"), broken_chest[1]
    page.keyboard.press("r")  # right rib 8
    expect(page.locator("#fractures .headline")).to_have_text("2 candidates, 1 rejected")
    press(page, "Save")
    expect(page.locator("#message")).to_contain_text("Accept or reject the other 2 candidates")
    assert not studies.labels("chest").tags()

    page.get_by_label("Fracture type").select_option("buckle")  # left rib 5, to which it went on
    press(page, "Accept")
    press(page, "Accept")
    expect(page.locator("#fractures .headline")).to_have_text("2 accepted, 1 rejected")
    page.get_by_label("Height", exact=True).fill("31")
    page.get_by_label("Height", exact=True).blur()
    drag(page, page.locator("#axial .arrow.chosen"), 0, -4)
    page.locator("#unfolded .rib-number.right").nth(3).click()
    place = np.array(page.inner_text("#position")[4:-3].split(","), dtype=float)
    press(page, "Add fracture here")
    expect(page.locator("#fractures [aria-selected=true]")).to_contain_text("Rib 4")

    reload(page)
    expect(page.locator("#message")).to_have_text("Your unsaved changes are restored.")
    save(page, "fractures")
    label = studies.labels("chest").for_training("fractures", approved_only=False)
    boxes = sort_scene(read_rois(label.file)).boxes
    assert (label.by, studies.labels("chest").tags()) == ("First reader", ["fractures"])
    assert [box.label for box in boxes] == ["fracture:rib_left_5 buckle", "fracture:rib_left_6", "fracture:rib_right_4"]
    assert [marked(box).type for box in boxes] == ["buckle", None, None]
    assert boxes[0].center == pytest.approx(truth["rib_left_5"], abs=2)
    assert boxes[1].center - truth["rib_left_6"] == pytest.approx((0, -4, 0), abs=2)  # about a millimetre a pixel
    assert boxes[1].size[2] == 31
    assert boxes[2].center == pytest.approx(place, abs=0.06)

    before = rows(page, "fractures")
    reload(page)
    assert rows(page, "fractures") == before
    assert [(row.split()[1], row[-1]) for row in before] == [("4", "✓"), ("8", "✗"), ("5", "✓"), ("6", "✓")]
    assert "Provisional" not in page.inner_text("#chest-wall")


def test_ribs_are_renumbered_and_a_landmark_is_dragged_in_a_volume(read, studies):
    page = read("chest")
    page.locator("#unfolded .rib-number.left").nth(4).click()
    page.get_by_label("Rib number").select_option("6")
    numbers = [*map(str, range(2, 13)), "extra"]
    expect(page.locator("#unfolded .rib-number.left")).to_have_text(numbers)
    assert [row.split()[1] for row in rows(page, "fractures")] == ["4", "8", "6", "7"]

    page.locator("#spine .body polygon").nth(6).click()
    page.locator("#spine").dblclick(position={"x": 5, "y": 100})
    page.locator("#vertebrae [data-choice]").nth(6).click()
    level, before = rows(page, "vertebrae")[6].split()[0], rows(page, "vertebrae")[6]
    drag(page, page.locator("#spine .body:has(.outline.chosen) .landmark").first, 0, 6)
    expect(page.locator("#vertebrae [aria-selected=true]")).not_to_have_text(before, use_inner_text=True)
    save(page, "ribs, vertebrae")

    voxels, grid = read_volume(Results(studies, "ribs").get("chest")[0])
    assert np.array_equal(read_volume(studies.labels("chest").get("ribs").file)[0], shifted_map(voxels, grid, 1, 0))
    models, stored = (
        read_bodies(one)
        for one in (Results(studies, "vertebrae").get("chest")[0], studies.labels("chest").get("vertebrae").file)
    )
    moves = {name: stored[name] - models[name] for name in models}
    assert moves[level][0, :2] == pytest.approx((0, 0), abs=0.3)
    assert -6 < moves[level][0, 2] < -2
    assert np.count_nonzero(np.abs(list(moves.values())).max(axis=-1) > 1e-3) == 1

    before = rows(page, "vertebrae")
    reload(page)
    expect(page.locator("#unfolded .rib-number.left")).to_have_text(numbers)
    assert rows(page, "vertebrae") == before
    assert "as a reader numbered them" in page.inner_text("#report")


def test_a_dragged_landmark_changes_the_grade_and_levels_are_renamed(read, studies):
    page, late = read(NAME), read(NAME, by=f"Second {NAME}")
    page.fill("#reader", "First reader")
    assert page.inner_text("#name") == NAME
    body = page.locator("#vertebrae [data-choice]").nth(3)
    body.click()
    level, anterior, middle, _, grade = rows(page, "vertebrae")[3].split()
    assert (level, grade) == ("L4", "0")
    corner, below = (page.locator("#spine .body:has(.outline.chosen) .landmark").nth(at) for at in (0, 3))
    settle(page)
    half = [(below.bounding_box()[axis] - corner.bounding_box()[axis]) / 2 for axis in "xy"]
    drag(page, corner, *half)
    expect(body.locator(".grade")).to_have_text("3")
    press(page, "Undo")
    expect(body.locator(".grade")).to_have_text("0")
    drag(page, corner, *half)
    expect(page.locator("#deformity")).to_contain_text("Grade 3 wedge")
    page.get_by_label("Level", exact=True).select_option("L3")
    expect(page.locator("#vertebrae td:first-child")).to_have_text(["T12", "L1", "L2", "L3", "L4", "L5"])
    save(page, "vertebrae")

    stored = read_bodies(studies.labels(NAME).for_training("vertebrae", approved_only=False).file)
    assert list(stored) == ["T12", "L1", "L2", "L3", "L4", "L5"]
    points = read_scan(studies.scans.file(NAME)).grid.to_index(stored["L3"])
    assert np.linalg.norm(points[:2] - points[3:5], axis=1) == pytest.approx(
        [float(anterior) / 2, float(middle)], abs=0.6
    )
    before = rows(page, "vertebrae")
    reload(page)
    assert rows(page, "vertebrae") == before

    late.evaluate("""() => {
        const button = [...document.querySelectorAll("button")].find((one) => one.innerText.startsWith("Remove"));
        button.click();
        button.click();
    }""")
    expect(late.locator("#message")).to_contain_text("that was not made")
    reload(late)
    expect(late.locator("#message")).to_have_text("Your unsaved changes are restored.")
    late.fill("#reader", f"Second {NAME}")
    press(late, "Save")
    expect(late.locator("#message")).to_contain_text("First reader saved version 1 of the vertebrae since")
    assert len(studies.labels(NAME).versions("vertebrae")) == 1
    press(late, "Save mine as the next version")
    expect(late.locator("#labels")).to_contain_text(f"version 2 by Second {NAME}")
    assert list(read_bodies(studies.labels(NAME).get("vertebrae").file)) == ["L1", "L3", "L4", "L5", "S1"]


def test_labels_are_approved_and_sent_back(visit, server, studies):
    page = visit(f"{server.url}/")
    ribs, boxes = (row_of(page, "chest").locator(f"[data-task={task}]") for task in ("ribs", "fractures"))
    expect(boxes).to_contain_text("3 boxes")
    press(ribs, "Approve")
    expect(page.locator("#message")).to_contain_text("Enter your name")
    page.fill("#reader", "Reviewer")
    press(ribs, "Approve")
    page.answer = f"Look again {NAME}"
    press(boxes, "Send back")
    expect(boxes).to_contain_text(f"Reviewed by Reviewer: Look again {NAME}")
    assert [studies.labels("chest").get(task).state for task in ("ribs", "fractures")] == ["approved", "sent_back"]
    page.reload()
    page.select_option("#filter", label="Sent back")
    expect(page.locator("#scans .state")).to_have_text(["Approved", "Sent back", "Submitted"])
    assert not page.locator("img").count()


def test_uploads_and_the_training_history(visit, server, studies, small_ct, dicom_slices, write_dicom, tmp_path):
    series = write_dicom(dicom_slices(small_ct), tmp_path / "series")
    write_label_map(small_ct.voxels, small_ct.grid, tmp_path / "chest.nrrd")
    (tmp_path / "notes.txt").write_text("no scan")
    files = [tmp_path / "notes.txt", tmp_path / "chest.nrrd", shutil.make_archive(series, "zip", series)]
    files.append(shutil.copy(series / "IM0", tmp_path / "slice.dcm"))
    details = {"reason": f"it does worse on {NAME}", "training": [{}, {}, {}]}
    new = studies.versions("fractures").add(SHIPPED / "fractures", parent=0, promoted=False, details=details)

    page = visit(f"{server.url}/")
    page.set_input_files("#files", files)
    expect(page.locator("#scans a")).to_have_text([NAME, "broken", "chest", "chest_2", "series"])
    expect(page.locator("#message")).to_contain_text("notes.txt: An uploaded file's name must end in")
    expect(page.locator("#message")).to_contain_text("slice.dcm: The file is one slice")
    card = page.locator("#training [data-task=fractures]")
    expect(card).to_contain_text(f"Serving {studies.versions('fractures').serving().name}")
    expect(card).to_contain_text(f"{new.name}, from 3 scans: not promotedit does worse on {NAME}")
    press(card, "Train")
    press(card, "Stop all")
    expect(card).to_contain_text("Stopped")


def test_other_sites_can_neither_frame_the_pages_nor_save(server):
    assert requests.get(f"{server.url}/review/").headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    for route in ("open", "preview", "save"):
        reply = requests.post(f"{server.url}/review/{route}?image=chest&key=0", headers={"Origin": "http://other.test"})
        assert reply.status_code == 403
    stale = requests.post(
        f"{server.url}/review/save", params={"image": NAME, "key": "0"}, json={"by": "x", "edits": []}
    )
    assert (stale.status_code, "reload" in stale.json()["detail"]) == (422, True)
