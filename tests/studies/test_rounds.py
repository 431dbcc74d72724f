"""Rounds of real training, on simulated pictures."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ribvert
from ribvert.analysis import serving_weights
from ribvert.cli import main
from ribvert.findings import Findings
from ribvert.learning.store import WEIGHTS
from ribvert.learning.versions import shipped
from ribvert.retraining import rounds
from ribvert.retraining.course import Case
from ribvert.retraining.promotion import examine
from ribvert.retraining.ribs import RibCourse
from ribvert.retraining.vertebrae import VertebraCourse
from ribvert.ribs.shifting import shifted_cage

TASK = "vertebrae"


@pytest.fixture
def labelled(studies, film, send):
    """A function that gives five patients their labels, as `spoil` leaves them."""

    def label(spoil=lambda body: body, patients=5):
        for number in range(patients):
            bodies = film(f"patient{number}", cut=number)
            send(f"patient{number}", {level: spoil(body) for level, body in bodies.items()})

    return label


def test_too_few_patients_keep_the_current_weights(studies, labelled, capsys):
    labelled()
    assert main(["labels", "patient", "one person", "patient0", "patient1", "--studies", str(studies.folder)]) == 0
    assert main(["train", TASK, "--studies", str(studies.folder)]) == 0
    assert "Too few labelled scans to tell" in (said := capsys.readouterr().out)
    assert "5 to learn from, of 4 patients" in said
    assert studies.versions(TASK).to_dict() == {"serving": shipped(TASK).name, "history": []}


def test_labels_that_all_face_the_wrong_way_promote_nothing(studies, labelled):
    """No check of one picture can tell, and the validation labels are as wrong as the rest."""
    labelled(lambda body: body[[2, 1, 0, 5, 4, 3]])
    new = rounds.train(studies, TASK, steps=10, say=(lines := []).append)
    assert "is not promoted" in lines[-1]
    assert studies.versions(TASK).serving() == shipped(TASK)
    assert (new.folder / WEIGHTS).exists()


def test_a_site_teaches_its_own_habit_in_a_round_that_is_stopped_and_resumed(studies, labelled, monkeypatch, capsys):
    """Its annotators put each landmark a pixel and a half further back."""
    labelled(lambda body: body + np.array([1.5, 0, 0]))
    monkeypatch.setattr(rounds, "CHECKPOINT_STEPS", 4)

    def stop(line):
        if line.startswith("Step 4 "):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rounds.train(studies, TASK, steps=12, say=stop)
    new = rounds.train(studies, TASK, steps=12, say=(lines := []).append)
    assert [line.split()[1] for line in lines if line.startswith("Step")] == ["8", "12"]
    assert "is promoted" in lines[-1]

    def serves():
        return ribvert.analyze(studies.folder / "patient0.png", studies=studies.folder).weights[TASK]

    assert serves() == new.name
    assert main(["rollback", TASK, "--studies", str(studies.folder)]) == 0
    assert serves() == shipped(TASK).name
    assert main(["rollback", TASK, "--studies", str(studies.folder)]) == 2
    assert main(["weights", "--studies", str(studies.folder)]) == 0
    assert f"{new.name}  promoted: on 3 validation scans the error goes from" in capsys.readouterr().out


def test_a_stopped_long_round_outlasts_a_short_one_and_new_labels(studies, labelled, monkeypatch, capsys):
    labelled()
    monkeypatch.setattr(rounds, "CHECKPOINT_STEPS", 1)
    monkeypatch.setattr(VertebraCourse, "limits", replace(VertebraCourse.limits, steps=(1, 1)))

    def first_step(**options):
        def stop(line):
            if line.startswith("Step "):
                raise KeyboardInterrupt(line.split()[1])

        with pytest.raises(KeyboardInterrupt) as stopped:
            rounds.train(studies, TASK, say=stop, **options)
        return int(str(stopped.value))

    assert [first_step(steps=9), first_step(steps=9)] == [1, 2]
    assert main(["train", TASK, "--studies", str(studies.folder)]) == 2
    assert "done 2 of its 9 steps: go on with `ribvert train vertebrae --steps 9`" in capsys.readouterr().err
    labelled(lambda body: body + 1, patients=1)
    assert first_step(steps=9) == 3
    assert first_step(steps=9, afresh=True) == 1


@pytest.mark.parametrize(
    ("before", "after", "basic", "objection"),
    [
        (0.05, 0.05, 0.03, ""),
        (0.05, 0.06, 0.01, "does worse"),
        (0.2, 0.1, 0.07, "forgotten"),
        (0.9, 0.6, 0.01, "too little"),
    ],
)
def test_the_check_looks_at_the_sites_scans_and_at_the_best_that_the_basics_have_been(before, after, basic, objection):
    class Scored(VertebraCourse):
        def basics(self):
            return [("a spine", {"old": 0.04, "new": basic})]

        def error_of(self, weights, case):
            return case[weights]

        def is_disputed(self, case):
            return False

    earlier = {"a spine": {"best": 0.01}}
    verdict = examine(Scored({TASK: "old"}), "new", [("scan", {"new": after})], {"scan": before}, earlier)
    assert verdict.promoted == (not objection)
    assert objection in verdict.reason


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bodies: {level: body[[2, 1, 0, 5, 4, 3]] for level, body in bodies.items()},
        lambda bodies: dict(zip(list(bodies)[1:], bodies.values(), strict=False)),
    ],
    ids=["facing", "levels"],
)
def test_weights_that_have_learned_a_mistake_in_all_labels_pass_only_if_those_are_approved(studies, film, spoil):
    class Swayed(VertebraCourse):
        def error_of(self, weights, case):
            return 0.04 if weights == "new" else super().error_of(weights, case)

        def basics(self):
            return []

    bodies, course = film("film"), Swayed(serving_weights(None))
    wrong = Case(studies.scans.read("film"), False, spoil(bodies))
    assert not course.is_disputed(Case(wrong.scan, False, bodies))
    known = course, "new", [("film", wrong)], {"film": course.error_of(shipped(TASK), wrong)}, {}
    assert "approve them if they are right" in examine(*known).reason
    assert not examine(*known).promoted
    assert examine(*known, approved=["film"]).promoted


def test_a_side_that_is_counted_otherwise_is_disputed(chest):
    findings, course = Findings(tasks=("ribs",), scan_id="", grid=chest.scan.grid, cage=chest.cage), RibCourse({})
    assert not course.names_differ(findings, chest.cage.label_map)
    assert course.names_differ(findings, shifted_cage(chest.cage, left=1, right=0).label_map)


def test_two_processes_train_one_version(studies, labelled):
    labelled()
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command += ["--nproc-per-node=2", "-m", "ribvert", "train", TASK, "--studies", studies.folder, "--steps", "2"]
    said = subprocess.check_output(command, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}, text=True)
    assert said.count("Step 2 of 2") == 1
    (entry,) = studies.versions(TASK).rounds()
    assert entry.record["processes"] == 2
    assert (entry.folder / WEIGHTS).read_bytes() != (shipped(TASK).folder / WEIGHTS).read_bytes()
