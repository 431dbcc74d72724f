"""Retraining the vertebra model."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np
import torch

from ribvert.evaluation.vertebrae import count_invented, landmark_errors
from ribvert.findings import Findings
from ribvert.formats.scene import Bodies
from ribvert.imaging.hounsfield import is_ct_slice
from ribvert.imaging.padding import trimmed
from ribvert.imaging.picture import finite, in_own_units
from ribvert.imaging.scan import Scan
from ribvert.learning.loop import Checkpoint, Schedule
from ribvert.learning.store import load_weights, read_plan
from ribvert.phantoms.spine import LEVELS, spine_phantom
from ribvert.retraining.course import Case, Course, Limits
from ribvert.retraining.shelf import TAGS, Packed, Shelf
from ribvert.studies.submissions import read_bodies
from ribvert.vertebrae.examples import Example, Modality
from ribvert.vertebrae.labelled import picture_example, volume_examples
from ribvert.vertebrae.landmarks import backwards, centre, depth
from ribvert.vertebrae.levels import LEVELS as ALL_LEVELS
from ribvert.vertebrae.network import LandmarkNet
from ribvert.vertebrae.plan import VertebraPlan
from ribvert.vertebrae.scaling import display_limits
from ribvert.vertebrae.training import train_vertebrae

RATE_SHARE = 0.3  # of the plan's learning rate
SAME_BODY = 0.3  # the most that two centres differ, in depths
MODALITIES: tuple[Modality, ...] = get_args(Modality)


class VertebraCourse(Course[Bodies]):
    """The truth is in the scan's own units, as findings are."""

    task = "vertebrae"
    measure = "mean landmark distance, in body depths"
    limits = Limits(
        training_scans=100,
        validation_scans=30,
        steps_a_scan=10,
        steps=(80, 240),
        sound=0.1,
        useless=0.5,
        known=0.1,
        forgotten=0.05,
    )

    def truth(self, label: Path, scan: Scan) -> Bodies:
        bodies = read_bodies(label)
        return {name: scan.grid.to_index(body) for name, body in bodies.items()} if scan.units == "px" else bodies

    def examples(self, case: Case[Bodies], _random: np.random.Generator) -> list[Example]:
        scan, bodies = trimmed(in_own_units(finite(case.scan))), np.array(list(case.truth.values()))
        known = display_limits(scan, case.is_ct), bodies, list(case.truth)[-1] == "S1", _modality(scan, case.is_ct)
        return [picture_example(scan, *known)] if scan.is_picture else list(volume_examples(scan, *known))

    def pack(self, examples: list[Example]) -> Packed:
        """A scan's slices differ only in their pixels. Each scan is drawn as often, whatever their number."""
        first = examples[0]
        return {
            TAGS: torch.full([len(examples)], 1 / len(examples), dtype=torch.float64),
            "pixels": torch.stack([one.pixels for one in examples]),
            "landmarks": torch.from_numpy(first.landmarks),
            "sacral": torch.from_numpy(first.sacral),
            "unknown": first.unknown,
            "modality": torch.tensor(MODALITIES.index(first.modality)),
            "body_px": torch.tensor(first.body_px, dtype=torch.float64),
        }

    def unpack(self, packed: Packed, at: int) -> Example:
        return Example(
            pixels=packed["pixels"][at],
            landmarks=packed["landmarks"].numpy(),
            sacral=packed["sacral"].numpy(),
            unknown=packed["unknown"],
            modality=MODALITIES[int(packed["modality"])],
            body_px=float(packed["body_px"]),
        )

    def train(self, examples: Shelf[Example], schedule: Schedule, folder: Path) -> Iterator[Checkpoint]:
        start = self.serving[self.task].folder
        load_weights(start, network := LandmarkNet(VertebraPlan.from_json(read_plan(start))))
        rate = RATE_SHARE * network.plan.learning_rate
        return train_vertebrae(network, examples, schedule, folder, examples.tags, learning_rate=rate)

    def error(self, findings: Findings, truth: Bodies) -> float:
        flat = _as_found(truth, findings)
        errors = landmark_errors(flat, findings.vertebrae)
        return float(np.append(errors, np.ones(count_invented(flat, findings.vertebrae))).mean())

    def names_differ(self, findings: Findings, truth: Bodies) -> bool:
        differ = [
            bool(one.level and level in ALL_LEVELS and one.level != level)
            or backwards(body) @ backwards(one.landmarks) < 0
            for level, body in _as_found(truth, findings).items()
            for one in findings.vertebrae
            if np.linalg.norm(centre(body) - centre(one.landmarks)) < SAME_BODY * depth(body)
        ]
        return bool(2 * sum(differ) > len(differ))

    def basics(self) -> Iterator[tuple[str, Case[Bodies]]]:
        for name, seed, spacing_mm, wedges in (
            ("a lumbar CT", 0, (2, 1, 1), {}),
            ("a coarse lumbar CT with a wedge", 4, (2, 1.5, 1.5), {"L2": 0.35}),
        ):
            phantom = spine_phantom(seed, spacing_mm=spacing_mm, wedges=wedges, width_mm=10)
            yield name, Case(phantom.scan, True, dict(zip((*LEVELS, "S1"), phantom.bodies, strict=True)))


def _as_found(truth: Bodies, findings: Findings) -> Bodies:
    return {name: body[:, : 2 if findings.units == "px" else 3] for name, body in truth.items()}


def _modality(scan: Scan, is_ct: bool) -> Modality:
    """It only chooses the augmentation. A picture that does not say gets that of MR, which suits any."""
    if is_ct or (scan.is_picture and is_ct_slice(scan)):
        return "CT"
    return "MR" if scan.modality in (None, "MR") else "XR"
