"""Rounds on more scans than memory holds, and on collections with splits of their own."""

import os
import shutil
from dataclasses import fields, replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from ribvert.analysis import serving_weights
from ribvert.errors import InputError, NotFoundError
from ribvert.fractures.examples import Example as Strip
from ribvert.imaging.separable import box_around
from ribvert.learning.store import save_tensors
from ribvert.retraining import preparation, rounds
from ribvert.retraining.course import Case
from ribvert.retraining.fractures import FractureCourse
from ribvert.retraining.progress import Progress
from ribvert.retraining.ribs import RibCourse
from ribvert.retraining.shelf import Shelf
from ribvert.retraining.split import Item, split
from ribvert.retraining.vertebrae import VertebraCourse
from ribvert.ribs.patches import PatchSampler
from ribvert.studies.origins import Origin, record_origin
from ribvert.studies.scans import Scans


def shelved(course, scans, folder):
    files = [folder / str(at) for at in range(len(scans))]
    for file, examples in zip(files, scans, strict=True):
        save_tensors(file, course.pack(examples))
    return Shelf(files, course.unpack)


def assert_same(first, second):
    for one in fields(first):
        np.testing.assert_array_equal(getattr(first, one.name), getattr(second, one.name))


def strips(counts, random):
    return [Strip(random.integers(900, size=(4, 3, 3), dtype=np.int16), random.random((n, 7), "f")) for n in counts]


def item(name, patient=None):
    return Item(scan=name, scan_id=name, version=1, patient=[f"patient {patient or name}"])


def test_rib_patches_are_the_same_from_the_disk(chest, tmp_path):
    course, scan = RibCourse(serving_weights(None)), chest.scan
    box = box_around(scan.grid, chest.cage.ribs[4].centerline[:40], 12)
    scan = replace(scan, voxels=scan.voxels[box], grid=scan.grid.cropped(box))
    tip = np.zeros(scan.grid.shape, np.uint8)
    tip[5:7, 5:7, 5] = 12
    scans = [course.examples(Case(scan, True, labels), None) for labels in (chest.cage.label_map[box], tip)]
    (loaded, share), (_, tip_share) = shelved(course, scans, tmp_path)
    assert (share, tip_share) == (1 + len(scans[0][0].centrelines), 1)
    sampler, patches = PatchSampler(course._plan()), []
    for example in (scans[0][0], loaded):
        torch.manual_seed(0)
        patches.append(sampler.draw(example, np.random.default_rng(0))[-1])
    assert patches[0].rib.any()
    torch.testing.assert_close(patches[0].hu, patches[1].hu, atol=3, rtol=0)
    torch.testing.assert_close(patches[0].rib, patches[1].rib, atol=0.01, rtol=0)
    assert torch.equal(patches[0].value, patches[1].value)


def test_strips_keep_their_own_boxes_on_the_disk(tmp_path):
    random = np.random.default_rng(0)
    scans = [strips((0, 2, 0, 1), random), strips((0,), random), strips((3, 1), random)]
    shelf, flat = shelved(FractureCourse({}), scans, tmp_path), [one for own in scans for one in own]
    assert shelf.tags.tolist() == [0, 2, 0, 1, 0, 3, 1]
    order = np.array([6, 0, 3, 3, 5, 4, 1])
    for at, loaded in zip(order, shelf.picked(order), strict=True):
        assert_same(flat[at], loaded)


def test_slices_are_the_same_from_the_disk(tmp_path):
    course = VertebraCourse({})
    examples = course.examples(next(course.basics())[1], None)
    shelf = shelved(course, [examples], tmp_path)
    assert shelf.tags.sum() == pytest.approx(1)
    for pair in zip(examples, shelf, strict=True):
        assert_same(*pair)


