"""Retraining the rib model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ribvert.findings import Findings
from ribvert.formats.segments import read_label_map
from ribvert.imaging.geometry import Box, Grid, as_shape
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.learning.loop import Checkpoint, Schedule
from ribvert.learning.store import load_weights, read_plan
from ribvert.phantoms.chest import chest_phantom
from ribvert.retraining.course import Case, Course, Limits
from ribvert.retraining.shelf import TAGS, Packed, Shelf
from ribvert.ribs.examples import Example, prepare
from ribvert.ribs.names import LABELS, PAIRS
from ribvert.ribs.network import FovealNet
from ribvert.ribs.painted import Painted
from ribvert.ribs.plan import RibPlan
from ribvert.ribs.training import train_ribs

LEARNING_RATE = 4e-4
AROUND_MM = 60.0  # of the ribs; the rest of a long scan would only fill the disk
ONE_SIDE = 0.35  # most of one side's ribs, as a share of the cage
LabelMap = NDArray[np.uint8]


class RibCourse(Course[LabelMap]):
    task = "ribs"
    measure = "1 - mean Dice of the named ribs"
    limits = Limits(
        training_scans=16,
        validation_scans=8,
        steps_a_scan=10,
        steps=(50, 150),
        sound=0.2,
        useless=0.5,
        known=0.4,
        forgotten=0.1,
    )

    def truth(self, label: Path, scan: Scan) -> LabelMap:
        return read_label_map(label, scan.grid).astype(np.uint8, copy=False)

    def examples(self, case: Case[LabelMap], _random: np.random.Generator) -> list[Example]:
        grid = case.scan.grid
        if len(points := Painted.of(case.truth, grid).points):
            case = _cropped(case, box_around(grid, points, AROUND_MM / grid.spacing_mm))
        return [prepare(case.scan, case.truth, self._plan().fine_mm)]

    def pack(self, examples: list[Example]) -> Packed:
        (one,) = examples
        arrays = {
            TAGS: [1 + len(one.centrelines)],
            "shapes": [one.field.shape, one.grid.shape],
            "affines": [one.field.index_to_lps, one.grid.index_to_lps],
            "spine": one.spine,
            "other_bone": one.other_bone,
            **{str(value): line for value, line in one.centrelines.items()},
        }
        volumes = {"hu": one.hu.half(), "half_hu": one.half_hu, "rib": one.rib.half(), "marks": one.marks}
        return volumes | {name: torch.from_numpy(np.array(values)) for name, values in arrays.items()}

    def unpack(self, packed: Packed, _at: int) -> tuple[Example, float]:
        field, grid = map(Grid, map(as_shape, packed["shapes"].numpy()), packed["affines"].numpy(), strict=True)
        example = Example(
            field=field,
            grid=grid,
            **{name: packed[name] for name in ("hu", "half_hu", "rib", "marks")},
            centrelines={value: packed[str(value)].numpy() for value in LABELS.values() if str(value) in packed},
            spine=packed["spine"].numpy(),
            other_bone=packed["other_bone"].numpy(),
        )
        return example, float(packed[TAGS])

    def train(self, examples: Shelf[tuple[Example, float]], schedule: Schedule, folder: Path) -> Iterator[Checkpoint]:
        load_weights(self.serving[self.task].folder, network := FovealNet(self._plan()))
        return train_ribs(network, examples, schedule, folder, LEARNING_RATE)

    def error(self, findings: Findings, truth: LabelMap) -> float:
        """A rib that only one of the two has scores 0."""
        assert findings.cage
        either, size = (truth | findings.cage.label_map) > 0, len(LABELS) + 1
        wanted, got = truth[either], findings.cage.label_map[either]
        both, totals = (np.bincount(one, minlength=size)[1:] for one in (got[got == wanted], np.append(wanted, got)))
        return float(1 - np.mean(2 * both[totals > 0] / totals[totals > 0])) if either.any() else 0.0

    def names_differ(self, findings: Findings, truth: LabelMap) -> bool:
        assert findings.cage
        got = findings.cage.label_map
        numbered = (truth > 0) & (got > 0) & (truth <= 2 * PAIRS) & (got <= 2 * PAIRS)
        return bool(numbered.any() and np.mean(truth[numbered] != got[numbered]) > ONE_SIDE)

    def basics(self) -> Iterator[tuple[str, Case[LabelMap]]]:
        phantom = chest_phantom(seed=0)
        yield "a whole chest", Case(phantom.scan, True, phantom.cage.label_map)

    def _plan(self) -> RibPlan:
        return RibPlan.from_json(read_plan(self.serving[self.task].folder))


def _cropped(case: Case[LabelMap], box: Box) -> Case[LabelMap]:
    scan = replace(case.scan, voxels=case.scan.voxels[box], grid=case.scan.grid.cropped(box))
    return Case(scan, True, case.truth[box])
