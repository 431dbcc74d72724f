"""One evaluation: each chosen scan goes through the same steps as a user's request, and its rows are kept."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ribvert.analysis import LOWEST_THRESHOLD, analyze_with, serving_weights
from ribvert.atomic import load_json, store_json
from ribvert.errors import ArchiveError, InputError, SeriesError, cause_of
from ribvert.evaluation.bootstrap import RESAMPLES, Sample
from ribvert.findings import Findings
from ribvert.learning.store import PLAN, WEIGHTS, read_plan
from ribvert.learning.versions import Weights
from ribvert.scoring import fractures, ribs, vertebrae
from ribvert.scoring.exposure import exposure_of
from ribvert.scoring.report import Report
from ribvert.scoring.scorer import Case, Run, Scorer, Tables
from ribvert.scoring.selection import select
from ribvert.scoring.submission import write_submissions
from ribvert.studies.folder import Studies
from ribvert.studies.results import code_digest
from ribvert.studies.scans import digest

SCORERS: dict[str, Scorer] = {"ribs": ribs, "fractures": fractures, "vertebrae": vertebrae}
KEPT = ".scans"
WRITTEN = "written.json"  # what the last run made, so that none of it outlives the next


def evaluate(
    studies: Studies,
    task: str,
    out: Path,
    *,
    weights: int | Path | None = None,
    split: str | None = None,
    groups: Mapping[str, str] | None = None,
    lowest_score: float | None = LOWEST_THRESHOLD,
    resamples: int = RESAMPLES,
) -> Report:
    """`weights` is a version or a folder, if not those that serve. `groups` are by scan. It resumes from `out`.

    Fractures are sought down to `lowest_score`, or to the weights' own threshold if that is lower.
    """
    running = serving_weights(studies.folder) | ({} if weights is None else {task: _weights(studies, task, weights)})
    seen = {own: exposure_of(running[own].folder, own) for own in {"ribs", task}}
    chosen = select(studies, task, seen, split, groups or {})
    tables: Tables = defaultdict(list)
    if task == "fractures" and lowest_score:
        lowest_score = min(lowest_score, fractures.own_threshold(running[task]))
    makers = code_digest() + running["ribs"].name + running[task].name + read_plan(running[task].folder)
    kept, folders = _claim(out, digest(f"{task} {lowest_score if task == 'fractures' else None} {makers}")), {}
    for case in tqdm(chosen.cases, desc=task, unit="scan", leave=False, disable=None):
        folder = kept / digest(str(replace(case, patient="", group="")))
        try:
            rows = load_json(folder / "rows.json") or _measure(studies, task, running, lowest_score, case, folder)
        except Exception as error:  # whatever one scan does, the others still run
            if isinstance(error, ArchiveError) and not isinstance(error, SeriesError):
                raise
            chosen.failed[case.name] = cause_of(error)
            continue
        folders[case.name] = folder
        for table, own in rows.items():
            tables[table] += [{"scan": case.name, "patient": case.patient, "group": case.group, **row} for row in own]

    samples = defaultdict(lambda: Sample([]), {name: Sample(rows, resamples) for name, rows in tables.items()})
    title = f"{task}, with the weights {f'in {weights}' if isinstance(weights, Path) else running[task].name}"
    report = Report(title, SCORERS[task], samples, chosen)
    try:
        with _in_place_of_the_last(out):
            chosen.notes += write_submissions(chosen.cases, folders, out)
            report.write(out)
    except OSError as error:  # on Windows, a table that is open in a spreadsheet
        raise InputError(f"The tables in {out} cannot be written: {error.strerror}. Run again for them.") from error
    return report


@contextmanager
def _in_place_of_the_last(out: Path) -> Iterator[None]:
    for old in map(out.joinpath, load_json(out / KEPT / WRITTEN, ())):
        shutil.rmtree(old) if old.is_dir() else old.unlink(missing_ok=True)
    before = set(out.iterdir())
    try:
        yield
    finally:  # also after Ctrl-C
        store_json(out / KEPT / WRITTEN, [one.name for one in set(out.iterdir()) - before])


def _weights(studies: Studies, task: str, wanted: int | Path) -> Weights:
    found = Weights(wanted) if isinstance(wanted, Path) else studies.versions(task).weights(wanted)
    if all((found.folder / name).is_file() for name in (WEIGHTS, PLAN)):
        return found
    if isinstance(wanted, Path):
        raise InputError(f"The folder {wanted} needs a {WEIGHTS} and a {PLAN}.")
    raise InputError(f"The {task} weights have no version {wanted}.")


def _claim(out: Path, makers: str) -> Path:
    """Where the rows from these weights and this code are kept. Any others go."""
    try:
        if out.exists() and any(out.iterdir()) and not (out / KEPT).is_dir():
            raise InputError(f"The output folder {out} holds other files: name a new one.")
        (kept := out / KEPT / makers).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The output folder {out} cannot be made: {error.strerror}.") from error
    for other in set(kept.parent.glob("*/")) - {kept}:
        shutil.rmtree(other)
    return kept


def _measure(
    studies: Studies, task: str, weights: Mapping[str, Weights], lowest_score: float | None, case: Case, folder: Path
) -> Tables:
    scan, refusal = studies.scans.read(case.name, case.place), None
    try:
        findings = analyze_with(weights, scan, (task,), lowest_score)
    except InputError as error:  # leaving it out would flatter the weights
        findings, refusal = Findings(tasks=(task,), scan_id=case.scan_id, grid=scan.grid, units=scan.units), str(error)
    folder.mkdir(exist_ok=True)
    tables = SCORERS[task].measure(Run(case, scan, findings, weights[task], folder))
    tables["scans"][0] |= {"labelled": case.has_truth, "refused": refusal, "warnings": " ".join(findings.warnings)}
    store_json(folder / "rows.json", tables)
    return tables
