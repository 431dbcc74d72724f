"""The shipped weights on phantoms, through `ribvert.analyze` and the command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import ribvert
from ribvert.cli import main
from ribvert.formats.label_map import write_label_map
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.landmarks import centre, heights
from ribvert.vertebrae.morphometry import lordosis_degrees
from ribvert.vertebrae.pipeline import find_vertebrae
from spine_trials import turned_phantom

LEVELS = ["L1", "L2", "L3", "L4", "L5", "S1"]


def picture(pixels):
    return Scan(voxels=pixels.T[..., None], grid=Grid((*pixels.T.shape, 1), np.eye(4)), units="px")


def landmarks(findings):
    return np.array([one.landmarks for one in findings.vertebrae])


def like_mr(scan):
    """Its middle 60 mm as 4.5 mm sagittal slices, with dark cortex and no Hounsfield scale."""
    voxels = np.interp(scan.voxels, (-500, -100, 60, 170, 450), (0, 900, 300, 650, 80))[28:67]
    grid = scan.grid.cropped((slice(28, 67), *(slice(0, size) for size in scan.grid.shape[1:]))).coarsened((3, 1, 1))
    return Scan(voxels=voxels.reshape(13, 3, *voxels.shape[1:]).mean(axis=1), grid=grid)


@pytest.mark.parametrize(
    ("seed", "spacing_mm", "degrees"),
    [(50, (1, 1, 1), (0, 0, 0)), (51, (3, 0.8, 0.8), (15, 0, 0)), (52, (1.2, 1.2, 1.2), (0, 12, 15))],
)
def test_heights_are_within_two_percent(seed, spacing_mm, degrees):
    scan, truth = turned_phantom(seed, spacing_mm, degrees)
    found = find_vertebrae(scan, is_ct=True)
    assert [one.level for one in found.vertebrae[:5]] == LEVELS[:5]
    np.testing.assert_allclose(heights(landmarks(found)[:5]), heights(truth), rtol=0.02)


def test_scoliosis_drops_no_body(spine):
    grid = spine.scan.grid
    i, j, k = np.indices(grid.shape, dtype=np.float32)
    sway = 22 / 1.5 * np.cos(np.linspace(0, 1.3 * np.pi, grid.shape[2]))  # wider than a body
    bent = replace(
        spine.scan, voxels=ndimage.map_coordinates(spine.scan.voxels, (i - sway, j, k), order=1, mode="nearest")
    )
    found, truth = find_vertebrae(bent, is_ct=True), spine.bodies
    assert [one.level for one in found.vertebrae] == LEVELS
    expected = np.interp(grid.to_index(centre(truth))[:, 2], range(len(sway)), 1.5 * sway)
    np.testing.assert_allclose(centre(landmarks(found))[:5, 0], expected[:5], atol=3)
    assert [one.genant_grade for one in found.vertebrae] == [0, 2, 0, 0, 0, None]


def test_the_command_measures_a_picture_in_pixels(spine_picture, tmp_path, capsys):
    pixels, truth = spine_picture
    Image.fromarray(pixels).save(tmp_path / "film.png")
    assert main(["analyze", str(tmp_path / "film.png"), "--out", str(tmp_path / "out")]) == 0
    assert "vertebral deformity: L2, grade 2 wedge" in capsys.readouterr().out
    assert sorted(file.name for file in (tmp_path / "out" / "film").iterdir()) == [
        "findings.json",
        "report.html",
        "vertebrae.mrk.json",
    ]
    written = json.loads((tmp_path / "out" / "film" / "findings.json").read_text())
    assert (written["tasks"], written["units"], written["warnings"]) == (["vertebrae"], "px", [])
    assert [one["level"] for one in written["vertebrae"]] == LEVELS
    np.testing.assert_allclose([list(one["landmarks"].values()) for one in written["vertebrae"]], truth, atol=2.5)
    assert written["lordosis_degrees"] == pytest.approx(lordosis_degrees(dict(zip(LEVELS, truth, strict=True))), abs=2)
    wedged, sacrum = written["vertebrae"][1], written["vertebrae"][-1]
    assert wedged["height_loss"]["wedge"] == pytest.approx(0.3, abs=0.02)
    assert (sacrum["genant_grade"], sacrum["height_loss"]) == (None, None)


def test_a_mirrored_picture_gives_the_same_anterior_heights(spine_picture):
    pixels, _ = spine_picture
    plain, mirrored = (landmarks(ribvert.analyze(picture(one))) for one in (pixels, pixels[:, ::-1]))
    np.testing.assert_allclose(heights(mirrored), heights(plain), rtol=0.003)
    np.testing.assert_allclose(mirrored * (-1, 1) + (pixels.shape[1] - 1, 0), plain, atol=0.2)


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_picture_on_its_side_gives_the_same_bodies(spine_picture, quarters):
    pixels, truth = spine_picture
    found = ribvert.analyze(picture(np.rot90(pixels, quarters)))
    assert [one.level for one in found.vertebrae] == LEVELS
    np.testing.assert_allclose(heights(landmarks(found))[:5], heights(truth)[:5], rtol=0.03)


@pytest.mark.parametrize(("zoom", "border"), [(0.5, 0), (4, 0), (1, 500)])
def test_a_pictures_size_does_not_matter(spine_picture, zoom, border):
    pixels, truth = spine_picture
    size = np.round(np.multiply(pixels.shape[::-1], zoom)).astype(int).tolist()
    found = ribvert.analyze(picture(np.pad(Image.fromarray(pixels).resize(size), border)))
    np.testing.assert_allclose(heights(landmarks(found))[:5] / zoom, heights(truth)[:5], rtol=0.03)


def test_a_body_cut_by_the_edge_is_not_measured_and_with_no_sacrum_none_is_named(spine_picture):
    pixels, truth = spine_picture
    top, bottom = (round(centre(truth[at])[1]) for at in (0, 4))
    found = ribvert.analyze(picture(pixels[top - 8 : bottom + 5]))
    np.testing.assert_allclose(centre(landmarks(found)), centre(truth[1:4]) - (0, top - 8), atol=2)
    assert [(one.level, one.genant_grade) for one in found.vertebrae] == [(None, 2), (None, 0), (None, 0)]
    assert found.lordosis_degrees == {"L1_S1": None, "L1_L5": None}


def test_an_mr_gets_vertebrae_alone_and_is_refused_for_ribs(spine, tmp_path):
    scan = like_mr(spine.scan)
    write_label_map(scan.voxels, scan.grid, tmp_path / "mr.nii.gz")
    found = ribvert.analyze(tmp_path / "mr.nii.gz")
    assert found.tasks == ("vertebrae",)
    assert "Ribs and fractures were not sought" in found.warnings[0]
    assert [one.level for one in found.vertebrae if one.genant_grade] == ["L2"]
    assert abs(found.to_dict()["vertebra_search"]["slice"]["center"][0]) < 10
    assert ribvert.analyze(replace(scan, modality="MR")).warnings == ()
    with pytest.raises(ribvert.InputError, match="Hounsfield"):
        ribvert.analyze(scan, tasks=["ribs"])


def test_a_windowed_chest_ct_does_not_pass_for_mr(chest):
    windowed = replace(chest.scan, voxels=np.interp(chest.scan.voxels, (-200, 600), (0, 255)), modality=None)
    with pytest.raises(ribvert.InputError, match="windowed"):
        ribvert.analyze(windowed)


def test_a_chests_levels_come_from_its_ribs(chest):
    found = ribvert.analyze(chest.scan, tasks=["vertebrae"])
    assert (found.tasks, found.ribs) == (("vertebrae",), ())
    named = {one.level: centre(one.landmarks) for one in found.vertebrae}
    for rib in chest.cage.ribs:
        assert abs(named[f"T{rib.number}"][2] - rib.centerline[0, 2]) < 12


def test_views_that_give_no_heights_are_refused(spine, spine_picture):
    axial = Scan(voxels=spine.scan.voxels[:, :, ::3], grid=spine.scan.grid.coarsened((1, 1, 3)), modality="MR")
    for scan, cause in (
        (axial, "is axial"),
        (replace(picture(spine_picture[0]), modality="DX", view="AP"), "view is AP"),
        (replace(axial, modality="PT"), "not MR, CT or a radiograph"),
    ):
        with pytest.raises(ribvert.InputError, match=cause):
            ribvert.analyze(scan, tasks=["vertebrae"])


def test_pictures_with_no_lateral_spine_give_nothing(chest):
    voxels = chest.scan.voxels
    frontal = (voxels.clip(100) + 0.1 * voxels).mean(axis=1).T[::-1]
    noise = np.random.default_rng(0).random((300, 200))
    for pixels in (frontal, voxels[:, :, 100].T, noise, np.zeros((64, 64)), np.zeros((40, 9000))):
        found = ribvert.analyze(picture(pixels))
        assert found.vertebrae == ()
        assert "No vertebral bodies" in found.warnings[0]
