"""Where an imported scan came from: its collection's split and credit, and the truth that our labels lose."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal

import numpy as np

from ribvert.imaging.geometry import Points
from ribvert.journal import Journal
from ribvert.studies.labels import FILES, ScanLabels

type Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
INSTANCES, CENTRELINES = "instances.nii.gz", "centrelines.npz"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Of one scan, for one task. A scan whose collection keeps its labels back has one too."""

    collection: str  # as `ribvert import` names it
    public_id: str
    split: Split | None = None
    credit: str = ""
    patient: str | None = None  # the collection's name for them, where one may have several scans
    version: int | None = None  # of the label that was made from the collection's
    source: str = ""  # digests of what that was made from, with spaces between
    codes: Mapping[int, int] = field(default_factory=dict)  # RibFrac's label_code by label_id, from 1
    centroids: Mapping[str, list[float]] = field(default_factory=dict)  # VerSe's by level, in LPS mm
    grades: Mapping[str, int] = field(default_factory=dict)  # its readers' Genant grades, 0 to 3, by level
    shapes: Mapping[str, str] = field(default_factory=dict)  # wedge, biconcave or crush, where the grade is not 0
    instances: Path | None = None  # RibFrac's label volume, on the scan's grid
    centrelines_file: Path | None = None  # an `.npz`

    @property
    def patient_key(self) -> str:
        return f"{self.collection} {self.patient or self.public_id}"

    def centrelines(self) -> dict[str, Points]:
        """RibSeg's, in LPS mm, by our names for the ribs. They may run either way."""
        if not self.centrelines_file:
            return {}
        with np.load(self.centrelines_file) as lines:
            return {name: lines[name].astype(float) for name in lines}


FILE_FIELDS = {"instances": INSTANCES, "centrelines_file": CENTRELINES}
RECORDED = [one.name for one in fields(Origin) if one.name not in FILE_FIELDS]


def origin_in(labels: ScanLabels, task: str) -> Origin | None:
    if not (entries := _journal(labels, task).entries()):
        return None
    record, folder = entries[-1].record, entries[-1].folder
    known = {key: record[key] for key in RECORDED if key in record}
    known["codes"] = {int(label_id): code for label_id, code in record["codes"].items()}
    known |= {key: folder / name for key, name in FILE_FIELDS.items() if (folder / name).exists()}
    return Origin(**known)


def origins_in(labels: ScanLabels) -> list[Origin]:
    """For any task."""
    return [one for task in FILES if (one := origin_in(labels, task))]


def strictest(splits: Iterable[Split | None]) -> Split | None:
    """What is a test scan anywhere is one everywhere."""
    return max(filter(None, splits), key=SPLITS.index, default=None)


def record_origin(labels: ScanLabels, task: str, origin: Origin) -> None:
    """Its files are copied, so the collection's folder need not stay."""
    files = {name: file for key, name in FILE_FIELDS.items() if (file := getattr(origin, key))}
    _journal(labels, task).append({key: getattr(origin, key) for key in RECORDED}, files)


def _journal(labels: ScanLabels, task: str) -> Journal:
    return Journal(labels.folder / task / "origin")
