"""From a file that an annotator sent to new versions of a scan's labels, or to a refusal that keeps the file."""

import functools
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ribvert.errors import ArchiveError, ConflictError, InputError
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import Bodies, sort_scene
from ribvert.imaging.reader import read_volume
from ribvert.imaging.scan import Scan
from ribvert.studies.folder import Studies
from ribvert.studies.labels import Label, checked_text
from ribvert.studies.publishing import publish
from ribvert.studies.results import Results
from ribvert.studies.understanding import Submission, Understood, understand


def submit(
    studies: Studies, *submissions: Submission, last_check: Callable[[], None] = lambda: None
) -> dict[str, Label]:
    """The new version of each tag, from files for one scan. If one is refused, or its archive fails, none is stored.

    A label that goes against anatomy is refused once, and held if it comes again. No other label of the scan can
    arrive between `last_check` and the storing.
    """
    read, name = functools.cache(studies.scans.read), submissions[0].scan
    with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
        try:
            parts = [(one, part) for one in submissions for part in _accepted(studies, one, read, Path(scratch))]
            with studies.lock(f"labels of {name}"):
                last_check()
                extra = publish(studies, submissions[0], [part for _, part in parts], read(name))
                return {part.tag: add_version(studies, one, part, **extra) for one, part in parts}
        except ArchiveError as error:
            _refuse(studies, ArchiveError(f"{error} Nothing is saved yet, so save again later."), *submissions)


def add_version(studies: Studies, submission: Submission, part: Understood, **extra: Any) -> Label:
    record = {**_record(submission), "problems": part.faults, **extra}
    return studies.labels(submission.scan).add(part.tag, submission.file, _sent_as(submission), part.file, record)


def is_unreviewed(studies: Studies, submission: Submission, part: Understood) -> bool:
    """Whether it is the model's own result, for which nobody has vouched."""
    if part.file and not submission.confirmed:
        with suppress(InputError):  # the model has none
            files = part.file, Results(studies, part.tag).get(submission.scan)[0]
            if part.tag == "ribs":
                return np.array_equal(read_volume(files[0])[0], read_volume(files[1])[0])
            return sorted(_places(files[0])) == sorted(_places(files[1]))
    return False


def read_bodies(markups: Path) -> Bodies:
    return sort_scene(read_rois(markups)).bodies or {}


def scan_id_in(markups: Path) -> str:
    """That of the scan for which the last of them were served, or the empty string."""
    notes = " ".join(one.description for one in read_rois(markups) if one.label.startswith("task:"))
    return str(["", *re.findall(r'"scan_id": "(\w+)"', notes)][-1])


def _accepted(studies: Studies, submission: Submission, read: Callable[[str], Scan], scratch: Path) -> list[Understood]:
    try:
        checked_text("annotator's name", submission.by)
        parts = list(_meant(list(understand(studies, submission, read(submission.scan), scratch)), studies, submission))
    except InputError as error:
        _refuse(studies, error, submission)
    if any(is_unreviewed(studies, submission, part) for part in parts):
        raise ConflictError("Nothing was corrected: this is the model's own result.")
    found = {"faults": [fault for part in parts for fault in part.faults], "digests": [part.digest for part in parts]}
    if found["faults"] and not _was_refused(studies, {"scan": submission.scan, **found}):
        advice = (
            "If it is right, submit it again as it is, and it will be stored to train on once a reviewer approves it."
        )
        _refuse(studies, InputError(f"Check the label: {'; '.join(found['faults'])}. {advice}"), submission, **found)
    return parts


def _refuse(studies: Studies, error: Exception, *submissions: Submission, **found: Any) -> NoReturn:
    for one in submissions:
        record = {"scan": one.scan, "reason": str(error), "faults": [], **found, **_record(one)}
        kept = studies.refused.append(record, {_sent_as(one): one.file})
    raise type(error)(f"{error} The file is kept in labels/refused/{kept.folder.name}.") from error


def _meant(parts: list[Understood], studies: Studies, submission: Submission) -> Iterator[Understood]:
    """Boxes and landmarks come in one file, and those that only came along must not undo a label or its review."""
    main = submission.last_run if submission.last_run in [part.tag for part in parts] else parts[-1].tag
    for part in parts:
        earlier = studies.labels(submission.scan).versions(part.tag) if part.tag != main else []
        if earlier and part.file:
            new, old = (_places(file) for file in (part.file, earlier[-1].file))
            if new == old:
                continue
            if not new:
                yield replace(part, faults=[f"the scene has none of the {part.tag} that {earlier[-1].by} marked"])
                continue
        yield part


def _places(markups: Path) -> list[tuple[str, list[float]]]:
    rois = read_rois(markups)[:-1]
    return [(one.label, np.round([*one.center, *one.size, *one.axes.flat], 3).tolist()) for one in rois]


def _was_refused(studies: Studies, record: dict[str, Any]) -> bool:
    return any(record.items() <= entry.record.items() for entry in studies.refused.entries())


def _record(submission: Submission) -> dict[str, Any]:
    return {"by": submission.by, "label_info": submission.label_info}


def _sent_as(submission: Submission) -> str:
    return f"sent{submission.extension}"
