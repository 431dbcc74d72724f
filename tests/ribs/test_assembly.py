"""Ordering and counting, on a phantom's true centrelines with evidence that is set by hand."""

import numpy as np
import pytest

from phantoms import chest_phantom
from ribvert.imaging.geometry import Grid
from ribvert.imaging.polyline import evenly
from ribvert.ribs.assembly import assemble
from ribvert.ribs.pieces import Evidence, describe
from ribvert.ribs.spine import Spine


class Cage:
    """Lines by true name. `solve` gives {true name: name found}."""

    def __init__(self, phantom):
        self.lines = {rib.name: rib.centerline for rib in phantom.cage.ribs if not rib.extra}
        self.extras = [rib for rib in phantom.cage.ribs if rib.extra]
        heads = np.array([line[0] for line in self.lines.values()])
        middles = np.mean(np.split(heads, 2), axis=0)[::-1]
        heights = np.arange(middles[0, 2] - 45, middles[-1, 2] + 30)
        self.spine = Spine(np.stack([*(np.interp(heights, middles[:, 2], m) for m in middles.T[:2]), heights], 1))

    def solve(self, without=(), add=(), first=(1,), twelfth=(12,), heights=(-2000, 2000), lines=None):
        field = Grid.upright((1, 1, 1), (5000, 5000, np.ptp(heights)), (0, 0, np.mean(heights)))
        pieces = {}
        for name, line in (self.lines | (lines or {})).items():
            number = int(name.rpartition("_")[2])
            evidence = Evidence(first=0.9 * (number in first), twelfth=0.9 * (number in twelfth), place=number)
            seen = line[field.depth_mm(line) > 0]
            if name not in without and len(seen) > 5:
                pieces[describe(evenly(seen), evidence, self.spine, field)] = name
        for name, line, evidence in add:
            pieces[describe(evenly(line), evidence, self.spine, field)] = name
        order = np.random.default_rng(0).permutation(len(pieces))
        self.result = assemble([list(pieces)[index] for index in order], self.spine)
        found = {pieces[piece]: rib.name for rib, parts in self.result.ribs.items() for piece in parts}
        return {name: found.get(name) for name in pieces.values()}

    def head_height(self, number):
        return self.lines[f"rib_left_{number}"][0, 2]

    @property
    def warnings(self):
        return " ".join(self.result.warnings)


@pytest.fixture
def cage(chest):
    return Cage(chest)


def assert_true_names(names):
    assert list(names.values()) == list(names)


def test_a_whole_cage_is_counted_from_both_ends(cage):
    assert_true_names(cage.solve())
    assert (cage.result.numbering, cage.result.warnings) == ("both", ())


@pytest.mark.parametrize("number", range(1, 13))
def test_a_missing_rib_shifts_no_other(cage, number):
    assert_true_names(cage.solve(without=[f"rib_left_{number}"]))
    assert f"left: rib {number}." in cage.warnings


@pytest.mark.parametrize("number", range(2, 12))
def test_a_missing_pair_is_counted_from_the_spacing(cage, number):
    assert_true_names(cage.solve(without=[f"rib_left_{number}", f"rib_right_{number}"], twelfth=()))


def test_a_faint_stub_does_not_stand_in_for_a_missing_rib(cage):
    stub = ("stub", cage.lines["rib_left_12"][:7], Evidence(rib=0.78, twelfth=1, place=12))
    assert cage.solve(without=["rib_left_12"], add=[stub])["stub"] is None


def test_three_missing_neighbours_are_counted_through_the_other_side(cage):
    assert_true_names(cage.solve(without=["rib_right_4", "rib_right_5", "rib_right_6"]))


def test_a_rib_with_a_long_piece_taken_out_is_one_rib(cage):
    line = cage.lines["rib_left_6"]
    names = cage.solve(lines={"rib_left_6": line[:25]}, add=[("front", line[60:], Evidence(place=6))])
    assert names.pop("front") == "rib_left_6"
    assert_true_names(names)
    assert len(cage.result.ribs) == 24


def test_ribs_whose_heads_are_hidden_keep_their_numbers(cage):
    hidden = {f"rib_{side}_{n}": cage.lines[f"rib_{side}_{n}"][15:] for side in ("left", "right") for n in range(4, 10)}
    assert_true_names(cage.solve(lines=hidden))


