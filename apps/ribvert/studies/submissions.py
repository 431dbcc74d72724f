"""From a file that an annotator sent to new versions of a scan's labels, or to a refusal that keeps the file."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ribvert.errors import ArchiveError, ConflictError, InputError
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import Bodies, served_for, sort_scene
from ribvert.imaging.reader import read_volume
from ribvert.imaging.scan import Scan
from ribvert.studies.folder import Studies
from ribvert.studies.labels import Label, checked_text
from ribvert.studies.publishing import publish, reading_of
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


def restore_version(studies: Studies, name: str, tag: str, version: int, by: str) -> Label:
    """It goes to the scan's archive again, so that the newest there is the one that stands."""
    labels = studies.labels(name)
    old, extra = labels.get(tag, version), {}
    with studies.lock(f"labels of {name}"):
        if studies.remote:
            sent, parts = Submission(scan=name, file=old.file, by=old.by), [Understood(tag, old.file, [])]
            extra = publish(studies, sent, parts, studies.scans.read(name))
        return labels.restore(tag, version, by, **extra)


def is_unreviewed(studies: Studies, submission: Submission, part: Understood) -> bool:
    """Whether it is a result of the model's, for which nobody has vouched."""
    if not part.file or submission.confirmed:
        return False
    results = studies.served(submission.scan, part.tag)
    with suppress(InputError):  # the model has none
        own_results = Results(studies, part.tag)
        if known := own_results.known(submission.scan) if results else own_results.get(submission.scan):
            results.append(known[0])
    if part.tag == "ribs":
        own = read_volume(part.file)[0]
        return any(np.array_equal(own, read_volume(one)[0]) for one in results)
    return any(sorted(_places(part.file)) == sorted(_places(one)) for one in results)


def seg_faults(studies: Studies, name: str, scan: Scan, part: Understood) -> Iterator[str]:
    """A rib painted for another purpose must not teach that the rest are none, and some viewers mirror SEGs."""
    assert part.file
    with suppress(InputError):  # the model has nothing to compare with
        if part.tag == "ribs":
            own, models = (read_volume(one)[0] for one in (part.file, Results(studies, "ribs").get(name)[0]))
            if np.count_nonzero((own > 0) & (models > 0)) < np.count_nonzero(models) / 2:
                yield "it marks under half of the rib that the model finds"
        elif part.tag == "fractures":
            Results(studies, "fractures").get(name)
            reading = reading_of(studies, name, {"fractures": part.file}, scan)
            if any(one not in reading.placed for one in reading.marks if one.verdict == "accepted"):
                yield "a fracture lies on no rib"


def read_bodies(markups: Path) -> Bodies:
    return sort_scene(read_rois(markups)).bodies or {}


def scan_id_in(markups: Path) -> str:
    """That of the scan for which the last of them were served, or the empty string."""
    return ["", *served_for(read_rois(markups))][-1]


def _accepted(studies: Studies, submission: Submission, read: Callable[[str], Scan], scratch: Path) -> list[Understood]:
    try:
        checked_text("annotator's name", submission.by)
        parts = list(_meant(list(understand(studies, submission, read(submission.scan), scratch)), studies, submission))
    except InputError as error:
        _refuse(studies, error, submission)
    if any(is_unreviewed(studies, submission, part) for part in parts):
        raise ConflictError("Nothing was corrected: this is the model's own result.")
    if submission.extension == ".dcm":
        parts[0].faults.extend(seg_faults(studies, submission.scan, read(submission.scan), parts[0]))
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
