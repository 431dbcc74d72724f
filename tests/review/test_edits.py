"""A reader's edits, and the way from a reading to its labels and back."""

import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ribvert.errors import InputError
from ribvert.formats.markups import write_boxes
from ribvert.formats.rois import Roi, read_rois
from ribvert.imaging.polyline import length_mm, nearest_place
from ribvert.review import corrections, wording
from ribvert.review.courses import courses
from ribvert.review.description import described
from ribvert.review.edits import edited
from ribvert.review.reading import Mark, Reading
from ribvert.review.validation import RETRAINED, validations
from ribvert.ribs.painted import Painted

LEVELS = ["L1", "L2", "L3", "L4", "L5", "S1"]


@pytest.fixture(scope="module")
def ribs(chest, painted):
    cage = chest.cage
    box = Roi(label="", center=cage.ribs[4].centerline[40], size=np.full(3, 16.0))
    marks = (Mark(box=box, verdict="candidate", score=0.9, model_type="offset"),)
    return Reading(
        grid=cage.grid, tasks=("ribs", "fractures"), ribs=cage.ribs, spine=painted.rough_spine(), marks=marks
    )


@pytest.fixture(scope="module")
def painted(chest):
    return Painted.of(chest.cage.label_map, chest.cage.grid)


@pytest.fixture(scope="module")
def column(spine):
    return Reading(grid=spine.scan.grid, tasks=("vertebrae",)).with_bodies(list(zip(LEVELS, spine.bodies, strict=True)))


def numbers(reading, side):
    return [rib.name.rpartition("_")[2] for rib in reading.ribs if rib.side == side]


def levels(reading):
    return [one.level for one in reading.bodies]


@pytest.mark.parametrize(
    ("number", "others", "expected"),
    [
        (2, "all", "extra 1 2 3 4 5 6 7 8 9 10 11"),
        (4, "below", "1 2 4 5 6 7 8 9 10 11 12 extra"),
        (4, "none", "1 2 4 4 5 6 7 8 9 10 11 12"),
    ],
)
def test_the_third_rib_gets_another_number(ribs, number, others, expected):
    new = edited(ribs, [{"op": "number_rib", "rib": 2, "number": number, "others": others}])
    assert numbers(new, "left") == expected.split()
    assert numbers(new, "right") == numbers(ribs, "right")
    assert ("Left rib 4 occurs 2 times." in wording.notes(new)) == (others == "none")
    undone = edited(new, [{"op": "number_rib", "rib": 2, "number": 3, "others": others}])
    assert numbers(undone, "left") == numbers(ribs, "left")


def test_two_ribs_cannot_be_stored_under_one_number_but_two_pieces_can(ribs):
    with pytest.raises(InputError, match="More than one rib is called left rib 4"):
        corrections.check_numbers(edited(ribs, [{"op": "number_rib", "rib": 2, "number": 4, "others": "none"}]))
    pieces = (replace(ribs.ribs[4], centerline=line) for line in np.array_split(ribs.ribs[4].centerline, 2))
    corrections.check_numbers(replace(ribs, ribs=tuple(pieces)))


def test_an_added_box_takes_nothing_from_a_rejected_candidate_beside_it(ribs, tmp_path):
    beside = np.add(ribs.marks[0].box.center, (0, 0, 6)).tolist()
    edits = [{"op": "decide", "mark": 0, "verdict": "rejected"}, {"op": "add_fracture", "at": beside}]
    corrections.write_marks(edited(ribs, edits), tmp_path / "label.json", "")
    stored = corrections.with_boxes(
        replace(ribs, labels={"fractures": {"state": "sent_back"}}), tmp_path / "label.json"
    )
    assert [(one.verdict, one.score, one.type) for one in stored.marks] == [
        ("accepted", None, None),
        ("rejected", 0.9, "offset"),
    ]
    assert stored.chest_wall.provisional
    assert "is sent back, so it is not final" in wording.report_text(stored)


def test_bodies_that_are_not_touched_keep_their_measuring_error(column):
    unsure = tuple(replace(one, deformity=replace(one.deformity, error=0.2)) for one in column.bodies[:3])
    move = {"op": "move_landmark", "body": 0, "landmark": 0, "to": (unsure[0].landmarks[0] + 1).tolist()}
    new = edited(replace(column, bodies=unsure), [move])
    assert [one.deformity.error == 0.2 for one in new.bodies] == [False, True, True]


def test_unnumbered_ribs_are_counted_and_their_shared_mask_is_parted(ribs, painted):
    unnumbered = replace(ribs, ribs=tuple(replace(rib, number=None) for rib in ribs.ribs))
    shared = painted.renamed(ribs.ribs, unnumbered.ribs)
    assert set(shared.values) == {25, 26}
    new = edited(unnumbered, [{"op": "number_rib", "rib": at, "number": 5, "others": "all"} for at in (4, 16)])
    assert np.mean(shared.renamed(unnumbered.ribs, new.ribs).values == painted.values) > 0.995


@pytest.mark.parametrize("known", [24, 20, 0])
def test_painted_ribs_get_centrelines_whether_or_not_the_model_found_them(ribs, painted, known):
    by_model = replace(ribs, ribs=ribs.ribs[:known], spine=ribs.spine if known else None)
    found = corrections.with_painted(by_model, painted).ribs
    assert [rib.name for rib in found] == [rib.name for rib in ribs.ribs]
    for rib, true in zip(found, ribs.ribs, strict=True):
        assert np.median([nearest_place(true.centerline, point)[0] for point in rib.centerline]) < 1.5
        assert np.linalg.norm(rib.centerline[0] - true.centerline[0]) < 10


