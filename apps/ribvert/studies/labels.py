"""Every label of one scan: for each tag its versions, and what reviewers said of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ribvert.errors import InputError, NotFoundError
from ribvert.journal import Entry, Journal
from ribvert.studies.scans import check_name

FILES = {"ribs": "ribs.nii.gz", "fractures": "fractures.mrk.json", "vertebrae": "vertebrae.mrk.json"}
DECISIONS = {"approve": "approved", "send_back": "sent_back", "reassign": "reassigned"}
RETURNED = ("sent_back", "reassigned")
MAX_TEXT = 2_000


@dataclass(frozen=True)
class Label:
    entry: Entry
    review: Mapping[str, Any]  # the last one of this version, or empty

    @property
    def version(self) -> int:
        return self.entry.number

    @property
    def by(self) -> str:
        return str(self.entry.record["by"])

    @property
    def scan_id(self) -> str:
        return ScanLabels(self.entry.folder.parents[1]).scan_id

    @property
    def file(self) -> Path:
        """In our own form, if its tag is a task."""
        return self.entry.folder / FILES.get(self.entry.folder.parent.name, self.sent.name)

    @property
    def sent(self) -> Path:
        """The bytes that the client sent."""
        return self.entry.folder / str(self.entry.record["sent"])

    @property
    def state(self) -> str:
        if self.review:
            return DECISIONS[self.review["decision"]]
        return "held" if self.entry.record.get("problems") else "submitted"

    @property
    def assignee(self) -> str | None:
        """Who is to do it again."""
        return self.review.get("to") or self.review["author"] if self.state in RETURNED else None

    def summary(self) -> dict[str, Any]:
        known = {key: value for key, value in self.entry.record.items() if key not in ("label_info", "sent")}
        return {"version": self.version, "state": self.state, **known, "review": self.review or None}


@dataclass(frozen=True)
class ScanLabels:
    folder: Path

    @property
    def name(self) -> str:
        """That of the scan when it was first labelled."""
        return self.folder.name.rpartition("@")[0]

    @property
    def scan_id(self) -> str:
        return self.folder.name.rpartition("@")[2]

    def tags(self) -> list[str]:
        return sorted(one.name for one in self.folder.glob("[!.]*/") if Journal(one).entries())

    def versions(self, tag: str) -> list[Label]:
        """Oldest first."""
        check_name("tag", tag)
        entries = Journal(self.folder / tag).entries()
        reviews = {entry.record["version"]: entry.record for entry in self._reviews(tag).entries()}
        return [Label(entry, reviews.get(entry.number) or entry.record.get("review") or {}) for entry in entries]

    def get(self, tag: str, version: int | None = None) -> Label:
        """The latest, if no `version` is given."""
        found = [one for one in self.versions(tag) if version in (None, one.version)]
        if not found:
            raise NotFoundError(f"The scan has no {tag} label{f' of version {version}' * (version is not None)}.")
        return found[-1]

    def for_training(self, tag: str, approved_only: bool) -> Label | None:
        """The latest version, unless it is in doubt. With `approved_only`, later ones that await review are passed."""
        versions = [one for one in self.versions(tag) if one.review or not approved_only]
        return versions[-1] if versions and versions[-1].state in ("submitted", "approved") else None

    def add(self, tag: str, sent: Path, sent_as: str, own: Path | None, record: Mapping[str, Any]) -> Label:
        files = {sent_as: sent, FILES[tag]: own} if own else {sent_as: sent}
        entry = Journal(self.folder / tag).append(dict(record, sent=sent_as), files)
        return Label(entry, record.get("review") or {})

    def restore(self, tag: str, version: int, by: str, **extra: Any) -> Label:
        """An older version becomes the latest, as a copy with the same review."""
        old = self.get(tag, version)
        kept: dict[str, Any] = {
            key: old.entry.record[key] for key in ("label_info", "problems") if key in old.entry.record
        }
        record = dict(kept, by=checked_text("name", by), restores=version, review=old.review or None, **extra)
        return self.add(tag, old.sent, old.sent.name, old.file if tag in FILES else None, record)

    def review(
        self, tag: str, decision: str, by: str, comment: str = "", to: str = "", version: int | None = None
    ) -> Label:
        """A `version` makes sure that what is judged is what the reviewer saw."""
        latest = self.get(tag)
        if decision not in DECISIONS:
            raise InputError(f"The decision must be one of {', '.join(DECISIONS)}, got {decision!r}.")
        if version not in (None, latest.version):
            raise InputError(f"The latest {tag} label is version {latest.version}, not {version}: look at it first.")
        if decision == "send_back" and not comment.strip():
            raise InputError("A label that is sent back needs a comment that says what to change.")
        if decision == "reassign" and not to.strip():
            raise InputError("A label that is reassigned needs the name of its new annotator.")
        texts = {key: checked_text(key, text) for key, text in {"by": by, "comment": comment, "to": to}.items()}
        self._reviews(tag).append({"version": latest.version, "author": latest.by, "decision": decision, **texts})
        return self.get(tag, latest.version)

    def _reviews(self, tag: str) -> Journal:
        return Journal(self.folder / tag / "reviews")


def checked_text(kind: str, text: Any) -> str:
    if not isinstance(text, str) or len(text) > MAX_TEXT or text.encode(errors="replace").decode() != text:
        raise InputError(f"The {kind} must be text of at most {MAX_TEXT} characters.")
    return text.strip()
