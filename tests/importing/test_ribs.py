"""RibFrac and RibSeg in miniature, and what holds for every import."""

import io
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

from ribvert.cli import importing, main
from ribvert.formats.markups import write_boxes
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import marked, sort_scene
from ribvert.imaging.geometry import Grid
from ribvert.imaging.reader import read_volume
from ribvert.importing.run import COLLECTIONS
from ribvert.ribs.names import LABELS
from ribvert.studies.labels import ScanLabels
from ribvert.studies.origins import origin_in

GRID = Grid.from_axes((40, 20, 16), np.diag([-2.0, 1, 3]), (50, -10, 200))  # the first index runs to the right
INFO = "public_id,label_id,label_code\nRibFrac1,0,0\nRibFrac1,1,2\nRibFrac1,2,4\nRibFrac301,0,0\n"
PARTS = {1: "Part1", 301: "train-2/Part2", 421: "ribfrac-val-images", 501: "ribfrac-test-images"}


def ct(number):
    return np.random.default_rng(number).integers(-1000, 300, GRID.shape, np.int16)


def fractures(shift=0):
    mask = np.zeros(GRID.shape, np.int16)
    mask[2 + shift : 7 + shift, 3:9, 4:6], mask[30:33, 10:12, 8:12] = 1, 2
    return mask


def boxes(studies, name):
    return [marked(one) for one in sort_scene(read_rois(studies.labels(name).get("fractures").file)).boxes]


def stored(studies):
    files = (one for one in studies.folder.rglob("*") if one.is_file() and "locks" not in one.parts)
    return {one: (one.stat().st_mtime_ns, one.read_bytes()) for one in files}


@pytest.fixture
def ribfrac(put):
    for number, part in PARTS.items():
        put(f"{part}/RibFrac{number}-image.nii.gz", ct(number), GRID)
    put("labels/Part1/RibFrac1-label.nii.gz", fractures(), GRID)
    put("labels/Part2/RibFrac301-label.nii.gz", 0 * fractures(), GRID)
    put("ribfrac-val-labels/RibFrac421-label.nii.gz", fractures(), GRID)
    put("__MACOSX/Part1/RibFrac2-image.nii.gz", "junk")
    put("ribfrac-val-info.csv", "public_id,label_id,label_code\nRibFrac421,0,0\nRibFrac421,1,-1\nRibFrac421,2,1\n")
    return put("ribfrac-train-info-1.csv", INFO)


def test_the_command_names_every_collection():
    assert tuple(COLLECTIONS) == importing.COLLECTIONS


def test_ribfrac_gives_boxes_classes_and_splits(studies, download, ribfrac, take):
    assert "CC BY-NC" in take("ribfrac")
    first, second = boxes(studies, "RibFrac1")
    assert (first.center.tolist(), first.size.tolist()) == ([42, -4.5, 213.5], [10, 6, 6])
    assert (first.type, second.type, boxes(studies, "RibFrac301")) == ("non_displaced", None, [])
    origins = {number: origin_in(studies.labels(f"RibFrac{number}"), "fractures") for number in PARTS}
    assert [one.split for one in origins.values()] == ["train", "train", "validation", "test"]
    assert [one.codes for one in origins.values()] == [{1: 2, 2: 4}, {}, {1: -1, 2: 1}, {}]
    assert (studies.folder / "RibFrac1.nii.gz").samefile(download / "Part1/RibFrac1-image.nii.gz")
    shutil.rmtree(download)
    assert np.array_equal(read_volume(origins[1].instances)[0], fractures())
    assert [name for name, _, _ in studies.latest()] == ["RibFrac1", "RibFrac301", "RibFrac421"]


@pytest.mark.parametrize("options", [(), ("--copy",)])
def test_a_second_import_changes_nothing_even_from_a_new_copy(studies, download, ribfrac, take, tmp_path, options):
    take("ribfrac", *options)
    assert (studies.folder / "RibFrac1.nii.gz").stat().st_nlink == (1 if options else 2)
    before = stored(studies)
    assert "RibFrac: 4 unchanged" in take("ribfrac")
    shutil.copytree(download, tmp_path / "again", copy_function=shutil.copyfile)
    assert "RibFrac: 4 unchanged" in take("ribfrac", source=tmp_path / "again")
    assert stored(studies) == before


