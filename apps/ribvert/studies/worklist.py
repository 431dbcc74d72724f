"""Which scan an annotator gets next. No two annotators hold the same one."""

import random
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ribvert.analysis import TASKS
from ribvert.atomic import load_json, store_json
from ribvert.errors import InputError
from ribvert.studies.folder import Studies
from ribvert.studies.results import Results

Order = Literal["doubt", "first", "shuffled", "labelled"]
HOLD_S = 4 * 3600


@dataclass(frozen=True)
class Annotator:
    """Slicer gives everyone the same name until they change it, so their machine counts too."""

    name: str
    machine: str = ""

    @property
    def key(self) -> str:
        return f"{self.name}@{self.machine}"


@dataclass(frozen=True)
class Offer:
    scan: str
    reason: str
    task: str | None = None
    doubt: float | None = None
    labelled: bool = False
    returned_at: float = 0  # when a reviewer returned it to this annotator


class Worklist:
    """One process hands out the scans. What it has handed out survives a restart."""

    def __init__(self, studies: Studies) -> None:
        self._studies, self._lock, self._file = studies, threading.Lock(), studies.scratch / "handed.json"
        state = load_json(self._file, {})
        self._handed: dict[str, dict[str, Any]] = state.get("handed", {})  # by scan: to whom and when
        self._open: dict[str, dict[str, Any]] = state.get("open", {})  # by annotator: the scan that they have

    def next(
        self, order: Order, tasks: Collection[str], who: Annotator, only: str = "", archived: bool = False
    ) -> Offer | None:
        """What was sent back to them comes first. A scan that was passed over comes again after all the others.

        With `archived` it is one of the archive's, as OHIF can open no other.
        """
        offers = self._returned(tasks, who) + self._offers(order, tasks) if not only else [self._named(only)]
        if archived:
            places = self._studies.scans.places()
            offers = [one for one in offers if only or places[one.scan].series]
        labelled = self._studies.labelled(quick=True)
        with self._lock:
            now = time.time()
            self._handed = {scan: one for scan, one in self._handed.items() if now - one["at"] < HOLD_S}
            free = [one for one in offers if not self._holder(one, who)]
            if only and not free:
                raise InputError(f"{self._holder(offers[0], who).rpartition('@')[0]} has {only!r} open.")
            if offer := min(free, key=lambda one: self._passed_over(one, who), default=None):
                self._handed[offer.scan] = {"to": who.key, "at": now}
                self._opened(
                    who, {"scan": offer.scan, "labelled": labelled[offer.scan].tags() if offer.scan in labelled else []}
                )
        return offer

    def uploaded(self, who: Annotator, name: str, stored_as: str) -> None:
        """The plugin goes on calling a scan by the name that it gave, whatever it was stored as."""
        with self._lock:
            self._opened(who, {"scan": stored_as, "called": name})

    def meant(self, who: Annotator, name: str) -> str:
        own = self._open.get(who.key, {})
        return str(own["scan"]) if own.get("called") == name else name

    def reopened(self, who: Annotator, name: str, task: str) -> bool:
        """Whether the scan had this label when they were handed it."""
        own = self._open.get(who.key, {})
        return bool(own.get("scan") == name and task in own.get("labelled", ()))

    def submitted(self, name: str) -> None:
        with self._lock:
            if name in self._handed:
                self._handed[name]["done"] = True
                self._save()

    def _opened(self, who: Annotator, what: dict[str, Any]) -> None:
        self._open[who.key] = what
        self._save()

    def _save(self) -> None:
        store_json(self._file, {"handed": self._handed, "open": self._open})

    def _named(self, name: str) -> Offer:
        return Offer(name, "asked for by name", labelled=bool(self._studies.labels(name).tags()))

    def _holder(self, offer: Offer, who: Annotator) -> str:
        """Who else has the scan open. Its label is free to be looked at once it has been submitted or sent back."""
        last = self._handed.get(offer.scan)
        if not last or last["to"] == who.key or self._open.get(last["to"], {}).get("scan") != offer.scan:
            return ""
        return "" if (offer.labelled and last.get("done")) or last["at"] < offer.returned_at else str(last["to"])

    def _passed_over(self, offer: Offer, who: Annotator) -> float:
        """When it was last handed out to no avail, or 0. A label that others opened is still new to this annotator."""
        last = self._handed.get(offer.scan)
        counts = (
            last
            and not last.get("done")
            and last["at"] >= offer.returned_at
            and (last["to"] == who.key or not offer.labelled)
        )
        return last["at"] if last and counts else 0

    def _returned(self, tasks: Collection[str], who: Annotator) -> list[Offer]:
        offers = []
        for name, task, label in self._studies.latest(quick=True):
            if task in tasks and label.assignee == who.name:
                reason = f"{task} {label.state.replace('_', ' ')} by {label.review['by']}: {label.review['comment']}"
                at = datetime.fromisoformat(label.review["at"]).timestamp()
                offers.append(Offer(name, reason.rstrip(": "), task, labelled=True, returned_at=at))
        return offers

    def _offers(self, order: Order, tasks: Collection[str]) -> list[Offer]:
        latest = [one for one in self._studies.latest(quick=True) if one[1] in tasks]
        if order == "labelled":  # those that await review first, and then the oldest
            latest.sort(key=lambda one: (bool(one[2].review), one[2].entry.record["at"]))
            return [
                Offer(name, f"{task} {one.state.replace('_', ' ')}", task, labelled=True) for name, task, one in latest
            ]
        offers = ranked(self._studies, tasks, {name for name, _, _ in latest})
        if order == "doubt":
            return offers
        names = sorted(one.scan for one in offers)
        if order == "shuffled":
            return [Offer(name, "drawn at random") for name in random.sample(names, len(names))]
        return [Offer(name, "the first with no label") for name in names]


def ranked(studies: Studies, tasks: Collection[str], but: Collection[str]) -> list[Offer]:
    """By the highest doubt among the tasks, and then those not yet scored. A scan that suits none is left out."""
    results, offers = {task: Results(studies, task) for task in TASKS if task in tasks}, []
    for name, place in studies.scans.places().items():
        if name in but:
            continue
        known = {task: own.summary(name, place) for task, own in results.items()}
        scored = [(one["score"], task, one["reason"]) for task, one in known.items() if one and "score" in one]
        if scored:
            score, task, reason = max(scored)
            offers.append(Offer(name, reason, task, score))
        elif None in known.values():
            offers.append(Offer(name, "not scored yet"))
    return sorted(offers, key=lambda one: 1 if one.doubt is None else -one.doubt)
