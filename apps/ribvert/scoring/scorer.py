"""What an evaluation needs to know of its task. The modules `ribs`, `fractures` and `vertebrae` are the scorers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ribvert.evaluation.bootstrap import Estimate, Sample
from ribvert.findings import Findings
from ribvert.imaging.scan import Scan
from ribvert.learning.versions import Weights
from ribvert.studies.origins import Origin
from ribvert.studies.scans import Place

Tables = dict[str, list[dict[str, Any]]]  # rows of plain cells, by the table's name
Samples = Mapping[str, Sample]
Figure = tuple[str, Estimate]  # its name ends in its unit, and a share is shown as `%`


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    place: Place = field(repr=False)
    scan_id: str
    patient: str
    group: str
    label: Path | None  # None for a scan that is only to be submitted, or has only centroids
    ribs: Path | None  # its rib label, if the task is fractures
    origin: Origin | None
    submitted_as: str | None  # its public_id in RibFrac

    @property
    def has_truth(self) -> bool:
        return bool(self.label or (self.origin and self.origin.centroids))


@dataclass(frozen=True, eq=False)
class Run:
    case: Case
    scan: Scan
    findings: Findings
    weights: Weights
    folder: Path  # for files that are kept with its rows


class Scorer(Protocol):
    HEADLINES: Sequence[str]  # the figures that are printed for each group

    def measure(self, run: Run) -> Tables:
        """`scans` has one row."""

    def figures(self, samples: Samples) -> Iterator[Figure]: ...

    def save(self, samples: Samples, figures: Mapping[str, Estimate], out: Path, /) -> Tables:
        """Write the plots and curves, and return any further tables to print."""
