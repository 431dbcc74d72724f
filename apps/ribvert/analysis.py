"""From a scan to its findings. The command, the server and the Python API all come through here."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.imaging.hounsfield import as_hounsfield
from ribvert.imaging.reader import Source, read_scan

TASKS = ("ribs",)
UNAVAILABLE_TASKS = ("fractures", "vertebrae")
COARSE_MM = 6.0


def analyze(
    path_or_image: Source, tasks: Iterable[str] | None = None, *, progress: Callable[[float], None] | None = None
) -> Findings:
    """Analyse one scan: a file, a DICOM folder or zip, or a SimpleITK or nibabel image.

    With no `tasks`, all of them run. `progress` is called with the fraction done. Input that cannot be used raises
    `InputError`.
    """
    chosen = checked_tasks(tasks)
    scan = as_hounsfield(read_scan(path_or_image))
    if (spacing_mm := scan.grid.spacing_mm.max()) > COARSE_MM:
        scan = scan.warned(f"Slices {spacing_mm:.3g} mm apart are coarse for ribs, so some may be missed or merged.")

    from ribvert.ribs.pipeline import find_ribs  # a refusal need not wait for torch

    cage = find_ribs(scan, progress)
    return Findings(tasks=chosen, scan_id=scan.fingerprint(), cage=cage, warnings=scan.warnings + cage.warnings)


def checked_tasks(tasks: Iterable[str] | None) -> tuple[str, ...]:
    """The tasks to run, in the order in which they run."""
    names = TASKS if tasks is None else [tasks] if isinstance(tasks, str) else list(tasks)
    choice = f"choose from: {', '.join(TASKS)}"
    for name in names:
        if name in UNAVAILABLE_TASKS:
            raise InputError(f"This version of ribvert has no model for {name}; {choice}.")
        if name not in TASKS:
            raise InputError(f"There is no task called {name!r}; {choice}.")
    if not names:
        raise InputError(f"No task was given; {choice}.")
    return tuple(name for name in TASKS if name in names)