def test_the_upper_chest_is_counted_from_the_first_pair(cage):
    assert_true_names(cage.solve(heights=(cage.head_height(7) - 12, 2000)))
    assert cage.result.numbering == "first_pair"


def test_the_lower_chest_is_counted_from_the_twelfth_pair_and_says_so(cage):
    names = cage.solve(heights=(-2000, cage.head_height(9) + 12))
    assert_true_names(names)
    assert "rib_left_6" in names  # only its front is in view
    assert cage.result.numbering == "twelfth_pair"
    assert "assumes twelve pairs" in cage.warnings


def test_with_neither_end_in_view_no_rib_has_a_number(cage):
    names = cage.solve(heights=(cage.head_height(9) - 12, cage.head_height(6) + 12))
    assert all(found == f"{name.rpartition('_')[0]}_unnumbered" for name, found in names.items())
    assert cage.result.numbering == "unanchored"
    assert {rib.number for rib in cage.result.ribs} == {None}


@pytest.fixture(scope="module")
def with_cervical_ribs():
    return chest_phantom(seed=1, spacing_mm=2.5, cervical_ribs=True)


@pytest.mark.parametrize(("cervical", "first"), [(0.0, (1,)), (0.95, (1,)), (0.95, ())])
def test_a_cervical_rib_is_never_rib_1_even_if_the_network_thinks_so(with_cervical_ribs, cervical, first):
    cage = Cage(with_cervical_ribs)
    extras = [(rib.name, rib.centerline, Evidence(first=cervical, place=1)) for rib in cage.extras]
    assert_true_names(cage.solve(add=extras, first=first, twelfth=()))
    assert "cervical rib" in cage.warnings


def test_a_cervical_rib_is_not_rib_1_in_a_scan_of_the_neck(with_cervical_ribs):
    cage = Cage(with_cervical_ribs)
    extras = [(rib.name, rib.centerline, Evidence(first=0.95, place=1)) for rib in cage.extras]
    assert_true_names(cage.solve(add=extras, heights=(cage.head_height(3) - 12, 2000)))


@pytest.mark.parametrize("below_head_mm", [10, 20, 30])
def test_first_ribs_that_the_scan_cuts_short_are_not_cervical(cage, below_head_mm):
    assert_true_names(cage.solve(heights=(-2000, cage.head_height(1) - below_head_mm)))


def test_an_eleventh_pair_at_the_edge_of_the_scan_does_not_pass_for_the_twelfth(cage):
    cage.solve(heights=(cage.head_height(11) - 12, cage.head_height(5) + 12), twelfth=(11,))
    assert cage.result.numbering == "unanchored"


def test_ribs_beyond_a_gap_too_wide_to_count_are_kept_without_numbers(cage):
    names = cage.solve(without=[f"rib_{side}_{n}" for side in ("left", "right") for n in range(6, 11)])
    assert (names["rib_left_5"], names["rib_left_11"]) == ("rib_left_5", "rib_left_unnumbered")
    assert "have no number: 4" in cage.warnings


def test_eleven_pairs_are_counted_from_the_first(cage):
    assert_true_names(cage.solve(without=["rib_left_12", "rib_right_12"], twelfth=(11,)))
    assert cage.result.numbering == "first_pair"
    assert "number 11, not 12" in cage.warnings


def test_a_thirteenth_pair_is_extra():
    cage = Cage(chest_phantom(seed=2, spacing_mm=2.5, pairs=13))
    extras = [(rib.name, rib.centerline, Evidence(twelfth=0.9, place=12)) for rib in cage.extras]
    assert_true_names(cage.solve(add=extras, twelfth=()))
    assert "below the twelfth" in cage.warnings


def test_other_bones_are_left_out(cage):
    first, sixth = cage.lines["rib_left_1"], cage.lines["rib_left_6"]
    others = [
        ("clavicle", np.add(first[15:], (8, -5, 22)), Evidence(first=1, place=1)),
        ("arm", np.linspace(sixth[45] + (60, 0, 100), sixth[45] + (70, 0, -100), 60), Evidence()),
        ("drain", (sixth[30:60] + cage.lines["rib_left_7"][30:60]) / 2, Evidence()),
        ("transverse process", cage.lines["rib_left_12"][:5] - (0, 0, 32), Evidence(twelfth=1, place=12)),
    ]
    names = cage.solve(add=others)
    assert [names.pop(name) for name, _, _ in others] == [None] * 4
    assert_true_names(names)
    assert cage.result.numbering == "both"
