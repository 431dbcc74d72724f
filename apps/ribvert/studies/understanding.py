"""What a file that an annotator sent says, as labels in our own form."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.formats.dicom.seg_reader import read_seg
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import Roi, read_rois
from ribvert.formats.scene import Scene, served_for, sort_scene
from ribvert.formats.segments import Segments, painted_task, read_label_map, read_segments, rib_map, scene_of
from ribvert.imaging.dicom.picture import Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan
from ribvert.studies.checks import block_faults, landmark_faults, rib_faults
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES
from ribvert.studies.results import Results
from ribvert.studies.scans import EXTENSIONS, check_name, extension_of
from ribvert.studies.segs import is_correction, open_dicom

BY_CONTENT = ("", "final")  # the tags that leave the task to us
LABEL_EXTENSIONS = (".json", ".dcm", *EXTENSIONS)
OUTSIDE = 0.1  # how far past the scan a point may lie, as a share of its longest side


@dataclass(frozen=True, kw_only=True)
class Submission:
    scan: str
    file: Path
    by: str
    tag: str = ""
    label_info: Any = None
    last_run: str = ""  # the model whose result the annotator last asked for
    confirmed: bool = True  # that it counts even if it is the model's own result
    drawn_from: Sequence[Path] = ()  # markups that a label map may show, beside those that the folder knows

    @property
    def extension(self) -> str:
        return extension_of(self.file.name, LABEL_EXTENSIONS)


@dataclass(frozen=True)
class Understood:
    tag: str
    file: Path | None  # in our own form
    faults: list[str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.file.read_bytes() if self.file else b"").hexdigest()


def understand(studies: Studies, submission: Submission, scan: Scan, scratch: Path) -> Iterator[Understood]:
    file, tag = submission.file, submission.tag
    check_name("tag", tag or "final")
    if not submission.extension:
        raise InputError(f"A label's file name must end in one of {', '.join(LABEL_EXTENSIONS)}.")
    if submission.extension == ".json":
        rois, own = read_rois(file), scan.fingerprint()
        for part in from_scene(_scene(submission, rois), scan, scratch):
            if not all(studies.scans.is_same(own, one) for one in served_for(rois, part.tag)):
                part.faults.append(f"its {part.tag} come from the model's result for another scan")
            yield part
        return
    if tag not in (*BY_CONTENT, *FILES) and submission.extension != ".dcm":  # kept, and never trained on
        read_label_map(file, scan.grid)
        yield Understood(tag, None, [])
        return
    expected = "" if tag in BY_CONTENT else tag
    if submission.extension == ".dcm":
        segments = _from_dicom(file, scan, studies.scans.source(submission.scan, studies.scans.place(submission.scan)))
    else:
        segments = read_segments(file, scan.grid, submission.label_info, expected)
    if (task := painted_task(segments, expected) or expected or "ribs") == "ribs":
        yield from_rib_map(rib_map(segments, scan.grid), scan, scratch)
    else:
        known = [sort_scene(read_rois(one)) for one in _shown(studies, submission, task)]
        scene = scene_of(segments, task, scan.grid, known)
        yield from from_scene(scene, scan, scratch, list(block_faults(scene.boxes or ())))


def from_rib_map(ribs: NDArray[np.uint8], scan: Scan, scratch: Path) -> Understood:
    write_label_map(ribs, scan.grid, scratch / FILES["ribs"])
    return Understood("ribs", scratch / FILES["ribs"], list(rib_faults(ribs, scan.grid)))


def _from_dicom(file: Path, scan: Scan, source: Path | Series | Picture) -> Segments:
    if not is_correction(dataset := open_dicom(file)):
        raise InputError("The DICOM object is no correction: it needs segments with our names, marked as MANUAL.")
    return [
        (one.name, one.voxels) for one in read_seg(dataset, scan.grid, source if isinstance(source, Series) else None)
    ]


def _shown(studies: Studies, submission: Submission, task: str) -> list[Path]:
    """The markups that the annotator's label map may have been drawn from, the likeliest first."""
    name = submission.scan
    labels = [one.file for one in studies.labels(name).versions(task)[:-4:-1]]
    known = Results(studies, task).known(name)
    return [*submission.drawn_from, *studies.served(name, task), *labels, *([known[0]] if known else [])]


def _scene(submission: Submission, rois: Sequence[Roi]) -> Scene:
    tag = submission.tag
    if tag not in (*BY_CONTENT, "fractures", "vertebrae"):
        raise InputError(f"Markups hold fractures or vertebrae, and cannot have the tag {tag!r}.")
    # With every ROI deleted, the hidden one too, only what was last run shows that "no fractures" is meant.
    scene = sort_scene(rois, expect_boxes=tag == "fractures" or (not rois and submission.last_run == "fractures"))
    scene = Scene(None if tag == "vertebrae" else scene.boxes, None if tag == "fractures" else scene.bodies)
    if scene.boxes is None and scene.bodies is None:
        raise InputError("There are no boxes or landmarks. To say that there are no fractures, run that model first.")
    return scene


def from_scene(scene: Scene, scan: Scan, scratch: Path, box_faults: Sequence[str] = ()) -> Iterator[Understood]:
    if scene.boxes is not None:
        if scan.is_picture:
            raise InputError("A picture takes landmarks and no fracture boxes: label each point as 'L1 AS'.")
        _check_inside({one.label: one.center[None] for one in scene.boxes}, scan)
        write_boxes(scene.boxes, scratch / FILES["fractures"], scan.fingerprint())
        yield Understood("fractures", scratch / FILES["fractures"], list(box_faults))
    if scene.bodies is not None:
        _check_inside(scene.bodies, scan)
        write_bodies(scene.bodies, scratch / FILES["vertebrae"], scan.fingerprint())
        faults = list(landmark_faults(scene.bodies, in_patient=not scan.is_picture))
        yield Understood("vertebrae", scratch / FILES["vertebrae"], faults)


def _check_inside(named: Mapping[str, Points], scan: Scan) -> None:
    reach_mm = OUTSIDE * np.max(scan.grid.spacing_mm * scan.grid.shape)
    if outside := [name for name, points in named.items() if scan.grid.depth_mm(points).min() < -reach_mm]:
        raise InputError(f"{outside[0]!r} lies outside the scan, so it may be left over from another one.")
