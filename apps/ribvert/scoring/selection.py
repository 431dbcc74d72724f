"""Which scans are scored, and why the others are not."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ribvert.errors import InputError, SeriesError
from ribvert.retraining.patients import patient_keys
from ribvert.retraining.split import Item, patients_of
from ribvert.scoring.exposure import TRAINED_ON, Exposure
from ribvert.scoring.scorer import Case
from ribvert.studies.folder import Studies
from ribvert.studies.origins import origin_in, origins_in

HELD_OUT = ("validation", "test")
RIBFRAC = re.compile(r"(RibFrac\d+)(-image)?")


@dataclass
class Selection:
    cases: list[Case] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by scan
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, cases: list[Case], reason: str) -> None:
        self.left_out |= {one.name: reason for one in cases}
        gone = {one.name for one in cases}
        self.cases = [one for one in self.cases if one.name not in gone]


def select(
    studies: Studies, task: str, seen: Mapping[str, Exposure], split: str | None, groups: Mapping[str, str]
) -> Selection:
    """`seen` is by task, for all the weights that run. With no `split`, the held-out ones count if there are any."""
    chosen = Selection()
    items = list(_items(studies, task, {key for own in seen.values() for key in own.names}, chosen))
    patients = patients_of([*items, *(one for own in seen.values() for one in own.trained + own.validated)])
    chosen.cases = [
        replace(one, patient=patients[one.scan_id], group=groups.get(one.name, one.group)) for one in chosen.cases
    ]

    def among(others: list[Item]) -> list[Case]:
        theirs = {patients[one.scan_id] for one in others}
        return [one for one in chosen.cases if one.patient in theirs]

    wanted = HELD_OUT if split is None else (split,)
    outside = [one for one in chosen.cases if not one.origin or one.origin.split not in wanted]
    if split != "all" and (split or len(outside) < len(chosen.cases)):
        chosen.leave_out(outside, f"It is in no official {' or '.join(wanted)} split.")
    chosen.leave_out(among(seen[task].trained), "The weights trained on this patient.")
    first = {one.scan_id: one for one in reversed(chosen.cases)}
    chosen.leave_out([one for one in chosen.cases if first[one.scan_id] is not one], "It is a copy of another scan.")

    if strays := groups.keys() - {one.name for one in chosen.cases} - chosen.left_out.keys() - chosen.failed.keys():
        chosen.notes.append(f"Names in the groups that no scan has: {len(strays)}, such as {min(strays)!r}.")
    if not seen[task].is_known:
        chosen.notes.append(
            f"The weights lack a {TRAINED_ON} or a round's record, so some of their patients may be here."
        )
    if count := len(among(seen[task].validated)):
        chosen.notes.append(f"The patients of {count} of these scans helped to choose the weights, as validation.")
    if task != "ribs" and (count := len(among(seen["ribs"].trained))):
        chosen.notes.append(
            f"The rib weights, which also run in CT, trained on the patients of {count} of these scans."
        )
    return chosen


def _items(studies: Studies, task: str, public: set[str], chosen: Selection) -> Iterator[Item]:
    """Every labelled scan's, as any may link two names of a patient. Those that suit the task go into `chosen`."""
    settings, labelled, named = studies.settings, studies.labelled(), studies.labelled_names()
    for name, place in studies.scans.places().items():
        in_name = RIBFRAC.fullmatch(name) if task == "fractures" else None
        if name not in labelled and name not in named and not in_name:
            chosen.left_out[name] = f"It has no {task} label."
            continue
        try:
            identity, labels = studies.scans.identity(name, place), labelled.get(name) or studies.labels(name, place)
        except (InputError, SeriesError) as error:
            chosen.failed[name] = str(error)
            continue
        keys = patient_keys(name, identity.patient, settings["patients"].get(name))
        origins = origins_in(labels)
        names = (name, *(one.public_id for one in origins))
        keys += [one.patient_key for one in origins]
        keys += [key for own in names for key in patient_keys(own, identity.patient, None) if key in public]
        yield Item(scan=name, scan_id=identity.scan_id, version=0, patient=keys)

        label, ribs = (labels.for_training(tag, settings["approved_only"]) for tag in (task, "ribs"))
        origin = origin_in(labels, task)
        submitted_as = origin.public_id if origin and origin.collection == "ribfrac" else in_name and in_name[1]
        versions = labels.versions(task)
        is_case = label or submitted_as or (origin and origin.centroids and not versions)
        if is_case:
            case = Case(
                name=name,
                place=place,
                scan_id=identity.scan_id,
                patient="",
                group=f"{origin.collection} {origin.split or ''}".strip() if origin else "",
                label=label.file if label else None,
                ribs=ribs.file if ribs and task == "fractures" else None,
                origin=origin,
                submitted_as=submitted_as,
            )
            chosen.cases.append(case)
        if not label and versions:
            chosen.left_out[name] = f"Its label is {versions[-1].state.replace('_', ' ')}, and not approved."
        elif not is_case:
            changed = name not in labelled
            chosen.left_out[name] = "It has changed since it was labelled." if changed else f"It has no {task} label."
