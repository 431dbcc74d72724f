"""A studies folder in the terms of MONAI Label's datastore."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from ribvert.errors import NotFoundError
from ribvert.ribs.names import LABELS
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES, Label, ScanLabels
from ribvert.studies.scans import extension_of

FINAL = "final"
OUR_SEGMENTS = [{"name": name, "idx": value} for name, value in LABELS.items()]


class Datastore:
    """The tag `final` is the last label map as its client sent it, with that client's `label_info`."""

    def __init__(self, studies: Studies) -> None:
        self._studies = studies

    def status(self) -> dict[str, Any]:
        tags = [own.tags() for own in self._studies.labelled(quick=True).values()]
        return {
            "total": len(self._studies.scans.places()),
            "completed": sum(any(tag in (*FILES, FINAL) for tag in own) for own in tags),
            "label_tags": Counter(tag for own in tags for tag in own),
        }

    def json(self) -> dict[str, Any]:
        labelled, objects = self._studies.labelled(quick=True), {}
        for name, place in self._studies.scans.places().items():
            tags = labelled[name].tags() if name in labelled else []
            found = {tag: _label(labelled[name], tag, None) for tag in {*tags, *[FINAL] * ("ribs" in tags)}}
            objects[name] = {
                "image": {
                    "ext": extension_of(place.path.name),
                    "info": place.series.in_dicom_words() if place.series else {"name": place.path.name},
                },
                "labels": {tag: {"ext": "".join(file.suffixes), "info": info} for tag, (file, info) in found.items()},
            }
        return {"name": self._studies.folder.name, "objects": objects}

    def datalist(self) -> list[dict[str, str]]:
        """The labels that train."""
        places, approved_only = self._studies.scans.places(), self._studies.settings["approved_only"]
        return [
            {"id": name, "image": str(places[name].path), "label": str(label.file), "tag": tag}
            for name, own in self._studies.labelled().items()
            for tag in FILES
            if (label := own.for_training(tag, approved_only))
        ]

    def get_image_uri(self, name: str) -> str:
        return str(self._studies.scans.file(name))

    def get_image_info(self, name: str) -> dict[str, str]:
        if series := self._studies.scans.place(name).series:
            return {"name": f"{name}.nii.gz", **series.in_dicom_words()}
        file = self._studies.scans.file(name)
        return {"name": file.name if file.parent == self._studies.folder else f"{name}.nii.gz", "path": str(file)}

    def label(self, name: str, tag: str, version: int | None) -> tuple[Path, dict[str, Any]]:
        """Its file and its info."""
        return _label(self._studies.labels(name), tag, version)


def _label(labels: ScanLabels, tag: str, version: int | None) -> tuple[Path, dict[str, Any]]:
    label = _last_map(labels) if tag == FINAL and version is None else labels.get(tag, version)
    tag = "ribs" if tag == FINAL and label.sent.suffix == ".dcm" else tag  # a SEG is no label map
    file, record = label.sent if tag == FINAL else label.file, label.entry.record
    known = {"name": file.name, "ts": int(datetime.fromisoformat(record["at"]).timestamp()), "client_id": record["by"]}
    return file, known | label.summary() | {"label_info": OUR_SEGMENTS if tag == "ribs" else record.get("label_info")}


def _last_map(labels: ScanLabels) -> Label:
    """Only labels from format 1 are stored as `final` itself. Their old paths sort by age, and new ones come last."""
    if not (maps := [*labels.versions(FINAL)[-1:], *labels.versions("ribs")[-1:]]):
        raise NotFoundError("The scan has no label map.")
    return max(maps, key=lambda one: one.entry.record.get("migrated_from", "z"))
