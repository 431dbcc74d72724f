import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ribvert.vertebrae.landmarks import heights
from ribvert.vertebrae.morphometry import deformity, lordosis_degrees

quick = settings(max_examples=30, derandomize=True, deadline=None)
angles = st.floats(-180, 180)


def test_a_worked_wedge(body):
    lost = deformity(body(heights=(21, 25, 30)), [body(heights=(30, 30, 30))] * 2)
    assert lost.losses == pytest.approx({"wedge": 0.3, "biconcave": 0.167, "crush": 0})
    assert (lost.grade, lost.shape, lost.borderline) == (2, "wedge", False)


@pytest.mark.parametrize(("loss", "grade"), [(0.199, 0), (0.2, 1), (0.249, 1), (0.25, 2), (0.4, 2), (0.401, 3)])
def test_the_boundaries(body, loss, grade):
    lost = deformity(body(heights=(30, 30 * (1 - loss), 30)), [])
    assert (lost.grade, lost.shape, lost.crush) == (grade, "biconcave" if grade else None, None)
    assert lost.borderline
    assert "within measuring error" in str(lost)


def test_a_crush_shows_only_against_the_neighbours(body):
    flat = body(heights=(15, 15, 15))
    assert deformity(flat, []).grade == 0
    lost = deformity(flat, [body(heights=(20, 20, 28)), body(heights=(32, 32, 32))])
    assert (lost.crush, lost.shape, lost.grade) == (pytest.approx(0.5), "crush", 3)


def test_the_short_back_wall_of_a_normal_l5_is_no_crush(body):
    l4 = [body(heights=(29, 26, 28))]
    assert deformity(body(heights=(29, 24, 20)), l4).grade == 0
    assert deformity(body(heights=(19, 16, 14)), l4).shape == "crush"


def test_a_sunken_back_wall_hides_no_loss_but_makes_no_normal_body_deformed(body):
    neighbours = [body(heights=(30, 30, 30))] * 2
    broken, normal = (deformity(body(heights=own), neighbours) for own in ((17.1, 18, 24), (22.5, 23, 26)))
    assert (broken.largest, broken.loss, broken.grade, broken.shape) == (0.287, 0.43, 3, "wedge")
    assert (normal.loss, normal.grade) == (0.135, 0)


def test_thick_slices_and_wide_heatmaps_widen_the_doubt(body):
    thoracic = body(heights=(15.5, 17, 18))
    assert not deformity(thoracic, [], thickness=1).borderline
    assert deformity(thoracic, [], thickness=6).borderline
    assert deformity(thoracic, [], height_errors=(1, 0.5, 1)).borderline


@quick
@given(
    turn=st.tuples(angles, angles, angles), mirrored=st.booleans(), top=st.floats(-30, 20), bottom=st.floats(-10, 70)
)
def test_lordosis_and_heights_do_not_depend_on_how_the_patient_lies(body, turn, mirrored, top, bottom):
    matrix = Rotation.from_euler("xyz", turn, degrees=True).as_matrix() * (-1 if mirrored else 1)
    bodies = {"L1": body(140, tilt=top), "L5": body(35, tilt=bottom - 12), "S1": body(0, tilt=bottom)}
    expected = pytest.approx({"L1_S1": bottom - top, "L1_L5": bottom - 12 - top}, abs=1e-6)
    assert lordosis_degrees({level: points @ matrix for level, points in bodies.items()}) == expected
    assert (
        lordosis_degrees({level: points[:, 1:] * (-1 if mirrored else 1, -1) for level, points in bodies.items()})
        == expected
    )
    np.testing.assert_allclose(heights(bodies["L1"] @ matrix), 25)


def test_each_angle_ends_on_its_own_endplate(body):
    wedged = body(heights=(31, 25, 19), depth=34)  # each plate is 10 degrees off the body's axis
    assert lordosis_degrees({"L1": body(140), "L5": wedged}) == {"L1_S1": None, "L1_L5": pytest.approx(10, abs=0.01)}
    assert lordosis_degrees({"L1": body(140), "S1": wedged})["L1_S1"] == pytest.approx(-10, abs=0.01)
    assert lordosis_degrees({"L5": wedged, "S1": wedged}) == {"L1_S1": None, "L1_L5": None}