def test_across_file_systems_a_scan_is_a_symbolic_link_until_it_is_copied(
    studies, download, ribfrac, take, monkeypatch
):
    def refuse(*_):
        raise OSError(18, "Invalid cross-device link")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    assert "Symbolic links: 4" in take("ribfrac")
    assert (studies.folder / "RibFrac1.nii.gz").is_symlink()
    assert np.array_equal(studies.scans.read("RibFrac1").voxels, ct(1))
    assert "Symbolic" not in take("ribfrac", "--copy")
    assert np.array_equal(read_volume(download / "Part1/RibFrac1-image.nii.gz")[0], ct(1))
    shutil.rmtree(download)
    assert [label.version for _, _, label in studies.latest()] == [1, 1, 1]


def test_a_download_that_comes_again_without_its_table_keeps_the_classes(studies, ribfrac, take):
    take("ribfrac")
    ribfrac.unlink()
    assert "4 unchanged" in take("ribfrac")
    assert boxes(studies, "RibFrac1")[0].type == "non_displaced"


def test_a_second_file_for_a_scan_is_named_unless_it_is_a_copy(studies, download, ribfrac, put, take):
    shutil.copytree(download / "labels", download / "more", copy_function=shutil.copyfile)
    other = put("more/Part1/RibFrac1-label.nii.gz", fractures(shift=1), GRID)
    said = take("ribfrac")
    assert (said.count("Passed over"), f"Passed over {other}" in said) == (1, True)
    assert boxes(studies, "RibFrac1")[0].center[0] == 42


def test_a_mask_with_no_orientation_is_taken_voxel_for_voxel(studies, download, ribfrac, take):
    nibabel.Nifti1Image(fractures(), None).to_filename(download / "labels/Part1/RibFrac1-label.nii.gz")
    take("ribfrac")
    assert boxes(studies, "RibFrac1")[0].center.tolist() == [42, -4.5, 213.5]


def test_an_import_that_stops_before_a_label_goes_on(studies, ribfrac, take, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ScanLabels, "add", stop)
        take("ribfrac", status=130)
    assert origin_in(studies.labels("RibFrac1"), "fractures").split == "train"
    take("ribfrac")
    assert [label.version for _, _, label in studies.latest()] == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "content", "grid", "reason"),
    [
        ("Part1/RibFrac1-image.nii.gz", b"\x1f\x8b cut", None, "cut short or damaged"),
        ("labels/Part1/RibFrac1-label.nii.gz", b"", None, "RibFrac1-label.nii.gz: The file is empty"),
        ("labels/Part1/RibFrac1-label.nii.gz", fractures(), GRID.mirrored(2), "not on the grid"),
        ("labels/Part1/RibFrac1-label.nii.gz", ct(1), GRID, "is no mask"),
        ("ribfrac-train-info-1.csv", INFO.replace("1,2\n", "1,buckle\n"), None, "label_code is 'buckle'"),
        ("ribfrac-train-info-1.csv", INFO + "RibFrac1,1,3", None, "two classes"),
    ],
    ids=["image", "empty", "grid", "values", "cell", "twice"],
)
def test_one_bad_scan_stops_no_other(studies, ribfrac, put, take, name, content, grid, reason):
    put(name, content, grid)
    assert reason in take("ribfrac", status=1)
    assert [name for name, _, _ in studies.latest()] == ["RibFrac301", "RibFrac421"]


def test_a_new_release_replaces_imported_labels_and_no_correction(studies, ribfrac, put, take, tmp_path):
    take("ribfrac")
    write_boxes([], tmp_path / "none.json")
    submit = ["labels", "submit", "RibFrac1", "fractures", str(tmp_path / "none.json")]
    assert main([*submit, "--studies", str(studies.folder)]) == 0
    put("labels/Part1/RibFrac1-label.nii.gz", fractures(shift=1), GRID)
    put("ribfrac-val-labels/RibFrac421-label.nii.gz", fractures(shift=1), GRID)
    assert "RibFrac1: its fractures label was made or reviewed here" in take("ribfrac")
    assert boxes(studies, "RibFrac1") == []
    assert boxes(studies, "RibFrac421")[0].center[0] == 40