def test_a_rib_that_is_out_of_view_at_the_spine_keeps_its_place_when_unfolded(ribs):
    whole = ribs.ribs[5]
    cut = replace(ribs, ribs=(*ribs.ribs[:5], replace(whole, centerline=whole.centerline[50:]), *ribs.ribs[6:]))
    missing = [one["missing"] for one in courses(cut)]
    assert missing.pop(5) == pytest.approx(length_mm(whole.centerline[:51]), rel=0.15)
    assert not any(missing)


def test_levels_are_counted_past_the_sacrum_and_over_a_gap(column):
    def named(reading, body, level):
        return edited(reading, [{"op": "name_level", "body": body, "level": level, "others": "all"}])

    assert levels(named(column, 0, "L2")) == LEVELS[1:]
    assert [one.genant_grade is not None for one in named(column, 5, "L5").bodies] == [True] * 6
    gapped = column.with_bodies([(None, one.landmarks) for one in column.bodies if one.level != "L3"])
    assert levels(named(gapped, 0, "L1")) == ["L1", "L2", "L4", "L5", "S1"]
    assert named(gapped, 0, "L1").lordosis == pytest.approx(column.lordosis)


def test_a_missed_body_is_added_in_its_place(column, tmp_path):
    middle = column.bodies[2].landmarks.mean(axis=0).tolist()
    new = edited(column, [{"op": "remove_body", "body": 2}, {"op": "add_body", "at": middle}])
    assert levels(new) == ["L1", "L2", None, "L4", "L5", "S1"]
    corrections.write_landmarks(new, tmp_path / "label.json", "", column.grid)
    assert levels(corrections.with_landmarks(column, tmp_path / "label.json", column.grid)) == levels(new)
    twice = edited(new, [{"op": "name_level", "body": 2, "level": "L2", "others": "none"}])
    with pytest.raises(InputError, match="More than one body is called L2"):
        corrections.write_landmarks(twice, tmp_path / "label.json", "", column.grid)


def test_a_box_from_slicer_keeps_its_turn_and_its_words(ribs, tmp_path):
    axes = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    turned = replace(ribs.marks[0].box, label="fracture healing, seen in 2019", axes=axes)
    sternum = Roi(label="fracture:", center=np.array([0.0, -60, 0]), size=np.full(3, 20.0))
    write_boxes([turned, sternum], tmp_path / "theirs.json")
    reading = corrections.with_boxes(ribs, tmp_path / "theirs.json")
    assert [(one.score, one.type, one.verdict) for one in reading.marks] == [
        (0.9, "healing", "accepted"),
        (None, None, "accepted"),
    ]
    assert "- On no traced rib: added by a reader." in wording.report_text(reading)
    corrections.write_marks(
        edited(reading, [{"op": "decide", "mark": 1, "verdict": "rejected"}]), tmp_path / "ours.json", ""
    )
    kept, _ = read_rois(tmp_path / "ours.json")
    assert kept.label == turned.label
    assert kept.axes == pytest.approx(axes)


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        (None, "edits: Input should be a valid list"),
        ([{"op": "paint"}], "edits 0: Input tag 'paint'"),
        ([{"op": "decide", "mark": 1, "verdict": "accepted"}], "there are only 1"),
        ([{"op": "move_box", "mark": 0, "to": [0, float("nan"), 0]}], "finite"),
        ([{"op": "add_fracture", "at": [9000, 0, 0]}], "outside the scan"),
        ([{"op": "confirm", "of": "vertebrae"}], "no vertebrae to correct"),
        ([{"op": "confirm", "of": "ribs"}] * 2001, "at most 2000"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(ribs, edits, cause):
    with pytest.raises(InputError, match=cause):
        edited(ribs, edits)


BODY, POINT = st.integers(0, 6), st.tuples(*[st.sampled_from([-40, -3, 0, 25])] * 3)
EDITS = st.one_of(
    st.fixed_dictionaries({"op": st.just("move_landmark"), "body": BODY, "landmark": st.integers(0, 5), "to": POINT}),
    st.fixed_dictionaries({"op": st.just("add_body"), "at": POINT}),
    st.fixed_dictionaries({"op": st.just("remove_body"), "body": BODY}),
    st.fixed_dictionaries(
        {
            "op": st.just("name_level"),
            "body": BODY,
            "level": st.sampled_from(["C2", "L1", "L5", "S1"]),
            "others": st.sampled_from(["all", "below", "none"]),
        }
    ),
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(EDITS, max_size=12))
def test_any_edits_of_a_spine_can_be_shown_or_are_refused(column, edits):
    for edit in edits:
        with suppress(InputError):
            column = edited(column, [edit])
        assert json.dumps(described(column), allow_nan=False)


def test_a_sites_own_weights_are_said_to_differ_from_the_card():
    shipped, own = validations({"ribs": "shipped-0", "fractures": "v2-0"})
    assert [RETRAINED in one.headline for one in (shipped, own)] == [False, True]
    assert all(len(one.limits) >= 4 for one in (shipped, own))
