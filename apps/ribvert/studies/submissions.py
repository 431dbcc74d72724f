"""From a file that an annotator sent to new versions of a scan's labels, or to a refusal that keeps the file."""

import filecmp
import functools
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.errors import InputError
from ribvert.formats.itk_snap import EXACT, read_landmarks
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import Bodies, Scene, sort_scene
from ribvert.formats.segments import read_label_map, read_ribs
from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan
from ribvert.studies.checks import landmark_faults, rib_faults
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES, Label, checked_text
from ribvert.studies.scans import EXTENSIONS, check_name, extension_of

BY_CONTENT = ("", "final")  # the tags that leave the task to us
OUTSIDE = 0.1  # how far past the scan a point may lie, as a share of its longest side


@dataclass(frozen=True, kw_only=True)
class Submission:
    scan: str
    file: Path
    by: str
    tag: str = ""
    label_info: Any = None
    last_run: str = ""  # the model whose result the annotator last asked for
    exported: Bodies = field(default_factory=dict)  # what an ITK-SNAP label image was drawn from


@dataclass(frozen=True)
class Understood:
    tag: str
    file: Path | None  # in our own form
    faults: list[str]


def submit(
    studies: Studies, *submissions: Submission, last_check: Callable[[], None] = lambda: None
) -> dict[str, Label]:
    """The new version of each tag, from files for one scan. If one is refused, none is stored.

    A label that goes against anatomy is refused once, and held if it comes again. No other label of the scan can
    arrive between `last_check` and the storing.
    """
    read = functools.cache(studies.scans.read)
    with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
        parts = [(one, part) for one in submissions for part in _accepted(studies, one, read, Path(scratch))]
        with studies.lock(f"labels of {submissions[0].scan}"):
            last_check()
            return {part.tag: add_version(studies, one, part) for one, part in parts}


def _accepted(studies: Studies, submission: Submission, read: Callable[[str], Scan], scratch: Path) -> list[Understood]:
    faults: list[str] = []
    try:
        checked_text("annotator's name", submission.by)
        parts = list(_meant(list(understand(submission, read(submission.scan), scratch)), studies, submission))
        faults = [fault for part in parts for fault in part.faults]
        if faults and not _was_refused(studies, submission, faults):
            raise InputError(
                f"Check the label: {'; '.join(faults)}. If it is right, submit it again as it is, "
                "and it will be stored to train on once a reviewer approves it."
            )
    except InputError as error:
        record = {"scan": submission.scan, "reason": str(error), "faults": faults, **_record(submission)}
        kept = studies.refused.append(record, {_sent_as(submission): submission.file})
        raise type(error)(f"{error} The file is kept in labels/refused/{kept.folder.name}.") from error
    return parts


def add_version(studies: Studies, submission: Submission, part: Understood, **extra: Any) -> Label:
    record = {**_record(submission), "problems": part.faults, **extra}
    return studies.labels(submission.scan).add(part.tag, submission.file, _sent_as(submission), part.file, record)


def understand(submission: Submission, scan: Scan, scratch: Path) -> Iterator[Understood]:
    file, tag = submission.file, submission.tag
    check_name("tag", tag or "final")
    if file.name.lower().endswith(".json"):
        yield from _from_scene(_scene(submission), scan, scratch)
    elif not extension_of(file.name):
        raise InputError(f"A label's file name must end in one of .json, {', '.join(EXTENSIONS)}.")
    elif tag in (*BY_CONTENT, "ribs"):
        ribs = read_ribs(file, scan.grid, submission.label_info)
        write_label_map(ribs, scan.grid, scratch / FILES["ribs"])
        yield Understood("ribs", scratch / FILES["ribs"], list(rib_faults(ribs, scan.grid)))
    elif tag == "vertebrae":
        yield from _from_scene(Scene(None, read_landmarks(file, scan.grid, submission.exported)), scan, scratch)
    elif tag == "fractures":
        raise InputError("Fractures are submitted as ROIs in a markups file, not as a label map.")
    else:  # a client's own tag: kept, and never trained on
        read_label_map(file, scan.grid)
        yield Understood(tag, None, [])


def read_bodies(markups: Path) -> Bodies:
    return sort_scene(read_rois(markups)).bodies or {}


def scan_id_in(markups: Path) -> str:
    """That of the scan for which the last of them were served, or the empty string."""
    notes = " ".join(one.description for one in read_rois(markups) if one.label.startswith("task:"))
    return str(["", *re.findall(r'"scan_id": "(\w+)"', notes)][-1])


def exported_beside(label_image: Path) -> Bodies:
    return read_bodies(exact) if (exact := label_image.with_name(EXACT)).exists() else {}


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


def _scene(submission: Submission) -> Scene:
    tag = submission.tag
    if tag not in (*BY_CONTENT, "fractures", "vertebrae"):
        raise InputError(f"Markups hold fractures or vertebrae, and cannot have the tag {tag!r}.")
    rois = read_rois(submission.file)
    # With every ROI deleted, the hidden one too, only what was last run shows that "no fractures" is meant.
    scene = sort_scene(rois, expect_boxes=tag == "fractures" or (not rois and submission.last_run == "fractures"))
    scene = Scene(None if tag == "vertebrae" else scene.boxes, None if tag == "fractures" else scene.bodies)
    if scene.boxes is None and scene.bodies is None:
        raise InputError("There are no boxes or landmarks. To say that there are no fractures, run that model first.")
    return scene


def _from_scene(scene: Scene, scan: Scan, scratch: Path) -> Iterator[Understood]:
    if scene.boxes is not None:
        if scan.is_picture:
            raise InputError("A picture takes landmarks and no fracture boxes: label each point as 'L1 AS'.")
        _check_inside({one.label: one.center[None] for one in scene.boxes}, scan)
        write_boxes(scene.boxes, scratch / FILES["fractures"], scan.fingerprint())
        yield Understood("fractures", scratch / FILES["fractures"], [])
    if scene.bodies is not None:
        _check_inside(scene.bodies, scan)
        write_bodies(scene.bodies, scratch / FILES["vertebrae"], scan.fingerprint())
        faults = list(landmark_faults(scene.bodies, in_patient=not scan.is_picture))
        yield Understood("vertebrae", scratch / FILES["vertebrae"], faults)


def _check_inside(named: Mapping[str, Points], scan: Scan) -> None:
    reach_mm = OUTSIDE * np.max(scan.grid.spacing_mm * scan.grid.shape)
    if outside := [name for name, points in named.items() if scan.grid.depth_mm(points).min() < -reach_mm]:
        raise InputError(f"{outside[0]!r} lies outside the scan, so it may be left over from another one.")


def _was_refused(studies: Studies, submission: Submission, faults: list[str]) -> bool:
    return any(
        (entry.record["scan"], entry.record["faults"]) == (submission.scan, faults)
        and (kept := entry.folder / _sent_as(submission)).exists()
        and filecmp.cmp(kept, submission.file, shallow=False)
        for entry in reversed(studies.refused.entries())
    )


def _record(submission: Submission) -> dict[str, Any]:
    return {"by": submission.by, "label_info": submission.label_info}


def _sent_as(submission: Submission) -> str:
    return f"sent{extension_of(submission.file.name, (*EXTENSIONS, '.json'))}"
