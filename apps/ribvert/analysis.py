"""From a scan to its findings. The command, the server and the Python API all come through here."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ribvert.archive.home import folder_of
from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.fractures.finding import THICKEST_SLICE_MM
from ribvert.imaging.geometry import X
from ribvert.imaging.hounsfield import NotHounsfieldError, as_hounsfield
from ribvert.imaging.reader import Source, read_scan
from ribvert.imaging.scan import Scan
from ribvert.learning.versions import Versions, Weights, shipped
from ribvert.ribs.cage import Rib, RibCage
from ribvert.ribs.shifting import counted_from, shifted_cage
from ribvert.vertebrae.suitability import check_suitable

# So that a refusal need not wait for torch.
lazy from ribvert.fractures import pipeline as fractures
lazy from ribvert.ribs import pipeline as ribs
lazy from ribvert.vertebrae import pipeline as vertebrae

TIME_SHARES = {"ribs": 3, "fractures": 2, "vertebrae": 2}  # in the order in which they run
TASKS = tuple(TIME_SHARES)
COARSE_MM = 6.0
LOWEST_THRESHOLD = 0.2  # below this, nearly every stretch of rib is a candidate
CHEST_WIDTH_MM = 200.0  # no sagittal MR of the spine is this wide
Progress = Callable[[float], None]


@dataclass(frozen=True, kw_only=True)
class Shifts:
    """What an annotator adds to the models' counts. Positive is towards the feet: rib 5 becomes 6, and L1 L2."""

    left: int = 0
    right: int = 0
    levels: int = 0
    # Where to begin a count that the scan gives no anchor for.
    top_rib: int | None = None
    top_level: str | None = None


NO_SHIFTS = Shifts()


