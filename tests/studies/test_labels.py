"""What is stored, what is held back, and the commands for it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from ribvert import InputError
from ribvert.cli import main
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import Roi
from ribvert.imaging.geometry import as_box
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.phantoms.spine import LEVELS
from ribvert.ribs.shifting import counted_from, shifted_cage
from ribvert.studies.checks import landmark_faults, rib_faults
from ribvert.studies.folder import Studies
from ribvert.studies.submissions import read_bodies, submit
from ribvert.studies.understanding import Submission
from scans import HERE, TEST

SAME = np.arange(29, dtype=np.uint8)
SIDES_SWAPPED = SAME[[0, *range(13, 25), *range(1, 13), 26, 25, 28, 27]]


def swapping(first, second):
    values = SAME.copy()
    values[[first, second]] = second, first
    return values


@pytest.fixture
def command(studies, capsys):
    def run(*words, status=0):
        assert main([*map(str, words), "--studies", str(studies.folder)]) == status
        return "".join(capsys.readouterr())

    return run


def test_the_three_tasks_lie_side_by_side(studies, send, spine, tmp_path):
    write_label_map(spine.scan.voxels, spine.scan.grid, studies.folder / "CT.nii")
    send("CT", (spine.label_map == 1).astype(np.uint8))
    send("CT", dict(zip((*LEVELS, "S1"), spine.bodies, strict=True)))
    write_boxes([], tmp_path / "none.json")
    submit(studies, Submission(scan="CT", file=tmp_path / "none.json", by="annotator"))
    assert [(tag, one.version) for _, tag, one in studies.latest()] == [("fractures", 1), ("ribs", 1), ("vertebrae", 1)]


def test_labels_return_with_their_scan_and_never_go_to_another(studies, film, send):
    send("film", film("film"))
    film("film", cut=1)
    assert studies.latest() == []
    film("film")
    assert [(name, tag) for name, tag, _ in Studies(studies.folder).latest()] == [("film", "vertebrae")]
    (studies.folder / "film.png").rename(studies.folder / "renamed.png")
    assert [name for name, _, _ in studies.latest()] == ["renamed"]
    assert studies.labels("renamed").tags() == ["vertebrae"]


def test_boxes_that_only_came_along_with_landmarks_undo_nothing(studies, spine, tmp_path):
    write_label_map(spine.scan.voxels, spine.scan.grid, studies.folder / "CT.nii")
    box, file = Roi(label="fracture", center=spine.bodies[0, 0], size=np.ones(3)), tmp_path / "scene.json"

    def send_scene(boxes):
        write_boxes(boxes, file)
        markups = json.loads(file.read_text())["markups"]
        write_bodies({"L1": spine.bodies[0]}, file)
        file.write_text(json.dumps({"markups": markups + json.loads(file.read_text())["markups"]}))
        return list(submit(studies, Submission(scan="CT", file=file, by="one", last_run="vertebrae")))

    assert send_scene([box]) == ["fractures", "vertebrae"]
    assert send_scene([box]) == ["vertebrae"]
    with pytest.raises(InputError, match="none of the fractures that one marked"):
        send_scene([])


def test_markups_that_were_served_for_another_scan_are_refused_and_then_held(studies, film, tmp_path):
    bodies, _ = film("one"), film("other", cut=1)
    write_bodies(bodies, file := tmp_path / "sent.json", studies.scans.identity("one").scan_id)
    assert submit(studies, Submission(scan="one", file=file, by="a"))["vertebrae"].state == "submitted"
    with pytest.raises(InputError, match="result for another scan"):
        submit(studies, Submission(scan="other", file=file, by="a"))
    assert submit(studies, Submission(scan="other", file=file, by="a"))["vertebrae"].state == "held"


def test_markups_of_an_uploaded_copy_that_is_stored_another_way_round_count(studies, spine, tmp_path):
    write_label_map(spine.scan.voxels, spine.scan.grid, studies.folder / "ct.nii")
    sitk.WriteImage(sitk.ReadImage(studies.folder / "ct.nii")[::-1], copy := tmp_path / "upload.nii")
    write_boxes([], file := tmp_path / "sent.json", read_scan(copy).fingerprint())
    assert studies.scans.add("ct", copy, rename=True) == "ct"
    assert submit(studies, Submission(scan="ct", file=file, by="a"))["fractures"].state == "submitted"


def test_an_image_that_is_sent_as_a_label_is_named_as_one(studies, film, send):
    film("one")
    with pytest.raises(InputError, match="an image and no label"):
        send("one", studies.scans.read("one").voxels)


def test_a_copy_of_the_labels_that_stopped_part_way_breaks_nothing(studies, film, send, command):
    first = send("one", bodies := film("one"))
    first.entry.folder.with_name("0002").mkdir()
    assert [label.version for *_, label in studies.latest()] == [1]
    last = send("one", bodies)
    assert last.version == 3
    (last.entry.folder / "record.json").write_text("{")
    assert "0003/record.json is not valid JSON" in command("labels", "list", status=2)


def test_a_scan_with_the_longest_of_names_takes_labels(studies, film, send):
    bodies = film("x" * 250)
    (name,) = studies.scans.places()
    assert send(name, bodies).version == 1


def test_a_folder_from_a_later_release_is_left_alone(studies):
    (studies.folder / "labels" / "format.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="needs a newer ribvert"):
        Studies(studies.folder)


@pytest.mark.parametrize("name", TEST[::2])
def test_swapped_sides_and_ribs_out_of_order_are_named_in_a_real_cage(name):
    labels, grid = read_volume(HERE / "reference" / f"{name}.nii.gz")
    labels[labels > 28] = 0
    only_left = np.where(SAME <= 12, SAME, 0)
    for values, faults in [
        (SAME, []),
        (only_left, []),
        (SIDES_SWAPPED, ["left and right are swapped"]),
        (SIDES_SWAPPED[only_left], ["left and right are swapped"]),
        (swapping(5, 17), ["left and right are swapped for rib_left_5, rib_right_5"]),
        (swapping(17, 18), ["ribs are out of order: rib_right_5 lies below rib_right_6"]),
    ]:
        assert list(rib_faults(values[labels], grid)) == faults


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda bodies: bodies[:, [0, 4, 2, 3, 1, 5]], "are mixed up"),
        (lambda bodies: bodies[:, [2, 1, 0, 5, 4, 3]], "anterior and posterior are swapped"),
        (lambda bodies: bodies[:, [3, 4, 5, 0, 1, 2]], "superior and inferior are swapped"),
        (lambda bodies: bodies[[0, 2, 1, 3, 4, 5]], "L2 does not lie above L3"),
    ],
)
def test_landmarks_that_go_against_anatomy_are_named(spine, spoil, fault):
    assert not list(landmark_faults(dict(zip((*LEVELS, "S1"), spine.bodies, strict=True)), in_patient=True))
    assert fault in "".join(landmark_faults(dict(zip((*LEVELS, "S1"), spoil(spine.bodies), strict=True)), True))


def test_swapped_sides_are_refused_and_then_held_until_they_are_approved(studies, send, command, chest):
    box = as_box((0, 0, 60), (*chest.scan.grid.shape[:2], 90))
    write_label_map(chest.scan.voxels[box], chest.scan.grid.cropped(box), studies.folder / "CT.nii")
    swapped, labels = SIDES_SWAPPED[chest.cage.label_map[box]], studies.labels("CT")
    with pytest.raises(InputError, match="left and right are swapped"):
        send("CT", swapped)
    assert labels.tags() == []
    assert send("CT", swapped).state == "held"
    assert labels.for_training("ribs", approved_only=False) is None
    assert "held  left and right are swapped" in command("labels", "list")
    command("review", "approve", "CT", "ribs")
    assert labels.for_training("ribs", approved_only=False).version == 1


def test_a_shift_turns_an_extra_rib_into_a_numbered_one_and_back(chest):
    down = shifted_cage(chest.cage, left=1, right=0)
    assert [rib.number for rib in down.ribs] == [*range(2, 13), None, *range(1, 13)]
    assert np.array_equal(down.label_map, SAME[[0, *range(2, 13), 27, *range(13, 29)]][chest.cage.label_map])
    back = shifted_cage(down, left=-1, right=0)
    assert [rib.name for rib in back.ribs] == [rib.name for rib in chest.cage.ribs]
    assert np.array_equal(back.label_map, chest.cage.label_map)


def test_ribs_with_no_numbers_are_counted_from_a_given_top(chest):
    ribs = tuple(replace(rib, number=None) for rib in chest.cage.ribs)
    unnumbered = np.array([0, *[25] * 12, *[26] * 12], np.uint8)[chest.cage.label_map]
    counted = counted_from(replace(chest.cage, ribs=ribs, label_map=unnumbered), top=1)
    assert [rib.name for rib in counted.ribs] == [rib.name for rib in chest.cage.ribs]
    assert np.mean((counted.label_map == chest.cage.label_map)[unnumbered > 0]) > 0.995


def test_the_review_decides_what_trains(studies, film, send, command):
    bodies, labels = film("film"), studies.labels("film")

    def trains():
        label = labels.for_training("vertebrae", studies.settings["approved_only"])
        return label and label.version

    send("film", bodies)
    assert trains() == 1
    command("review", "require", "on")
    assert trains() is None
    command("review", "approve", "film", "vertebrae", "--by", "reviewer")
    send("film", bodies)
    assert trains() == 1
    assert "version 2, not 1" in command("review", "approve", "film", "vertebrae", "--version", 1, status=2)
    said = command("review", "send-back", "film", "vertebrae", "--comment", "L5 is \x1b[2Jtoo low")
    assert "L5 is \\x1b[2Jtoo low; for annotator" in said
    assert trains() is None
    assert "for other" in command("review", "reassign", "film", "vertebrae", "--to", "other")
    command("review", "require", "off")
    assert trains() is None
    assert "version 3" in command("labels", "restore", "film", "vertebrae", 1)
    assert trains() == 3
    assert "reassigned" in command("labels", "restore", "film", "vertebrae", 2)
    assert trains() is None
    assert len(command("labels", "list", "film").splitlines()) == 4


def test_the_models_landmarks_on_a_picture_go_through_itk_snap_unmoved(studies, film, command, tmp_path):
    truth, out = film("film"), tmp_path / "snap"
    command("labels", "export", "film", "--out", out)
    assert "not an empty folder" in command("labels", "export", "film", "--out", out, status=2)
    command("labels", "submit", "film", "vertebrae", out / "landmarks.nii.gz")
    stored = read_bodies(studies.labels("film").get("vertebrae").file)
    served = [one["center"] for one in json.loads((out / "exported.mrk.json").read_text())["markups"][:-1]]
    np.testing.assert_allclose(np.concatenate(list(stored.values())), served, atol=0.01)
    np.testing.assert_allclose(list(stored.values()), list(truth.values()), atol=3)
