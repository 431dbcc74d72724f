"""From a scan to its findings. The command, the server and the Python API all come through here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.fractures.finding import THICKEST_SLICE_MM
from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.reader import Source, read_scan

TASKS = ("ribs", "fractures")
UNAVAILABLE_TASKS = ("vertebrae",)
COARSE_MM = 6.0
LOWEST_THRESHOLD = 0.2  # below this, nearly every stretch of rib is a candidate
RIBS_SHARE = 0.6  # of the time, when fractures follow


def analyze(
    path_or_image: Source,
    tasks: Iterable[str] | None = None,
    *,
    fracture_threshold: float | None = None,
    progress: Callable[[float], None] | None = None,
) -> Findings:
    """Analyse one scan: a file, a DICOM folder or zip, or a SimpleITK or nibabel image.

    With no `tasks`, all of them run. `fracture_threshold` is the lowest score to report, if not the model's own.
    `progress` is called with the fraction done. Input that cannot be used raises `InputError`.
    """
    chosen, threshold = checked_tasks(tasks), checked_threshold(fracture_threshold)
    report = progress or (lambda _: None)
    scan = as_hounsfield(read_scan(path_or_image))
    if (spacing_mm := scan.grid.spacing_mm.max()) > COARSE_MM:
        scan = scan.warned(f"Slices {spacing_mm:.3g} mm apart are coarse for ribs, so some may be missed or merged.")

    # A refusal need not wait for torch.
    from ribvert.fractures.pipeline import default_threshold, find_fractures
    from ribvert.ribs.pipeline import find_ribs

    share = RIBS_SHARE if "fractures" in chosen else 1
    cage = find_ribs(scan, lambda done: report(share * done))
    findings = Findings(tasks=chosen, scan_id=scan.fingerprint(), cage=cage, warnings=scan.warnings + cage.warnings)
    if "fractures" in chosen:
        threshold = threshold or default_threshold()
        fractures = find_fractures(scan, cage, lambda done: report(share + (1 - share) * done), threshold=threshold)
        findings = replace(findings, fractures=fractures, fracture_threshold=threshold)
        if cage.ribs and round(spacing_mm, 2) > THICKEST_SLICE_MM:
            warning = (
                f"Fractures need thinner slices: these are {spacing_mm:.3g} mm apart, and above "
                f"{THICKEST_SLICE_MM} mm cracks and buckles are often missed."
            )
            findings = replace(findings, warnings=(*findings.warnings, warning))
    report(1.0)
    return findings


def checked_threshold(threshold: Any) -> float | None:
    if threshold is None:
        return None
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    if not is_number or not LOWEST_THRESHOLD <= threshold <= 1:
        raise InputError(f"The fracture threshold must be a number from {LOWEST_THRESHOLD} to 1, got {threshold!r}.")
    return float(threshold)


def checked_tasks(tasks: Iterable[str] | None) -> tuple[str, ...]:
    """The tasks to run, in the order in which they run. Fractures are sought along the ribs, so those always run."""
    names = TASKS if tasks is None else [tasks] if isinstance(tasks, str) else list(tasks)
    choice = f"choose from: {', '.join(TASKS)}"
    for name in names:
        if name in UNAVAILABLE_TASKS:
            raise InputError(f"This version of ribvert has no model for {name}; {choice}.")
        if name not in TASKS:
            raise InputError(f"There is no task called {name!r}; {choice}.")
    if not names:
        raise InputError(f"No task was given; {choice}.")
    return tuple(name for name in TASKS if name in names or name == "ribs")
