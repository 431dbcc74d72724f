"""TotalSegmentator, VerSe and SPIDER: simulated spines in their layouts, and real masks."""

import json

import numpy as np
import pytest

from ribvert.imaging.geometry import Grid, as_box
from ribvert.imaging.reader import read_volume
from ribvert.importing.totalsegmentator import RIBS
from ribvert.phantoms.spine import LEVELS, spine_phantom
from ribvert.studies.origins import origin_in
from ribvert.studies.submissions import read_bodies
from ribvert.vertebrae.landmarks import centre, heights


@pytest.fixture(scope="module")
def column():
    return spine_phantom(seed=0, spacing_mm=(4, 1, 1), wedges={"L2": 0.3}, width_mm=24)


def bodies(studies, name):
    label = studies.labels(name).get("vertebrae")
    assert label.state == "submitted"
    return read_bodies(label.file)


def values(column, by_level):
    return np.array([0, *by_level], np.uint8)[column.label_map]


def test_spider_counts_up_from_l5(studies, column, put, take):
    mask, grid = values(column, [105, 4, 3, 2, 1]), column.scan.grid
    mask[0, :5, :5], mask[0, -5:, :5] = 100, 201
    for count, name in enumerate(("7_t1", "7_t2_SPACE", "8_t2")):
        put(f"images/images/{name}.mha", column.scan.voxels + np.int16(count), grid)
        put(f"masks/{name}.mha", mask, grid)
    assert "has no overview.csv" in take("spider", status=2)
    put("overview.csv", 'new_file_name,sex,subset\n7_t1,"F ",validation\n7_t2_SPACE,F,validation\n')
    assert "8_t2: overview.csv gives it no subset" in take("spider", status=1)
    found = bodies(studies, "spider_7_t2_SPACE")
    assert tuple(found) == LEVELS[1:]
    assert np.linalg.norm(list(found.values()) - column.bodies[1:5], axis=-1).mean() < 1.5
    origins = [origin_in(studies.labels(name), "vertebrae") for name in studies.scans.places()]
    assert [(one.split, one.patient) for one in origins] == [("validation", "7")] * 2


def test_verse_keeps_centroids_grades_and_the_strictest_split(studies, download, column, put, take):
    name, grid = "sub-verse400_split-verse090", column.scan.grid
    i, j, k = grid.to_index(middle := centre(column.bodies[1]))
    centroids = [
        {"direction": ["P", "I", "R"]},
        {"label": 22, "X": j, "Y": grid.shape[2] - 1 - k, "Z": grid.shape[0] - 1 - i},
    ]
    for part in ("19/dataset-verse19training", "20/03_test"):
        put(f"{part}/rawdata/sub-verse400/{name}_dir-sag_ct.nii.gz", column.scan.voxels, grid)
        stem = f"{part}/derivatives/sub-verse400/{name}_dir-sag_seg"
        put(f"{stem}-vert_msk.nii.gz", values(column, range(21, 26)), grid)
        put(f"{stem}-subreg_ctd.json", json.dumps(centroids))
    put("grades.csv", "verse_ID;L1_fx-g;L2_fx-g;L3_fx-g;L4_fx-g;L2_fx-s;L3_fx-s\n400;3;3;3;3;3;3\n90;;0;2;x;0;1\n")
    take("verse")
    assert list(bodies(studies, name)) == ["L2", "L3", "L4", "L5", "body1"]
    origin = origin_in(studies.labels(name), "vertebrae")
    assert (origin.split, origin.patient) == ("test", "sub-verse400")
    assert (origin.grades, origin.shapes) == ({"L2": 0, "L3": 2}, {"L3": "wedge"})
    np.testing.assert_allclose(origin.centroids["L3"], middle, atol=0.01)
    take("verse", source=download / "19")  # which has no grades
    assert origin_in(studies.labels(name), "vertebrae") == origin


def test_a_verse_scan_with_no_split_is_refused(studies, put, take):
    put("rawdata/sub-gl003_dir-ax_ct.nii.gz", np.zeros((6, 6, 6), np.int16), Grid.upright((6, 6, 6), 1.5))
    assert "sub-gl003: Its split is unknown" in take("verse", status=1)
    assert not studies.scans.places()


def test_real_verse_masks_show_the_fracture_that_its_readers_graded(studies, shared_data, put, take):
    source = shared_data / "spine-ct"
    for number in ("012", "014"):
        put(f"sub-verse{number}_ct.nii.gz", (source / f"images/verse{number}.nii.gz").read_bytes())
        put(f"sub-verse{number}_seg-vert_msk.nii.gz", (source / f"masks/verse{number}.nii.gz").read_bytes())
    put("genant.csv", (source / "genant_grades.csv").read_bytes())
    take("verse")
    assert tuple(bodies(studies, "sub-verse014")) == LEVELS
    found, origin = bodies(studies, "sub-verse012"), origin_in(studies.labels("sub-verse012"), "vertebrae")
    assert origin.grades == {"T10": 0, "T11": 0, "T12": 0, "L1": 3, "L2": 0, "L3": 1}
    assert (list(found), origin.split) == (list(origin.grades), "test")
    assert min(found, key=lambda level: heights(found[level]).min()) == "L1"


def test_real_totalsegmentator_masks_lose_only_the_vertebrae_that_are_cut(studies, shared_data, put, take):
    ids, grid = read_volume(shared_data / "chest-ct/labels/s0328.nii.gz")
    box = as_box((85, 30, 165), (180, 140, 269))
    ids, grid = ids[box], grid.cropped(box)
    structures = {name: 92 + at for at, name in enumerate(RIBS)}
    structures |= {f"vertebrae_{level}": 35 - at for at, level in enumerate(("T9", "T10", "T11", "T12", *LEVELS))}
    put("v2/s0328/ct.nii.gz", ids, grid)  # its own is not available
    for name, value in structures.items():
        put(f"v2/s0328/segmentations/{name}.nii.gz", (ids == value).view(np.uint8), grid)
    put("v2/meta.csv", "\ufeffimage_id;age;split\ns0328;61.0;val\n")
    take("totalsegmentator")
    assert list(bodies(studies, "s0328")) == ["T11", "T12", "L1", "L2"]
    label = studies.labels("s0328").get("ribs")
    assert np.array_equal(read_volume(label.file)[0], np.where((ids > 91) & (ids < 116), ids - 91, 0))
    assert (label.state, origin_in(studies.labels("s0328"), "ribs").split) == ("submitted", "validation")


def test_totalsegmentator_scans_with_no_ribs_or_half_their_files_teach_nothing(studies, put, take):
    grid, empty = Grid.upright((6, 6, 6), 1.5), np.zeros((6, 6, 6), np.uint8)
    for count, (name, ribs) in enumerate({"s0001": RIBS, "s0002": RIBS[1:]}.items()):
        put(f"{name}/ct.nii.gz", empty + count, grid)
        for rib in ribs:
            put(f"{name}/segmentations/{rib}.nii.gz", empty, grid)
    put("s0003/segmentations/rib_left_1.nii.gz", empty, grid)
    put("meta.csv", "image_id,split\ns0001,train\ns0002,test\ns0003,train\n")
    assert "s0002: ribs: Its segmentations lack rib_left_1" in (said := take("totalsegmentator", status=1))
    assert "s0003: Its scan is neither" in said
    assert studies.latest() == []
    assert origin_in(studies.labels("s0002"), "ribs").split == "test"
