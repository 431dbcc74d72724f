"""Which series of an archive are scans. The last listing is kept, for other processes and for when it is down."""

import itertools
import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ribvert.archive.client import Archive, Match, setting, text, values
from ribvert.atomic import load_json, store_json
from ribvert.errors import SeriesError
from ribvert.imaging.dicom.order import MIN_SLICES
from ribvert.imaging.dicom.slices import ANATOMICAL

UID = r"[0-9][0-9.]{0,63}"
MAX_SERIES = 10_000  # of one modality
FEW = 30  # a series with more images is no scout or report
CAPTURES = "1.2.840.10008.5.1.4.1.1.7"  # secondary captures' SOP classes begin so
UPSTREAM_FILTER = {"Modality": "CT"}  # its default, and so nobody's choice
FIELDS = {
    "uid": "SeriesInstanceUID",
    "study": "StudyInstanceUID",
    "modality": "Modality",
    "patient": "PatientID",
    "description": "SeriesDescription",
    "date": "StudyDate",
    "time": "StudyTime",
}
COUNT = "NumberOfSeriesRelatedInstances"


@dataclass(frozen=True, kw_only=True)
class Listed:
    uid: str
    study: str
    modality: str
    patient: str
    description: str
    date: str
    time: str
    instances: int
    is_scan: bool = True

    @property
    def title(self) -> str:
        date = re.sub(r"^(\d{4})(\d\d)", r"\1-\2-", self.date)
        return ", ".join(filter(None, [self.patient, date, f"{self.modality} {self.description}".strip()]))

    def in_dicom_words(self) -> dict[str, str]:
        return {keyword: getattr(self, name) for name, keyword in FIELDS.items()}


class Catalogue:
    def __init__(self, archive: Archive, file: Path) -> None:
        self._archive, self._file, self._lock = archive, file, threading.Lock()
        stored = load_json(file)
        self.is_listed, self.is_cut = stored is not None, False
        self.series = {one["uid"]: Listed(**one) for one in stored or ()}  # replaced whole, and never changed

    def refresh(self, also: Iterable[str]) -> None:
        """Those that pass the site's filter, and `also` these UIDs even if they have gone, newest first."""
        chosen = json.loads(setting("SEARCH_FILTER") or "{}")
        chosen = {} if chosen == UPSTREAM_FILTER else chosen
        before, found, is_cut = self.series, dict[str, Listed](), False
        for modality in [chosen["Modality"]] if "Modality" in chosen else ANATOMICAL:
            own = list(itertools.islice(self.search(**chosen | {"Modality": modality}), MAX_SERIES + 1))
            found |= {one.uid: self._judged(one) for one in own[:MAX_SERIES] if one.modality == modality}
            is_cut |= len(own) > MAX_SERIES
        for uid in set(also) - found.keys():
            with suppress(SeriesError):
                found |= {uid: before[uid]} if uid in before else {}
                found |= {uid: one} if (one := self._look_up(uid)) else {}
        with self._lock:
            meanwhile = {uid: one for uid, one in self.series.items() if one is not before.get(uid)}
            self._keep(found | meanwhile)
        self.is_listed, self.is_cut = True, is_cut

    def find(self, uid: str) -> Listed | None:
        """As the archive has it now, whether or not it was listed."""
        if (one := self._look_up(uid)) and one != self.series.get(uid):
            with self._lock:
                self._keep(self.series | {uid: one})
        return one

    def search(self, **query: Any) -> Iterator[Listed]:
        for match in self._archive.search("series", FIELDS["uid"], [*FIELDS.values(), COUNT], **query):
            fields, count = {name: text(match, keyword) for name, keyword in FIELDS.items()}, text(match, COUNT)
            if all(re.fullmatch(UID, fields[name]) for name in ("uid", "study")):
                yield Listed(**fields, instances=int(count) if count.isdecimal() else 0, is_scan=True)

    def instances(self, one: Listed) -> list[Match]:
        path, fields = f"studies/{one.study}/series/{one.uid}/instances", ["ImageType", "SOPClassUID", "NumberOfFrames"]
        return list(self._archive.search(path, "SOPInstanceUID", fields))

    def _look_up(self, uid: str) -> Listed | None:
        matches = self.search(SeriesInstanceUID=uid) if re.fullmatch(UID, uid) else ()
        return next((self._judged(one, anew=not one.instances) for one in matches if one.uid == uid), None)

    def _judged(self, one: Listed, anew: bool = False) -> Listed:
        """A short series, or one of unstated length, is told from scouts and dose reports by its instances."""
        if one.instances > FEW:
            return one
        if not anew and (known := self.series.get(one.uid)) and one.instances in (0, known.instances):
            return replace(one, instances=known.instances, is_scan=known.is_scan)
        least = MIN_SLICES if one.modality in ANATOMICAL else 1
        try:
            instances = self.instances(one)
        except SeriesError:
            return replace(one, is_scan=one.instances >= least)
        return replace(one, instances=len(instances), is_scan=sum(map(_slices_in, instances)) >= least)

    def _keep(self, series: dict[str, Listed]) -> None:
        ordered = sorted(series.values(), key=lambda one: (one.date, one.time, one.instances, one.uid), reverse=True)
        if ordered != list(self.series.values()) or not self._file.exists():
            store_json(self._file, [asdict(one) for one in ordered])
            self.series = {one.uid: one for one in ordered}


def _slices_in(instance: Match) -> int:
    if "LOCALIZER" in values(instance, "ImageType") or text(instance, "SOPClassUID").startswith(CAPTURES):
        return 0
    return int(frames) if (frames := text(instance, "NumberOfFrames")).isdecimal() else 1
