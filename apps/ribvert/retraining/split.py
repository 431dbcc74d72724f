"""Which labelled scans train and which validate. A patient is never on both sides, in this round or across rounds."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from ribvert.retraining.course import Limits
from ribvert.studies.origins import Split, strictest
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


Official = Sequence[tuple[Item, Split | None]]  # each imported scan's place in its collection, for any task


def split(
    items: Sequence[Item], rounds: Sequence[Mapping[str, Any]], limits: Limits, official: Official = ()
) -> tuple[list[Item], list[Item]]:
    """The training and validation items. Whoever an earlier round trained on never validates.

    A collection's test patients do neither, and its validation patients never train. A site's own come first.
    """
    trained, held = ([Item(**one) for own in rounds for one in own[key]] for key in ("training", "validation"))
    patients = patients_of([*items, *trained, *held, *(one for one, _ in official)])
    stated: dict[str, Split | None] = {}
    for one, where in official:
        stated[patients[one.scan_id]] = strictest([where, stated.get(patients[one.scan_id])])
    items, scans = [one for one in items if stated.get(patients[one.scan_id]) != "test"], defaultdict(list)
    for one in sorted(items, key=lambda one: not one.telling):
        scans[patients[one.scan_id]].append(one)
    known, kept_out = ({patients[one.scan_id] for one in own} for own in (trained, held))
    reserved = {one for one, where in stated.items() if where == "validation"}
    fresh = sorted(scans.keys() - known, key=lambda one: (one not in kept_out, stated.get(one) == "train", digest(one)))
    telling = [one for one in sorted(fresh, key=lambda one: one not in reserved) if scans[one][0].telling][:1]
    others = sorted((one for one in fresh if one not in reserved), key=lambda one: one not in telling)
    own_share = min(round(VALIDATION_SHARE * sum(not stated.get(one) for one in scans)), limits.validation_scans)
    wanted = max(FEWEST_VALIDATION - (len(fresh) - len(others)), own_share)
    chosen = dict.fromkeys([*telling, *others[:wanted], *(one for one in fresh if one in kept_out or one in reserved)])

    last_use = {(one.scan_id, one.version): at for at, one in enumerate(trained)}
    training = [one for one in items if (own := patients[one.scan_id]) not in chosen and own not in reserved]
    training.sort(key=lambda one: one.scan_id if patients[one.scan_id] in stated else "")  # mixes the collections
    training.sort(key=lambda one: last_use.get((one.scan_id, one.version), -1))  # what is new comes first
    validation = [one for turn in itertools.zip_longest(*(scans[own] for own in chosen)) for one in turn if one]
    return training[: limits.training_scans], validation[: limits.validation_scans]


def count_patients(items: Sequence[Item]) -> int:
    return len(set(patients_of(items).values()))


def patients_of(items: Sequence[Item]) -> dict[str, str]:
    """One name for each scan_id's patient. Copies and renamed files have one scan_id, whatever they are called."""
    groups = DisjointSet([key for one in items for key in (one.scan_id, *one.patient)])
    for one in items:
        for key in one.patient:
            groups.merge(one.scan_id, key)
    ids = {one.scan_id for one in items}
    return {scan_id: min(groups.subset(scan_id) - ids) for scan_id in ids}
