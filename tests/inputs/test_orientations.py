"""Seeded properties over the 48 orders and flips of the axes, on upright, oblique and sheared grids.

Label maps' own round trip is in tests/formats/test_label_map.py, and the SEG's in test_dicom_export.py.
"""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from input_files import dicom, padded
from ribvert.findings import Findings
from ribvert.formats.markups import write_boxes, write_vertebra_markups
from ribvert.formats.masks import mask_of
from ribvert.formats.rois import Roi, read_rois
from ribvert.formats.scene import sort_scene
from ribvert.imaging.geometry import Grid
from ribvert.imaging.lattice import onto, same_scan
from ribvert.imaging.padding import trimmed
from ribvert.imaging.picture import flipped, reordered
from ribvert.imaging.reader import read_scan
from ribvert.imaging.resample import coverage, resample
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.finding import SpineFindings, Vertebra

SLANTS = ("upright", "oblique", "sheared")
BODY = np.array([(0, y, z) for z in (12.0, -12.0) for y in (-16.0, 0.0, 16.0)])


def random_scan(slant, shape):
    random = np.random.default_rng(SLANTS.index(slant))
    turn = np.eye(3) if slant == "upright" else Rotation.random(rng=random).as_matrix()
    shear = [[1, 0, 0], [0, 1, 0.27 * (slant == "sheared")], [0, 0, 1]]
    grid = Grid.from_axes(shape, turn @ shear * random.uniform(1, 4, 3), random.uniform(-500, 500, 3))
    return Scan(voxels=random.integers(-1000, 2000, shape, np.int16), grid=grid)


def in_all_48(scan):
    for order, flips in itertools.product(itertools.permutations(range(3)), itertools.product((0, 1), repeat=3)):
        turned = flipped(reordered(scan, order), tuple(np.flatnonzero(flips)))
        yield replace(turned, voxels=np.asfortranarray(turned.voxels))


@pytest.mark.parametrize("slant", SLANTS)
def test_the_networks_see_the_same_whichever_way_the_axes_are_stored(slant):
    scan = random_scan(slant, (11, 14, 17))
    for spacing_mm in (1.5, 6):
        cover = scan.grid.lattice_cover(spacing_mm)
        wanted, in_view = resample(scan.voxels, scan.grid, cover, limits=(-1024, 3071)), coverage(scan.grid, cover)
        for one in in_all_48(scan):
            np.testing.assert_allclose(one.grid.lattice_cover(spacing_mm).corners(), cover.corners(), atol=1e-6)
            assert torch.equal(coverage(one.grid, cover), in_view)
            seen = resample(one.voxels, one.grid, cover, limits=(-1024, 3071))
            assert (seen - wanted)[in_view].abs().max() < 1


def test_dicom_in_any_plane_and_direction_is_the_same_scan(tmp_path):
    scan = random_scan("oblique", (3, 4, 5))
    for at, one in enumerate(in_all_48(scan)):
        assert same_scan(read_scan(dicom()(one, tmp_path / str(at))), scan)


@pytest.mark.parametrize("slant", SLANTS)
def test_markups_and_their_masks_keep_their_place(tmp_path, slant):
    scan, random, path = random_scan(slant, (24, 25, 26)), np.random.default_rng(0), tmp_path / "markups.json"
    centre, axes = scan.grid.corners().mean(axis=0), Rotation.random(rng=random).as_matrix()
    box = Roi(
        label="fracture:rib_left_5", center=centre + random.uniform(-3, 3, 3), size=random.uniform(8, 20, 3), axes=axes
    )
    write_boxes([box], path)
    (back,) = sort_scene(read_rois(path)).boxes
    np.testing.assert_allclose([back.center, back.size, *back.axes], [box.center, box.size, *box.axes])
    wanted = mask_of(path, scan.grid)
    assert wanted.any()
    for one in in_all_48(scan):
        np.testing.assert_array_equal(onto(mask_of(path, one.grid), one.grid, scan.grid), wanted)

    for one, units in itertools.product(in_all_48(scan), ("mm", "px")):
        points = BODY + random.uniform(-2, 2, (6, 3)) + (centre if units == "mm" else 50)
        body = Vertebra(level="L1", score=1, landmarks=points if units == "mm" else points[:, 1:], deformity=None)
        findings = Findings(
            tasks=("vertebrae",), scan_id="", grid=one.grid, units=units, spine=SpineFindings(vertebrae=(body,))
        )
        write_vertebra_markups(findings, path)
        read = sort_scene(read_rois(path)).bodies["L1"]
        listed = json.loads(json.dumps(findings.to_dict()))["vertebrae"][0]["landmarks"]
        for landmarks in (read if units == "mm" else one.grid.to_index(read)[:, :2], list(listed.values())):
            np.testing.assert_allclose(landmarks, body.landmarks, atol=0.02)


@pytest.mark.parametrize("value", [-1024, -2000, -32768])
def test_a_round_field_of_view_does_not_move_the_scans_edges_but_blank_slices_do(value):
    voxels = np.random.default_rng(0).integers(-1024, -970, (60, 60, 30), np.int16)
    voxels[10:50, 15:45] += 1000
    scan = Scan(voxels=voxels, grid=Grid.upright(voxels.shape, 2))
    assert trimmed(replace(scan, voxels=padded(value)(voxels))).grid.shape == trimmed(scan).grid.shape
    (blanked := voxels.copy())[:, :, :4] = value
    assert trimmed(replace(scan, voxels=blanked)).grid.shape[2] == 26
