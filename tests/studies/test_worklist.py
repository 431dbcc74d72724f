"""The scans in a folder, their doubt, and who gets which."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ribvert import Findings, InputError
from ribvert.doubt import doubt_in
from ribvert.formats.label_map import write_label_map
from ribvert.fractures.finding import Fracture
from ribvert.learning.versions import shipped
from ribvert.studies import worklist
from ribvert.studies.results import Results
from ribvert.studies.worklist import Annotator, Worklist

TASK = ["vertebrae"]
ONE, TWO = Annotator("one"), Annotator("two")


def test_each_dicom_series_is_a_scan_and_knows_its_patient(studies, small_ct, dicom_slices, write_dicom):
    for folder, number in [("visit", 2), ("visit", 3), ("later", 2)]:
        slices = dicom_slices(small_ct, number)
        for one in slices:
            one.PatientID = "P7"
        write_dicom(slices, studies.folder / folder)
    (studies.folder / "notes").mkdir()
    assert list(studies.scans.places()) == ["later", "visit_series_2", "visit_series_3"]
    (patient,) = {studies.scans.identity(name).patient for name in studies.scans.places()}
    assert patient not in (None, "P7")


def test_no_scan_is_hidden_by_its_name(studies, small_ct, dicom_slices, write_dicom, tmp_path):
    for name in ("a.nii.gz", "a.nrrd", os.fsdecode(b"caf\xe9.nii")):
        write_label_map(small_ct.voxels, small_ct.grid, studies.folder / name)
    write_dicom(dicom_slices(small_ct), studies.folder / "a")
    Image.new("L", (64, 64)).save(studies.folder / "a.png")
    two = write_dicom([*dicom_slices(small_ct, 2), *dicom_slices(small_ct, 3)], tmp_path / "two")
    assert studies.scans.add("b", Path(shutil.make_archive(two, "zip", two)), rename=False) == "b_series_2"
    one = write_dicom(dicom_slices(small_ct, 4), tmp_path / "one")
    with pytest.raises(InputError, match="already called"):  # it would replace b.zip
        studies.scans.add("b", Path(shutil.make_archive(one, "zip", one)), rename=False)
    assert list(studies.scans.places()) == ["a", "a.dicom", "a.nrrd", "b_series_2", "b_series_3", "caf%e9"]
    assert all(np.array_equal(studies.scans.read(name).voxels, small_ct.voxels) for name in studies.scans.places())


def test_annotators_who_ask_at_once_get_different_scans_even_after_a_restart(studies, film):
    for number in range(8):
        film(f"film{number}")
    first = Worklist(studies)
    with ThreadPoolExecutor(7) as pool:  # Slicer gives them all one name
        offers = list(pool.map(lambda at: first.next("shuffled", TASK, Annotator("user-xyz", str(at))), range(7)))
    again = Worklist(studies)
    assert len({one.scan for one in [*offers, again.next("first", TASK, ONE)]}) == 8
    assert again.next("first", TASK, TWO) is None
    with pytest.raises(InputError, match="user-xyz has"):
        again.next("labelled", TASK, TWO, only=offers[0].scan)


def test_a_scan_that_is_passed_over_or_abandoned_comes_round_again(studies, film, send, monkeypatch):
    bodies, _, _ = map(film, "abc")
    own = Worklist(studies)
    assert [own.next("first", TASK, ONE).scan for _ in range(4)] == ["a", "b", "c", "a"]
    send("b", bodies)
    assert [own.next("first", TASK, TWO).scan for _ in range(2)] == ["c", "c"]
    assert own.next("labelled", TASK, TWO).scan == "b"
    assert (own.reopened(TWO, "b", *TASK), own.reopened(ONE, "b", *TASK)) == (True, False)
    monkeypatch.setattr(worklist, "HOLD_S", 0)
    assert own.next("first", TASK, TWO).scan == "a"


def test_the_doubtful_scan_comes_first_until_the_weights_change(studies, film, spine_picture):
    film("a clear")
    Image.fromarray(spine_picture[0][:230]).save(studies.folder / "b no sacrum.png")
    for name in studies.scans.places():
        Results(studies, "vertebrae").get(name)
    offer = Worklist(studies).next("doubt", TASK, ONE)
    assert offer.scan == "b no sacrum"
    assert "have no level" in offer.reason

    new = studies.versions("vertebrae").add(shipped("vertebrae").folder, parent=0, promoted=True, details={})
    assert Worklist(studies).next("doubt", TASK, TWO).reason == "not scored yet"
    assert Results(studies, "vertebrae").get("a clear")[1]["weights"] == {"vertebrae": new.name}


def test_doubt_grows_with_weak_numbering_and_with_boxes_near_the_threshold(chest):
    whole = Findings(tasks=("ribs", "fractures"), scan_id="", grid=chest.scan.grid, cage=chest.cage)

    def ribs(**changes):
        return doubt_in(replace(whole, cage=replace(chest.cage, **{"entropy": 0.4, **changes})), "ribs")

    def boxes(score):
        place = {"center": np.zeros(3), "size": np.ones(3), "distance_mm": 50, "sector": "lateral"}
        box = Fracture(**place, type="offset", score=score, rib=chest.cage.ribs[4])
        return doubt_in(replace(whole, near_misses=(box,), fracture_threshold=0.65), "fractures")

    for worse, why in [
        (ribs(entropy=0.6), "entropy of 0.60"),
        (ribs(numbering="unanchored"), "could not be numbered"),
        (ribs(ribs=chest.cage.ribs[:-1]), "only one side has rib 12"),
    ]:
        assert worse.score > ribs().score
        assert why in worse.reason
    assert boxes(0.6).score > boxes(0.3).score > doubt_in(whole, "fractures").score == 0
    assert boxes(0.6).reason == "a borderline box on rib_left_5 scores 0.60"


def test_a_scan_stays_with_its_annotator_after_one_task_and_returns_to_them_from_a_reviewer(studies, film, send):
    own, bodies = Worklist(studies), film("a")
    own.next("first", TASK, ONE)
    send("a", bodies, by=ONE.name)
    own.submitted("a")
    assert own.next("first", ["fractures"], TWO) is None
    assert own.next("labelled", TASK, TWO).scan == "a"
    time.sleep(0.002)  # records have whole milliseconds
    studies.labels("a").review("vertebrae", "send_back", TWO.name, "L5 is low")
    assert own.next("doubt", TASK, ONE).reason == "vertebrae sent back by two: L5 is low"
