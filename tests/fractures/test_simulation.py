"""The simulator, on a straight rib whose every measure is known. Its middle, at the origin, is 60 mm along it."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ribvert.fractures.finding import TYPES
from ribvert.fractures.search import nearest_rib
from ribvert.fractures.simulation import breaks
from ribvert.fractures.simulation.injury import APART_MM, injure
from ribvert.fractures.simulation.kinds import Break, draw_break
from ribvert.fractures.simulation.lookalikes import LOOKALIKES, breathing_step
from ribvert.fractures.simulation.regrown import regrown
from ribvert.fractures.simulation.scanner import Scanner
from ribvert.fractures.simulation.section import NoRibError, section_at
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.polyline import points_at
from ribvert.imaging.resample import centres_mm
from ribvert.ribs.pipeline import find_ribs


def edited(subject, edit, *arguments, seed=0):
    copy = subject.copy()
    return copy, edit(copy, 0, 60, *arguments, np.random.default_rng(seed))


def bone_along(subject):
    """The bone in each cross-section, from the front (y = -60) to the back."""
    return (subject.voxels - 50.0).clip(min=0).sum(axis=(0, 2))


def bone_x(subject, y_mm):
    j = round(subject.grid.to_index((0, y_mm, 0))[1])
    return np.average(centres_mm(subject.grid)[:, j, :, 0], weights=(subject.voxels[:, j] - 200.0).clip(min=0))


def test_a_scans_blur_and_noise_are_measured(tube):
    measured = Scanner.measure(tube.voxels)
    assert measured.noise_hu == pytest.approx(20, rel=0.15)
    assert Scanner.measure(ndimage.gaussian_filter1d(tube.voxels, 0.6, axis=0)).blur[0] > measured.blur[0] + 0.1


def test_the_section_is_the_ribs_own(tube):
    section = section_at(tube, 0, 60)
    np.testing.assert_allclose(section.axes, [[0, -1, 0], [1, 0, 0], [0, 0, 1]], atol=0.02)
    np.testing.assert_allclose(section.radii_mm, (3.5, 6), atol=0.4)


@pytest.mark.parametrize("gap_mm", [0.3, 0.6, 1.0])
def test_a_crack_takes_out_just_its_width_of_bone(clean_tube, gap_mm):
    cracked, _ = edited(clean_tube, breaks.apply, Break(type="non_displaced", gap_mm=gap_mm))
    before = bone_along(clean_tube)
    assert (before - bone_along(cracked)).sum() * 0.8 / before.mean() == pytest.approx(gap_mm, rel=0.25)


@pytest.mark.parametrize("shift_mm", [-8.0, 2.0, 8.0])
def test_fragments_move_apart_by_the_shift_and_keep_their_bone(clean_tube, shift_mm):
    plan = Break(type="displaced", shift=np.array([0, shift_mm, 0]))
    broken, _ = edited(clean_tube, breaks.apply, plan)
    assert bone_x(broken, -6) - bone_x(broken, 6) == pytest.approx(shift_mm, rel=0.25)
    assert bone_along(broken).sum() == pytest.approx(bone_along(clean_tube).sum(), rel=0.02)
    front = points_at(broken.ribs[0].centerline, 72)
    assert front[0] == pytest.approx(bone_x(broken, front[1]), abs=0.7)


@pytest.mark.parametrize("seed", range(20))
def test_drawn_sizes_keep_to_each_types_definition(tube, seed):
    section, random = section_at(tube, 0, 60), np.random.default_rng(seed)
    drawn = {kind: draw_break(kind, section, random) for kind in TYPES}
    parted = {kind: np.linalg.norm(one.shift[1:] / section.radii_mm) / 2 for kind, one in drawn.items()}
    assert parted["buckle"] == 0 <= parted["non_displaced"] <= 0.1 < parted["offset"] < 1
    assert parted["displaced"] >= 1 or drawn["displaced"].gap_mm >= 1.5
    assert 0.3 <= drawn["non_displaced"].gap_mm <= 1
    assert drawn["buckle"].gap_mm == 0


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("seed", range(2))
def test_a_fracture_is_boxed_and_changes_nothing_far_off(tube, kind, seed):
    broken, box = edited(tube, breaks.fracture, kind, seed=seed)
    change = np.abs(broken.voxels - tube.voxels.astype(float))
    assert box.type == kind
    assert np.linalg.norm(box.center) < (7 if kind == "displaced" else 4)
    assert (box.size > (6, 16, 10)).all()
    assert (box.size < 35).all()
    assert change[:, 60:90].max() > 100
    assert not change[:, :15].any()
    assert not change[:, -15:].any()
    assert np.array_equal(edited(tube, breaks.fracture, kind, seed=seed)[0].voxels, broken.voxels)


@pytest.mark.parametrize("kind", TYPES)
def test_a_sham_is_an_edit_that_leaves_the_rib_whole(clean_tube, kind):
    shammed, _ = edited(clean_tube, breaks.sham, kind, seed=3)
    assert not np.array_equal(shammed.voxels, clean_tube.voxels)
    np.testing.assert_allclose(bone_along(shammed), bone_along(clean_tube), rtol=0.15)
    assert np.abs(np.diff([bone_x(shammed, y_mm) for y_mm in np.arange(-19.6, 20, 0.8)], n=2)).max() < 0.1


def test_a_sham_changes_as_much_of_the_scan_as_its_fracture(tube):
    def changed(edit):
        return sum(
            (np.abs(edited(tube, edit, "displaced", seed=seed)[0].voxels - tube.voxels) > 20).sum() for seed in range(3)
        )

    assert changed(breaks.sham) == pytest.approx(changed(breaks.fracture), rel=0.4)


def test_where_bone_has_left_the_noise_is_the_scans_own(tube):
    plan = Break(type="displaced", shift=np.array([0, -10.0, 0]), front_share=1)
    broken, _ = edited(tube, breaks.apply, plan)
    vacated = broken.voxels[22:28, 58:65, 21:29]
    assert vacated.mean() == pytest.approx(45, abs=15)
    assert vacated.std() == pytest.approx(20, rel=0.35)


def test_cartilage_and_empty_space_are_not_broken(tube):
    soft = replace(tube, voxels=np.where(np.arange(150)[:, None] < 30, tube.voxels.clip(max=130), tube.voxels))
    with pytest.raises(NoRibError):
        breaks.fracture(soft, 0, 100, "buckle", np.random.default_rng(0))
    with pytest.raises(NoRibError):
        edited(replace(tube, labels=0 * tube.labels), breaks.fracture, "buckle")


@pytest.mark.parametrize("lookalike", LOOKALIKES)
def test_each_lookalike_shows(tube, lookalike):
    changes = [
        np.abs(edited(tube, lookalike, seed=seed)[0].voxels - tube.voxels.astype(float)).max() for seed in range(3)
    ]
    assert max(changes) > 60


def test_a_breathing_step_moves_the_pleura_too(clean_tube):
    stepped, _ = edited(clean_tube, breathing_step, seed=3)
    lung = (stepped.voxels[:, 75] + 0.0).clip(max=0).sum(axis=0) / -850 * 0.8
    assert abs(lung[-1] - lung[0]) > 0.5


def test_a_regrown_rib_has_a_cortex_where_the_old_one_was(tube):
    thin = regrown(tube, 0, 60, np.random.default_rng(1))
    assert thin.grid.spacing_mm.max() <= 1.5
    assert abs(bone_x(thin, 0)) < 1
    assert thin.voxels[:, thin.grid.shape[1] // 2].max() > 350


def test_injuries_come_singly_in_series_and_in_segments(chest):
    cage = find_ribs(chest.scan)
    injuries = injure(Subject.of(chest.scan, cage), cage.spine, ["non_displaced"] * 24, np.random.default_rng(0))
    assert len(injuries) == 24
    assert {one.sector for one in injuries} == {"posterior", "lateral", "anterior"}
    assert max(Counter(one.rib.name for one in injuries).values()) > 1
    steps = [(one, other) for one in injuries for other in injuries if one is not other]
    assert any(a.rib.value + 1 == b.rib.value and np.linalg.norm(a.box.center - b.box.center) < 40 for a, b in steps)
    assert all(abs(a.along_mm - b.along_mm) >= APART_MM for a, b in steps if a.rib.name == b.rib.name)
    assert all(nearest_rib(chest.cage.ribs, one.box.center)[0].name == one.rib.name for one in injuries)
    assert all(np.linalg.norm(points_at(one.rib.centerline, one.along_mm) - one.box.center) < 5 for one in injuries)