def test_preparing_passes_a_bad_scan_resumes_and_minds_the_disk(studies, tmp_path, monkeypatch):
    class Given(FractureCourse):
        def examples(self, case, random):
            return strips([case], random)

    def read(one):
        seen.append(one.scan)
        if one.scan == "3":
            raise InputError("The file is cut short or damaged.")
        if one.scan == "bad":
            raise IndexError(7)
        return int(one.scan)

    def shelve(numbers):
        seen.clear()
        items, progress = [item(str(one)) for one in numbers], Progress(studies, "fractures", lines.append)
        return preparation.shelve(Given(serving_weights(None)), items, read, 0, tmp_path / "shelf", progress)

    seen, lines = [], []
    assert shelve(["bad", *range(5)]).tags.tolist() == [0, 1, 2, 4]
    assert "Left out bad: ribvert failed on this scan (IndexError: 7)." in lines
    assert "Left out 3: The file is cut short or damaged." in lines
    assert shelve([5, 4, 1]).tags.tolist() == [5, 4, 1]
    assert (seen, len(list((tmp_path / "shelf").iterdir()))) == (["5"], 3)
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(InputError, match="make room"):
        shelve(range(4, 100))
    assert len(seen) < preparation.ENOUGH_TO_JUDGE
    monkeypatch.setattr(preparation, "save_tensors", Mock(side_effect=OSError(28, "No space left on device")))
    with pytest.raises(InputError, match="No space left"):
        shelve([200])


def test_a_scan_that_has_gone_since_it_trained_keeps_its_credit(studies, film):
    film("public")
    record_origin(labels := studies.labels("public"), "ribs", Origin(collection="ribseg", public_id="1", credit="Jin"))
    (studies.folder / "public.png").unlink()
    assert rounds._credits(studies, [replace(item("public"), scan_id=labels.scan_id)]) == ["Jin"]
    assert rounds._credits(studies, [item("other")]) == []


def test_official_splits_hold_for_whole_patients_and_a_sites_own_scans_come_first():
    places = ["train"] * 3000 + ["validation"] * 200 + ["test"] * 200
    official = [(item(f"{where} {at}"), where) for at, where in enumerate(places)]
    own = [item("mine"), item("also mine")]
    visits = [item("after test", "test 3300"), item("after validation", "validation 3100")]
    items = [*(one for one, _ in official if one.scan != "test 3300"), *own, *visits]
    training, validation = split(items, [], RibCourse.limits.for_scans(len(items)), official)
    assert {one.scan for one in training} == {one.scan for one in own + items[:3000]}
    assert [one.scan.split()[0] for one in validation] == ["validation"] * 100
    assert split(items, [], RibCourse.limits, official)[0][:2] == own


def test_a_copy_of_a_test_scan_of_another_task_takes_no_part_in_a_round(studies, film, send):
    for number in range(5):
        send(f"patient{number}", film(f"patient{number}", cut=number))
    film("public", cut=4)
    record_origin(studies.labels("public"), "ribs", Origin(collection="ribseg", public_id="1", split="test"))
    (studies.folder / "public.png").unlink()
    assert rounds.train(studies, "vertebrae", scans=100, say=(lines := []).append) is None
    assert "Left out 1 official test scans" in lines
    assert lines[-1].startswith("Too few labelled scans")


def test_a_pass_over_the_scans_lists_them_once_and_still_sees_changes(studies, monkeypatch):
    for name in "abc":
        (studies.folder / f"{name}.nrrd").write_text("1")
    os.utime(studies.folder, (0, 0))
    listings, places = [], Scans.places
    monkeypatch.setattr(Scans, "places", lambda self: listings.append(1) or places(self))
    first, *_ = map(studies.scans.place, "abc")
    (studies.folder / "a.nrrd").write_text("changed")
    assert studies.scans.place("a").stamp != first.stamp
    assert len(listings) == 1
    (studies.folder / "b.nrrd").rename(studies.folder / "a.nii")
    assert studies.scans.place("a").path.name == "a.nii"
    with pytest.raises(NotFoundError):
        studies.scans.place("b")