def analyze(
    path_or_image: Source,
    tasks: Iterable[str] | None = None,
    *,
    fracture_threshold: float | None = None,
    studies: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Findings:
    """Analyse one scan: a file, a DICOM folder or zip, or a SimpleITK or nibabel image.

    With no `tasks`, all that suit the scan run. `fracture_threshold` is the lowest score to report, if not the
    model's own. With a `studies` folder, the weights that serve there run in place of the shipped ones. `progress` is
    called with the fraction done. Input that cannot be used raises `InputError`.
    """
    asked, threshold = checked_tasks(tasks), checked_threshold(fracture_threshold)
    return analyze_with(serving_weights(studies), read_scan(path_or_image), asked, threshold, progress=progress)


def serving_weights(studies: str | os.PathLike[str] | None) -> dict[str, Weights]:
    if (folder := None if studies is None else folder_of(studies)) and not folder.is_dir():
        raise InputError(f"The studies folder {folder} does not exist.")
    return {task: Versions(folder, task).serving() if folder else shipped(task) for task in TASKS}


def load_models(weights: Mapping[str, Weights]) -> None:
    """Ahead of their first use."""
    for task, pipeline in zip(TASKS, (ribs, fractures, vertebrae), strict=True):
        pipeline.stored_model(weights[task].folder)


def analyze_with(
    weights: Mapping[str, Weights],
    scan: Scan,
    asked: tuple[str, ...] | None,
    threshold: float | None = None,
    shifts: Shifts = NO_SHIFTS,
    progress: Progress | None = None,
    cage: RibCage | None = None,
) -> Findings:
    """`analyze`, for a scan that has been read, with each task's weights chosen. A `cage` is what they found before."""
    scan_id = scan.fingerprint()  # as it was read, which is how a studies folder knows it
    scan, is_ct, chosen = prepared(scan, checked_tasks(asked))
    shares = np.cumsum([0, *(TIME_SHARES[task] for task in chosen)])

    def report(task: str) -> Progress:
        start, end = (shares[chosen.index(task) :][:2] / shares[-1]).tolist()
        return lambda done: progress(start + (end - start) * done) if progress else None

    findings = Findings(
        tasks=chosen,
        scan_id=scan_id,
        grid=scan.grid,
        units=scan.units,
        # In a CT, vertebrae get their levels from the ribs.
        weights={task: weights[task].name for task in TASKS if task in chosen or (task == "ribs" and is_ct)},
        warnings=scan.warnings,
    )
    if "ribs" in chosen:
        findings = _with_ribs(findings, scan, cage or _cage(scan, weights["ribs"].folder, shifts, report("ribs")))
    if "fractures" in chosen:
        findings = _with_fractures(findings, scan, weights["fractures"].folder, threshold, report("fractures"))
    if "vertebrae" in chosen:
        findings = _with_vertebrae(findings, scan, weights, is_ct, shifts)
    report(chosen[-1])(1.0)
    return findings


def prepared(scan: Scan, asked: tuple[str, ...] | None) -> tuple[Scan, bool, tuple[str, ...]]:
    """The scan, in Hounsfield units if it is a CT; whether it is; and the tasks to run, which it must suit."""
    scan, is_ct, chosen = _in_units(scan, asked)
    if "vertebrae" in chosen:
        check_suitable(scan, is_ct)
    if "fractures" in chosen and round(apart := scan.coarsest_mm, 2) > COARSE_MM:  # each step would look like a break
        why = f"Fractures need thinner slices: these are {apart:.3g} mm apart, and the limit is {COARSE_MM:g}."
        if asked:
            raise InputError(why)
        scan, chosen = scan.warned(f"Fractures were not sought. {why}"), ("ribs", "vertebrae")
    return scan, is_ct, chosen


def _in_units(scan: Scan, asked: tuple[str, ...] | None) -> tuple[Scan, bool, tuple[str, ...]]:
    try:
        return as_hounsfield(scan), True, asked or TASKS
    except NotHounsfieldError as refusal:
        unsure = asked is None and not scan.is_picture and scan.modality in (None, "CT")
        # A chest CT whose values are spoilt must not pass for an MR and so come back with no ribs.
        spoilt = scan.modality == "CT" or (refusal.windowed and np.ptp(scan.grid.corners()[:, X]) > CHEST_WIDTH_MM)
        if asked not in (None, ("vertebrae",)) or (unsure and spoilt):
            raise
        return scan.warned(f"Ribs and fractures were not sought. {refusal}") if unsure else scan, False, ("vertebrae",)


def _cage(scan: Scan, weights: Path, shifts: Shifts, progress: Progress) -> RibCage:
    cage = ribs.find_ribs(scan, progress, ribs.stored_model(weights))
    return shifted_cage(counted_from(cage, shifts.top_rib) if shifts.top_rib else cage, shifts.left, shifts.right)


def _with_ribs(findings: Findings, scan: Scan, cage: RibCage) -> Findings:
    if (spacing_mm := scan.coarsest_mm) > COARSE_MM:
        findings = findings.warned(
            f"Slices {spacing_mm:.3g} mm apart are coarse for ribs, so some may be missed or merged."
        )
    return replace(findings, cage=cage).warned(*cage.warnings)


def _with_fractures(
    findings: Findings, scan: Scan, weights: Path, threshold: float | None, progress: Progress
) -> Findings:
    assert findings.cage
    model = fractures.stored_model(weights)
    threshold = threshold or model.plan.threshold
    found = fractures.with_near_misses(scan, findings.cage, progress, model, threshold)
    if findings.ribs and round(spacing_mm := scan.coarsest_mm, 2) > THICKEST_SLICE_MM:
        findings = findings.warned(
            f"Fractures need thinner slices: these are {spacing_mm:.3g} mm apart, and above "
            f"{THICKEST_SLICE_MM} mm cracks and buckles are often missed."
        )
    return replace(
        findings,
        fractures=tuple(one for one in found if one.score >= threshold),
        near_misses=tuple(one for one in found if one.score < threshold),
        fracture_threshold=threshold,
    )


def _with_vertebrae(
    findings: Findings, scan: Scan, weights: Mapping[str, Weights], is_ct: bool, shifts: Shifts
) -> Findings:
    def roots_in(ct: Scan) -> Iterable[Rib]:
        return ribs.find_rib_roots(ct, ribs.stored_model(weights["ribs"].folder))

    model = vertebrae.stored_model(weights["vertebrae"].folder)
    with ThreadPoolExecutor(max_workers=1) as beside:  # each leaves a core idle for much of its time
        roots = beside.map(roots_in, [scan] if is_ct and not findings.cage else [])
        numbered = chain(findings.ribs, chain.from_iterable(roots))
        spine = vertebrae.find_vertebrae(
            scan, is_ct=is_ct, ribs=numbered, model=model, shift=shifts.levels, top=shifts.top_level
        )
    return replace(findings, spine=spine).warned(*spine.warnings)


def checked_threshold(threshold: Any) -> float | None:
    if threshold is None:
        return None
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    if not is_number or not LOWEST_THRESHOLD <= threshold <= 1:
        raise InputError(f"The fracture threshold must be a number from {LOWEST_THRESHOLD} to 1, got {threshold!r}.")
    return float(threshold)


def checked_tasks(tasks: Iterable[str] | None) -> tuple[str, ...] | None:
    """The tasks in the order in which they run. Fractures are sought along the ribs, so they bring those."""
    if tasks is None:
        return None
    names, choice = [tasks] if isinstance(tasks, str) else list(tasks), f"choose from: {', '.join(TASKS)}"
    for name in names:
        if name not in TASKS:
            raise InputError(f"There is no task called {name!r}; {choice}.")
    if not names:
        raise InputError(f"No task was given; {choice}.")
    return tuple(name for name in TASKS if name in names or (name == "ribs" and "fractures" in names))
