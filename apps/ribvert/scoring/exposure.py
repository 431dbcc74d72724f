"""Whom some weights have learned from."""

from dataclasses import dataclass, field
from pathlib import Path

from ribvert.atomic import load_json
from ribvert.journal import RECORD
from ribvert.learning.store import SHIPPED
from ribvert.retraining.patients import patient_keys
from ribvert.retraining.split import Item
from ribvert.studies.scans import digest

TRAINED_ON = "trained_on.json"


@dataclass
class Exposure:
    trained: list[Item] = field(default_factory=list)
    validated: list[Item] = field(default_factory=list)  # these only chose between versions
    names: set[str] = field(default_factory=set)  # the keys of the public patients behind the first weights
    is_known: bool = True


def exposure_of(folder: Path, task: str) -> Exposure:
    """From each round's record, back to the list beside the weights that the first round began with."""
    seen, folder = Exposure(), folder.resolve()
    while record := load_json(folder / RECORD):
        seen.trained += [Item(**one) for one in record["training"]]
        seen.validated += [Item(**one) for one in record["validation"]]
        parent = folder.parent / f"{record['parent']:04}"
        beside = folder.name.isdecimal() and record["parent"] < int(folder.name) and (parent / RECORD).exists()
        seen.is_known &= beside or not record["parent"]  # a copied round has lost those before it
        folder = parent if beside else SHIPPED / task
    seen.is_known &= (folder / TRAINED_ON).exists()
    listed = load_json(folder / TRAINED_ON, {})
    for name in listed.get("patients", ()):
        seen.trained.append(_item(f"scan of {name}", keys := [name, *patient_keys(name, digest(name), None)]))
        seen.names.update(keys)
    seen.trained += [_item(scan_id, [f"patient of {scan_id}"]) for scan_id in listed.get("scan_ids", ())]
    return seen


def _item(scan_id: str, keys: list[str]) -> Item:
    return Item(scan="", scan_id=scan_id, version=0, patient=keys)