def test_scans_that_are_there_keep_their_names(studies, download, ribfrac, put, take):
    shutil.copy(download / "ribfrac-test-images/RibFrac501-image.nii.gz", studies.folder / "mine.nii.gz")
    shutil.copy(put("other.nii.gz", ct(7), GRID), studies.folder / "RibFrac1.nii.gz")
    take("ribfrac")
    (studies.folder / "RibFrac301.nii.gz").rename(studies.folder / "renamed.nii.gz")
    assert "4 unchanged" in take("ribfrac")
    origins = {name: origin_in(studies.labels(name), "fractures") for name in studies.scans.places()}
    assert {name: one and one.public_id for name, one in origins.items()} == {
        "RibFrac1": None,
        "RibFrac1_2": "RibFrac1",
        "RibFrac421": "RibFrac421",
        "mine": "RibFrac501",
        "renamed": "RibFrac301",
    }


def test_a_table_is_read_as_a_spreadsheet_saves_it(studies, ribfrac, put, take):
    resaved = "Classes\r\n\r\nlabel_code;Public_ID;label_id\r\n2,0;RibFrac1 ;1\r\n\N{MINUS SIGN}1;ribfrac1;2\r\n;;\r\n"
    put(ribfrac.name, resaved.encode("utf-16"))
    take("ribfrac")
    assert origin_in(studies.labels("RibFrac1"), "fractures").codes == {1: 2, 2: -1}


def test_the_wrong_folder_is_refused(ribfrac, take):
    assert "none of VerSe's files" in take("verse", status=2)
    assert "is not a folder" in take("ribfrac", source=ribfrac, status=2)


@pytest.mark.parametrize("left_first", [True, False])
@pytest.mark.parametrize("grid", [GRID, Grid(GRID.shape, np.eye(4))], ids=["placed", "bare"])
def test_ribseg_joins_ribfrac_with_its_sides_by_place(studies, download, ribfrac, put, take, left_first, grid):
    left, right = (4, 16) if left_first else (16, 4)
    mask, lines = np.zeros(GRID.shape, np.uint8), np.zeros((24, 500, 3))
    mask[2:5, 2:18, 7:9], mask[35:38, 2:18, 7:9] = left, right
    lines[left - 1], lines[right - 1] = (np.linspace((i, 2, 7), (i, 17, 7), 500) for i in (3, 36))
    for number, own in ((1, lines), (501, lines[..., ::-1] + 50 * (lines > 0))):
        np.savez(packed := io.BytesIO(), cl=own)
        put(f"ribseg_v2/cl/RibFrac{number}.npz", packed.getvalue())
        put(f"ribseg_v2/seg/RibFrac{number}-rib-seg.nii.gz", mask, grid)
    assert "neither in the download nor in the studies" in take("ribseg", source=download / "ribseg_v2", status=1)
    take("ribfrac")
    assert "RibFrac501: the centrelines" in take("ribseg", source=download / "ribseg_v2")
    assert "2 unchanged" in take("ribseg")

    assert len(studies.scans.places()) == len(PARTS)
    labels = studies.labels("RibFrac1")
    assert labels.tags() == ["fractures", "ribs"]
    ribs = read_volume(labels.get("ribs").file)[0]
    assert (ribs[3, 5, 7], ribs[36, 5, 7]) == (LABELS["rib_left_4"], LABELS["rib_right_4"])
    assert labels.get("ribs").state == "submitted"
    starts = {
        name: line[0].tolist() for name, line in origin_in(studies.labels("RibFrac1"), "ribs").centrelines().items()
    }
    assert starts == {"rib_left_4": [44, -8, 221], "rib_right_4": [-22, -8, 221]}
    assert origin_in(studies.labels("RibFrac501"), "ribs").split == "test"


def test_a_real_ribfrac_mask_and_its_tables(studies, shared_data, put, take):
    source = shared_data / "ribfrac-reference"
    for file in [*source.glob("*.csv"), source / "labels/RibFrac331-label.nii.gz"]:
        put(file.name, file.read_bytes())
    mask, grid = read_volume(source / "labels/RibFrac331-label.nii.gz")
    put("RibFrac331-image.nii.gz", mask, grid)  # its own is not available
    assert "RibFrac331:" not in take("ribfrac")
    rows = (line.split(",") for line in (source / "ribfrac-train-info-2.csv").read_text().split())
    codes = {int(label_id): int(code) for name, label_id, code in rows if name == "RibFrac331" and int(label_id)}
    assert origin_in(studies.labels("RibFrac331"), "fractures").codes == codes
    assert [mask[*grid.to_index(one.center).round().astype(int)] for one in boxes(studies, "RibFrac331")] == [1, 2, 3]
