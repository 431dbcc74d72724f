"""Retraining the fracture model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ribvert.evaluation.fractures import score_fractures
from ribvert.findings import Findings
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import marked, sort_scene
from ribvert.fractures.examples import Example, labelled_examples
from ribvert.fractures.finding import FractureType, MarkedBox
from ribvert.fractures.network import ProposalNet
from ribvert.fractures.plan import FracturePlan
from ribvert.fractures.search import nearest_rib
from ribvert.fractures.simulation.breaks import fracture
from ribvert.fractures.simulation.lessons import lessons
from ribvert.fractures.simulation.subject import Subject
from ribvert.fractures.training import train_fractures
from ribvert.imaging.scan import Scan
from ribvert.learning.loop import Checkpoint, Schedule
from ribvert.learning.store import load_weights, read_plan
from ribvert.phantoms.chest import chest_phantom
from ribvert.retraining.course import Case, Course, Limits
from ribvert.retraining.shelf import TAGS, Packed, Shelf
from ribvert.ribs.pipeline import find_ribs, stored_model

LEARNING_RATE = 3e-4
SIMULATED_PLACES = 16  # in each scan
BOXED_SHARE = 0.4  # of a batch, as in the shipped weights' training
BREAKS: dict[str, tuple[float, FractureType]] = {
    "rib_left_5": (150, "displaced"),
    "rib_left_6": (160, "offset"),
    "rib_right_8": (110, "offset"),
}
Boxes = list[MarkedBox]


class FractureCourse(Course[Boxes]):
    task = "fractures"
    measure = "missed and false boxes, as a share of true and false ones"
    limits = Limits(
        training_scans=16,
        validation_scans=8,
        steps_a_scan=10,
        steps=(50, 100),
        sound=0.3,
        useless=1,
        known=0.5,
        forgotten=0.3,
    )

    def truth(self, label: Path, _scan: Scan) -> Boxes:
        return [marked(one) for one in sort_scene(read_rois(label)).boxes or ()]

    def is_telling(self, label: Path) -> bool:
        return bool(sort_scene(read_rois(label)).boxes)

    def examples(self, case: Case[Boxes], random: np.random.Generator) -> list[Example]:
        """With a site's few fractures alone it would learn to see none, so more are simulated in whole ribs."""
        cage, plan = find_ribs(case.scan, model=stored_model(self.serving["ribs"].folder)), self._plan()
        examples = list(labelled_examples(case.scan, cage.ribs, case.truth, plan, random))
        broken = {nearest_rib(cage.ribs, box.center)[0] for box in case.truth} if cage.ribs else set()
        if whole := tuple(rib for rib in cage.ribs if rib not in broken):
            subject = Subject.of(case.scan, replace(cage, ribs=whole))
            examples += [one for _ in range(SIMULATED_PLACES) for one in lessons(subject, plan, random)]
        return examples

    def pack(self, examples: list[Example]) -> Packed:
        return {
            TAGS: torch.tensor([len(one.boxes) for one in examples]),
            "hu": torch.from_numpy(np.stack([one.hu for one in examples])),
            "boxes": torch.from_numpy(np.concatenate([one.boxes for one in examples])),
        }

    def unpack(self, packed: Packed, at: int) -> Example:
        first, count = int(packed[TAGS][:at].sum()), int(packed[TAGS][at])
        return Example(packed["hu"][at].numpy().copy(), packed["boxes"][first : first + count].numpy().copy())

    def train(self, examples: Shelf[Example], schedule: Schedule, folder: Path) -> Iterator[Checkpoint]:
        load_weights(self.serving[self.task].folder, network := ProposalNet(self._plan()))
        boxed, clear = np.flatnonzero(examples.tags), np.flatnonzero(examples.tags == 0)
        repeats = max(round(BOXED_SHARE / (1 - BOXED_SHARE) * len(clear) / max(len(boxed), 1)), 1)
        drawn = examples.picked(np.append(clear, np.tile(boxed, repeats)))
        return train_fractures(network, drawn, schedule, folder, LEARNING_RATE)

    def error(self, findings: Findings, truth: Boxes) -> float:
        score = score_fractures(truth, findings.fractures)
        return (score.hits.count(None) + len(score.false)) / max(len(truth) + len(score.false), 1)

    def basics(self) -> Iterator[tuple[str, Case[Boxes]]]:
        phantom, random = chest_phantom(seed=1, spacing_mm=1.25), np.random.default_rng(0)
        subject, names = Subject.of(phantom.scan, phantom.cage), [rib.name for rib in phantom.cage.ribs]
        boxes = [fracture(subject, names.index(name), *how, random) for name, how in BREAKS.items()]
        yield "a chest with three fractures", Case(subject.scan, True, boxes)

    def _plan(self) -> FracturePlan:
        return FracturePlan.from_json(read_plan(self.serving[self.task].folder))
