"""Which scans a tree or a list stands for, and what their results are called."""

import os

import pytest

from input_files import zipped
from ribvert.cohort.gather import gather
from ribvert.errors import InputError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root, given=".", out="out"):
    entries, cohort = gather([root / given], root / out)
    assert cohort
    return {one.name: one.path.relative_to(root).as_posix() for one in entries if not one.excuse}


@pytest.fixture
def study(air, dicom_slices, write_dicom):
    def write(folder, number=2, **values):
        slices = dicom_slices(air(), number)[:3]
        for one in slices:
            one.update(values)
        return write_dicom(slices, folder)

    return write


def test_files_with_one_name_are_told_apart_by_their_folders(tmp_path):
    touch(tmp_path, "site/p1/ct.nii.gz", "site/p2/CT.nrrd", "site/p2/ct.mha", "other.NII", "film.png", "notes.pdf")
    assert found(tmp_path) == {
        "film": "film.png",
        "other": "other.NII",
        "p1_ct": "site/p1/ct.nii.gz",
        "p2_CT": "site/p2/CT.nrrd",
        "p2_ct_2": "site/p2/ct.mha",
    }


def test_masks_previews_and_results_are_left_out(tmp_path):
    scans = ["RibFrac1-image.nii.gz", "imagesTr/a.nii", "rawdata/sub-1_ct.nii.gz", "s1/ct.nii", "segovia.nii"]
    touch(tmp_path, *scans, "RibFrac1-label.nii.gz", "labelsTr/a.nii", "derivatives/x.png", "s1/ct.seg.nrrd")
    touch(tmp_path, "s1/segmentations/rib_left_1.nii.gz", "s1/ct.png", "s1/._ct.nii", ".trash/b.nii", "out/mine.nii")
    touch(tmp_path, "earlier/a/findings.json", "earlier/a/ribs.nii.gz")
    assert sorted(found(tmp_path).values()) == scans
    (only,), _ = gather([tmp_path / "s1" / "segmentations" / "rib_left_1.nii.gz"], tmp_path / "out")
    assert not only.excuse, "what is named is meant"


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "store/a.nii", "tree/b.nii")
    (tmp_path / "tree" / "linked").symlink_to(tmp_path / "store")
    (tmp_path / "store" / "back").symlink_to(tmp_path / "tree")
    assert found(tmp_path, "tree") == {"b": "tree/b.nii", "a": "tree/linked/a.nii"}


def test_one_patients_dicom_folder_is_no_cohort(tmp_path, study):
    study(tmp_path / "a", 2), study(tmp_path / "b", 3)
    touch(tmp_path, "a/converted.nii.gz", "viewer/logo.png", "mask.nii.gz")
    (only, *rest), cohort = gather([tmp_path], tmp_path / "out")
    assert (only.path, cohort) == (tmp_path, False)
    assert {one.path.name for one in rest if one.excuse} == {"converted.nii.gz", "logo.png", "mask.nii.gz"}


def test_no_scan_in_a_tree_is_left_out_unmentioned(tmp_path, study):
    study(tmp_path / "p1")
    touch(tmp_path, "p1/other.nii", "p1/films/chest.png", "p2/ct.nii", "p3/ct.mhd", "p3/ct.raw")
    entries, _ = gather([tmp_path], tmp_path / "out")
    assert {one.path.name for one in entries if one.excuse} == {"other.nii", "chest.png", "ct.mhd"}
    (only,), _ = gather([tmp_path / "p3"], tmp_path / "out")
    assert "ct.mhd. Its format is not read." in only.fault


def test_a_named_scan_is_analysed_once_whatever_its_tree_makes_of_it(tmp_path):
    touch(tmp_path, "a.nii", "b_gt.nii")
    entries, _ = gather([tmp_path / "b_gt.nii", tmp_path / "a.nii", tmp_path], tmp_path / "out")
    assert [(one.name, one.chanced_on) for one in entries] == [("b_gt", False), ("a", False)]


@pytest.mark.parametrize("ids", ["ab", "aa"], ids=["two patients", "both given one name"])
def test_each_patient_of_a_dicom_tree_is_an_entry(tmp_path, study, ids):
    for folder, patient in zip(("p1", "p2"), ids, strict=True):
        study(tmp_path / folder / "study" / "thin", 2, PatientID=patient)
        study(tmp_path / folder / "study" / "thick", 3, PatientID=patient)
    zipped(
        study(tmp_path / ".p3"),
    ).rename(tmp_path / "p3.zip")
    touch(tmp_path, "p4/1.dcm", "p4/2.dcm")  # a failed copy must not go unnoticed
    assert found(tmp_path) == {"p1": "p1", "p2": "p2", "p3": "p3.zip", "p4": "p4"}


def test_films_in_one_folder_are_an_entry_each(tmp_path, study):
    for patient in "ab":
        study(tmp_path, PatientID=patient, Modality="DX")
    assert found(tmp_path) == {f"IM{k}": f"IM{k}" for k in range(6)}


def test_a_lists_paths_are_taken_as_windows_writes_them(tmp_path):
    touch(tmp_path, "lists/scans/a.nii", "b[1].nii", "c.nii", "p1/ct.nii")
    rows = ["scans\\a.nii;", "..\\B[1].NII;../007", f'"""{tmp_path}/c.nii""";{"é" * 200}', "../p1;x", "scans/a.nii;"]
    (tmp_path / "lists" / "all.csv").write_text("\r\n".join(["Cohort", "File;ID", *rows]), "utf-16")
    names = found(tmp_path, "lists/all.csv")
    assert list(names.values()) == ["lists/scans/a.nii", "b[1].nii", "c.nii", "p1/ct.nii"]
    a, b, long, x = names
    assert (a, b, x) == ("a", "_._007", "x")
    assert len(os.fsencode(long)) <= 200


@pytest.mark.skipif(os.name == "nt", reason="it has drives")
@pytest.mark.parametrize(("on_disk", "listed"), [("M\xfcller", "Mu\u0308ller"), ("Mu\u0308ller", "m\xfcller")])
def test_an_accent_is_found_however_it_is_spelt(tmp_path, on_disk, listed):
    (scan := tmp_path / f"{on_disk}.nii").touch()
    (table := tmp_path / "list.csv").write_bytes(f"Rib study,scan\nid,file\n7,{listed}.nii\n".encode())
    assert [(one.path, one.id) for one in gather([table], tmp_path / "out")[0]] == [(scan, "7")]


def test_a_row_that_names_no_file_here_says_why(tmp_path):
    (table := tmp_path / "all.csv").write_text("path,id\nD:\\scans\\a.nii,a\n,b\n")
    drive, empty = gather([table], tmp_path / "out")[0]
    assert "has no D:" in drive.fault
    assert "no path" in empty.fault


def test_a_list_that_cannot_be_read_stops_only_itself(tmp_path):
    (table := tmp_path / "all.csv").write_text("a.nii\nb.nii\n")
    with pytest.raises(InputError, match="a column called 'path'"):
        gather([table], tmp_path / "out")
    entries, _ = gather([table, tmp_path / "a.nii"], tmp_path / "out")
    assert [bool(one.fault) for one in entries] == [True, False]
