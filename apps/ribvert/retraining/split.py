"""Which labelled scans train and which validate. A patient is never on both sides, in this round or across rounds."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ribvert.retraining.course import Limits
from ribvert.studies.scans import digest

FEWEST_TRAINING, FEWEST_VALIDATION = 2, 3  # patients
VALIDATION_SHARE = 0.2
# Words in a scan's name that tell it from the same patient's other scans.
NOT_THE_PATIENT = re.compile(
    r"t[12]w?|stir|tirm|flair|dixon|fs|space|water|fat|ct|mri?|xr|x?ray|sag\w*|ax\w*|cor\w*|lat\w*|thin|thick|bone|soft"
    r"|lung|chest|thorax|spine|lumbar|pre|post|baseline|follow|up|followup|fu\d*|copy|flex\w*|ext\w*|\d+mm|b\d\d[a-z]"
    r"|(?:ses|run|visit|series|tp)\d+"
)
VISITS_AND_DATES = re.compile(
    r"[\W_](?:ses|run|visit|series|tp|acq)[\W_][^\W_]+|\(\d+\)$|[\W_](?:19|20)\d\d-?[01]\d-?[0-3]\d(?!\d)"
)


@dataclass(frozen=True, kw_only=True)
class Item:
    """One label, as a round's record lists it."""

    scan: str
    scan_id: str
    version: int
    patient: str


def patient_of(name: str, in_header: str | None, stated: str | None) -> str:
    """As the user states it, or else DICOM, or else the name less its sequence, date and visit: `017_t2` is `017`."""
    if stated or in_header:
        return stated or f"dicom {in_header}"
    parts = re.findall(r"[^\W_]+", VISITS_AND_DATES.sub("", re.sub(r"^(sub-[^_]+)_.*", r"\1", name.lower())))
    kept = [part for part in parts if not NOT_THE_PATIENT.fullmatch(part)]
    return "_".join(kept or parts)


def split(items: Sequence[Item], rounds: Sequence[Mapping[str, Any]], limits: Limits) -> tuple[list[Item], list[Item]]:
    """The training and validation items. Whoever an earlier round trained on never validates."""
    trained, held = ([Item(**one) for own in rounds for one in own[key]] for key in ("training", "validation"))
    patients = _patients([*items, *trained, *held])
    known, kept_out = ({patients[one.patient] for one in own} for own in (trained, held))
    present = {patients[one.patient] for one in items}
    fresh = sorted(present - known, key=lambda one: (one not in kept_out, digest(one)))
    wanted = max(FEWEST_VALIDATION, min(round(VALIDATION_SHARE * len(present)), limits.validation_scans))
    chosen = set(fresh[:wanted]) | (kept_out - known)

    last_use = {(one.scan_id, one.version): at for at, one in enumerate(trained)}
    training = [one for one in items if patients[one.patient] not in chosen]
    training.sort(key=lambda one: last_use.get((one.scan_id, one.version), -1))  # what is new comes first
    by_patient = ([one for one in items if patients[one.patient] == own] for own in fresh if own in chosen)
    validation = [one for turn in itertools.zip_longest(*by_patient) for one in turn if one]
    return training[: limits.training_scans], validation[: limits.validation_scans]


def count_patients(items: Sequence[Item]) -> int:
    return len(set(_patients(items).values()))


def _patients(items: Sequence[Item]) -> dict[str, str]:
    """One name for all the patients that share a scan, as copies and renamed files do."""
    groups, owners = {one.patient: {one.patient} for one in items}, defaultdict(set)
    for one in items:
        owners[one.scan_id].add(one.patient)
    for sharing in owners.values():
        merged = set().union(*(groups[patient] for patient in sharing))
        groups |= dict.fromkeys(merged, merged)
    return {patient: min(group) for patient, group in groups.items()}
