"""Reading submitted markups."""

import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ribvert import InputError
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import Roi, read_rois
from ribvert.formats.scene import marked, sort_scene
from ribvert.vertebrae.landmarks import NAMES

BODY = np.array([[0, y, z] for z in (12.5, -12.5) for y in (-16.25, 0, 16.25)])
BOX = {"type": "ROI", "center": [80, 20, -100], "size": [20, 16, 12], "controlPoints": [{"label": "R-1"}]}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("scene") / "scene.json"


def scene_of(markups, file):
    file.write_text(json.dumps({"markups": markups}))
    return sort_scene(read_rois(file))


def served(file, **bodies):
    write_bodies(bodies or {"L1": BODY}, file)
    return json.loads(file.read_text())["markups"]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_a_turned_box_keeps_its_corners(file, seed):
    random = np.random.default_rng(seed)
    axes = Rotation.random(random_state=random).as_matrix()
    box = Roi(label="fracture:offset", center=random.normal(0, 200, 3), size=random.uniform(1, 40, 3), axes=axes)
    write_boxes([box, box], file)
    (read,) = sort_scene(read_rois(file)).boxes
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * box.size @ axes.T + box.center
    np.testing.assert_allclose(marked(read).size, np.ptp(corners, axis=0))
    np.testing.assert_allclose(marked(read).center, corners.mean(axis=0))
    assert marked(read).type == "offset"


def test_one_file_holds_both_tasks(file):
    scene = scene_of([{**BOX, "controlPoints": [{"label": "Fracture"}]}, *served(file)], file)
    assert len(scene.boxes) == 1
    np.testing.assert_array_equal(scene.bodies["L1"], BODY)
    assert scene_of(served(file), file).boxes is None
    assert scene_of([BOX], file).bodies is None


def test_points_in_ras_with_typed_labels_are_the_same_landmarks(file):
    labels = ["l1 AS", "L1-MS", "L1: posterior superior", "landmark:L1:Anterior_Inferior", " L1 mi", "L1_PI"]
    points = [{"label": one, "position": at} for one, at in zip(labels, (BODY * (-1, -1, 1)).tolist(), strict=True)]
    scene = scene_of([{"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": points[::-1]}], file)
    np.testing.assert_array_equal(scene.bodies["L1"], BODY)


def test_bodies_come_from_head_to_foot_whatever_their_order_and_names(file):
    assert list(scene_of(served(file, L2=BODY - (0, 0, 35), L1=BODY), file).bodies) == ["L1", "L2"]
    assert list(scene_of(served(file, body1=BODY - (0, 0, 35), L1=BODY), file).bodies) == ["L1", "body1"]


def test_of_a_model_run_twice_the_copy_that_was_moved_counts(file):
    first, second = served(file), served(file)
    first[0]["center"][1] += 3
    assert scene_of(first + second, file).bodies["L1"][0, 1] == BODY[0, 1] + 3
    second[0]["center"][1] -= 3
    with pytest.raises(InputError, match="L1 has its anterior_superior landmark in more than one place"):
        scene_of(first + second, file)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda markups: markups.pop(1), f"L1 lacks {NAMES[1]}"),
        (lambda markups: markups.append({**markups[0], "center": [1, 2, 3]}), "more than one place"),
        (lambda markups: markups.append(BOX), "could be a landmark or a fracture"),
        (lambda markups: markups[0]["controlPoints"][0].update(label="L1 front"), "needs a level and one of"),
        (lambda markups: markups[0]["controlPoints"][0].update(label="L6 AS"), "no level from C2 to S1"),
        (lambda markups: markups[0].update(center=[0, float("nan"), 0]), "3 finite numbers"),
        (lambda markups: markups[0].update(orientation=[1] * 9), "not a rotation"),
        (lambda markups: markups[0].update(coordinateSystem="IJK"), "LPS or RAS"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(file, change, cause):
    change(markups := served(file))
    with pytest.raises(InputError, match=cause):
        scene_of(markups, file)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["shift", "served", "label"]), inner),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data())
def test_any_damage_gives_a_scene_or_a_refusal(file, data):
    markups = served(file) + copy.deepcopy(served(file))
    markup = data.draw(st.sampled_from([markups[0], markups[6]]))
    holder = data.draw(st.sampled_from([markup, markup["controlPoints"][0]]))
    key, value = data.draw(st.sampled_from(sorted(holder))), data.draw(JSON)
    holder[key] = json.dumps(value) if key == "description" else value
    try:
        bodies = scene_of(markups, file).bodies
    except InputError:
        return
    assert np.isfinite(bodies["L1"]).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_markups_read_the_same_as_windows_saves_them_and_in_any_letter_case(tmp_path, encoding):
    box = {"type": "roi ", "coordinateSystem": "ras", "center": [1, 2, 3], "size": [4, 5, 6]}
    text = json.dumps(
        {"markups": [{**box, "controlPoints": [{"label": "Fracture", "positionStatus": "Defined"}]}]}, indent=1
    )
    (tmp_path / "sent.json").write_text(f"\n{text}\n\n", encoding=encoding, newline="\r\n")
    (read,) = sort_scene(read_rois(tmp_path / "sent.json")).boxes
    assert (read.center.tolist(), read.size.tolist()) == ([-1, -2, 3], [4, 5, 6])
