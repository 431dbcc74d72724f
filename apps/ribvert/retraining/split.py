"""Which labelled scans train and which validate. A patient is never on both sides, in this round or across rounds."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from ribvert.retraining.course import Limits
from ribvert.studies.scans import digest

FEWEST_TRAINING, FEWEST_VALIDATION = 2, 3  # patients
VALIDATION_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Item:
    """One label, as a round's record lists it."""

    scan: str
    scan_id: str
    version: int
    patient: list[str]  # see `patient_keys`
    telling: bool = True  # see `Course.is_telling`


def split(items: Sequence[Item], rounds: Sequence[Mapping[str, Any]], limits: Limits) -> tuple[list[Item], list[Item]]:
    """The training and validation items. Whoever an earlier round trained on never validates."""
    trained, held = ([Item(**one) for own in rounds for one in own[key]] for key in ("training", "validation"))
    patients, scans = _patients([*items, *trained, *held]), defaultdict(list)
    for one in sorted(items, key=lambda one: not one.telling):
        scans[patients[one.scan_id]].append(one)
    known, kept_out = ({patients[one.scan_id] for one in own} for own in (trained, held))
    fresh = sorted(scans.keys() - known, key=lambda one: (one not in kept_out, digest(one)))
    telling = next((one for one in fresh if scans[one][0].telling), None)
    fresh.sort(key=lambda one: one != telling)
    wanted = max(FEWEST_VALIDATION, min(round(VALIDATION_SHARE * len(scans)), limits.validation_scans))
    chosen = dict.fromkeys(one for at, one in enumerate(fresh) if at < wanted or one in kept_out)

    last_use = {(one.scan_id, one.version): at for at, one in enumerate(trained)}
    training = [one for one in items if patients[one.scan_id] not in chosen]
    training.sort(key=lambda one: last_use.get((one.scan_id, one.version), -1))  # what is new comes first
    validation = [one for turn in itertools.zip_longest(*(scans[own] for own in chosen)) for one in turn if one]
    return training[: limits.training_scans], validation[: limits.validation_scans]


def count_patients(items: Sequence[Item]) -> int:
    return len(set(_patients(items).values()))


def _patients(items: Sequence[Item]) -> dict[str, str]:
    """One name for each scan_id's patient. Copies and renamed files have one scan_id, whatever they are called."""
    groups = DisjointSet([key for one in items for key in (one.scan_id, *one.patient)])
    for one in items:
        for key in one.patient:
            groups.merge(one.scan_id, key)
    ids = {one.scan_id for one in items}
    return {scan_id: min(groups.subset(scan_id) - ids) for scan_id in ids}
