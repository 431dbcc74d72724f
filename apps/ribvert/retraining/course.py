"""What a round needs to know of its task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ribvert.analysis import analyze_with
from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.imaging.scan import Scan
from ribvert.learning.loop import Checkpoint, Schedule
from ribvert.learning.versions import Weights, shipped
from ribvert.retraining.shelf import Packed, Shelf
from ribvert.retraining.steps import MOST_STEPS
from ribvert.ribs.cage import RibCage

TRAINING_TO_VALIDATION, MOST_VALIDATION = 4, 100  # scans


@dataclass(frozen=True, eq=False)
class Case[Truth]:
    scan: Scan  # in Hounsfield units if it is a CT
    is_ct: bool
    truth: Truth


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The counts bound a round's time, whatever the number of labels, unless it is asked to take more scans."""

    training_scans: int
    validation_scans: int
    steps_a_scan: int
    steps: tuple[int, int]  # the fewest and the most
    sound: float  # a validation error below which the serving weights are only nudged
    useless: float  # a validation error at which weights and labels have too little in common to compare
    known: float  # the highest error on a basic case that counts as knowing it
    forgotten: float  # by how much more than before it may then be off

    def for_scans(self, count: int) -> Limits:
        validation = int(np.clip(count // TRAINING_TO_VALIDATION, self.validation_scans, MOST_VALIDATION))
        return replace(self, training_scans=count, validation_scans=validation, steps=(self.steps[0], MOST_STEPS))


class Course[Truth](ABC):
    task: ClassVar[str]
    measure: ClassVar[str]  # what `error` is
    limits: ClassVar[Limits]

    def __init__(self, serving: Mapping[str, Weights]) -> None:
        self.serving = serving
        self._cages: dict[str, RibCage] = {}  # by scan_id, where only the fracture weights differ

    @abstractmethod
    def truth(self, label: Path, scan: Scan) -> Truth: ...

    @abstractmethod
    def examples(self, case: Case[Truth], random: np.random.Generator) -> list[Any]: ...

    @abstractmethod
    def pack(self, examples: list[Any]) -> Packed: ...

    @abstractmethod
    def unpack(self, packed: Packed, at: int) -> Any: ...

    @abstractmethod
    def train(self, examples: Shelf[Any], schedule: Schedule, folder: Path) -> Iterator[Checkpoint]:
        """From the serving weights."""

    @abstractmethod
    def error(self, findings: Findings, truth: Truth) -> float:
        """From 0 to 1."""

    @abstractmethod
    def basics(self) -> Iterable[tuple[str, Case[Truth]]]:
        """Named cases with simulated truth, on which no round trains."""

    def is_telling(self, _label: Path) -> bool:
        """Whether the label shows anything that weights could miss."""
        return True

    def names_differ(self, _findings: Findings, _truth: Truth) -> bool:
        """Whether the two have things in the same places, and mostly call them by other names."""
        return False

    def error_of(self, weights: Weights, case: Case[Truth]) -> float:
        findings = self._findings(weights, case)
        return round(self.error(findings, case.truth), 4) if findings else 1.0

    def is_disputed(self, case: Case[Truth]) -> bool:
        """By the shipped weights, which no site's labels have swayed."""
        findings = self._findings(shipped(self.task), case)
        return bool(findings and self.names_differ(findings, case.truth))

    def _findings(self, weights: Weights, case: Case[Truth]) -> Findings | None:
        """Through the same steps as a user's request."""
        cage = self._cages.get(case.scan.fingerprint()) if self.task == "fractures" else None
        try:
            findings = analyze_with({**self.serving, self.task: weights}, case.scan, (self.task,), cage=cage)
        except InputError:  # these weights take the scan for one with a wrong header
            return None
        if findings.cage and self.task == "fractures":  # the search needs no voxels of it
            empty = np.broadcast_to(np.uint8(0), findings.grid.shape)
            self._cages[findings.scan_id] = replace(findings.cage, label_map=empty)
        return findings
