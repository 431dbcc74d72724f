"""Working through many scans, so that one that fails does not stop the rest."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pydicom.dataset import Dataset
from tqdm import tqdm

from ribvert.analysis import analyze, checked_tasks, checked_threshold, serving_weights
from ribvert.cli.common import say
from ribvert.errors import InputError
from ribvert.findings import Findings
from ribvert.formats.results import ResultsFolder
from ribvert.fractures.finding import CAVEAT
from ribvert.imaging.dicom.picture import Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.picture import in_own_units
from ribvert.imaging.reader import Source, list_scans, read_scan
from ribvert.imaging.scan import Scan
from ribvert.ribs.cage import NUMBERING
from ribvert.vertebrae import finding as vertebrae
lazy from ribvert.formats.dicom.export import dicom_objects
lazy from ribvert.review.reading import Reading
lazy from ribvert.review.report import write_report

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


def analyze_all(
    paths: Sequence[Path],
    out: Path,
    tasks: Sequence[str] | None,
    threshold: float | None,
    studies: str | None,
    report: bool,
    dicom: bool,
) -> bool:
    """Report results and warnings on standard output and failures on standard error. True if nothing failed."""
    run = partial(analyze, tasks=checked_tasks(tasks), fracture_threshold=checked_threshold(threshold), studies=studies)
    serving_weights(studies)  # a mistyped folder is refused once, and not for each scan
    try:
        results = ResultsFolder(out)
    except OSError as error:
        raise InputError(f"The output folder {out} cannot be made: {error.strerror}.") from error
    warnings.filterwarnings("ignore", module="pydicom")  # they quote header values

    failures: list[str] = []
    for count, path in enumerate(paths, start=1):
        with _reporting(str(path), failures):
            scans = list_scans(path)
            for name, source in scans:
                with _reporting(str(path) if len(scans) == 1 else f"{path} ({name})", failures):
                    scan, findings = _with_progress(run, source, f"[{count}/{len(paths)}] {name}")
                    objects, obstacles = _as_dicom(source, scan, findings) if dicom else ({}, [])
                    folder = results.add(
                        name, findings, partial(_report, scan, findings, name) if report else None, objects
                    )
                    _summarise(folder, findings.warned(*(f"No DICOM was written. {one}" for one in obstacles)))
                    del scan, findings, objects  # before the next is read
    return not failures


def _with_progress(run: Callable[..., Findings], source: Source, title: str) -> tuple[Scan, Findings]:
    with tqdm(total=100, desc=title, bar_format=BAR, leave=False, disable=None) as bar:
        scan = read_scan(source)
        return scan, run(scan, progress=lambda done: bar.update(int(100 * done) - bar.n))


def _report(scan: Scan, findings: Findings, name: str, path: Path) -> None:
    write_report(scan, findings, path, os.fsencode(name).decode(errors="replace"))


def _as_dicom(source: Source, scan: Scan, findings: Findings) -> tuple[dict[str, Dataset], list[str]]:
    """The objects by file name, or else why there are none."""
    if not isinstance(source, Series | Picture):
        return {}, ["The scan is not DICOM, so there are no images to refer to."]
    reading = Reading(grid=in_own_units(scan).grid, units=scan.units).with_result(findings.to_dict(), findings.tasks)
    label_map = findings.cage.label_map if findings.cage else None
    try:
        objects = dicom_objects(source, reading, findings.tasks, label_map, scan.grid)
    except InputError as error:
        return {}, [str(error)]
    return objects, [] if objects else ["A segmentation cannot be empty."]


def _summarise(folder: Path, findings: Findings) -> None:
    count = len(findings.ribs)
    found = f"{count} rib{'s' * (count > 1)}, {NUMBERING[findings.rib_numbering]}" if count else "no ribs"
    lines = [
        f"{folder}: {found}" if findings.cage else f"{folder}:",
        *_fracture_lines(findings),
        *_vertebra_lines(findings),
    ]
    lines += [f"  warning: {one}" for one in findings.warnings]
    for line in lines:
        say(line)


def _fracture_lines(findings: Findings) -> Iterator[str]:
    if not (wall := findings.chest_wall):
        return
    for one in findings.fractures:
        yield f"  fracture candidate: {one.rib.name}, {one.sector}, {one.type}, score {one.score:.2f}"
    score = f"provisional RibScore {'at least ' * wall.lower_bound}{wall.ribscore}"
    summary = score if findings.fractures else "no candidates above the threshold"
    yield f"  fractures: {summary}. {CAVEAT}"


def _vertebra_lines(findings: Findings) -> Iterator[str]:
    if not findings.vertebrae:
        return
    for count, one in enumerate(findings.vertebrae, start=1):
        if one.genant_grade:
            yield f"  vertebral deformity: {one.level or f'body {count}'}, {one.deformity}"
    levels = [one.level for one in findings.vertebrae if one.level]
    parts = [f"{len(findings.vertebrae)} measured", f"{levels[0]} to {levels[-1]}" if levels else "not named"]
    angles = findings.lordosis_degrees.items()
    parts += [f"lordosis {name.replace('_', '-')} {angle:.0f} degrees" for name, angle in angles if angle is not None]
    yield f"  vertebrae: {', '.join(parts)}. {vertebrae.CAVEAT}"


@contextmanager
def _reporting(scan: str, failures: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 (whatever one scan does, the others still run)
        failures.append(scan)
        line = " ".join(f"{scan}: {_cause(error)}".splitlines())
        print("".join(one if one.isprintable() else repr(one)[1:-1] for one in line), file=sys.stderr)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this scan."
    if isinstance(error, OSError) and error.strerror:
        return f"A file could not be read or written: {error.strerror}."
    return f"ribvert failed on this scan ({type(error).__name__}: {error}); `ribvert.analyze` in Python shows where."
