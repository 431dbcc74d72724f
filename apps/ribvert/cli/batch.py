"""A run of `ribvert analyze`: its checks, its progress bar and what it prints."""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from ribvert.analysis import checked_tasks, checked_threshold, serving_weights
from ribvert.archive.home import folder_of
from ribvert.cli.common import printable, say
from ribvert.cohort.entry import Entry, Outcome
from ribvert.cohort.gather import absolute, gather
from ribvert.cohort.ledger import FOLDER, Ledger
from ribvert.cohort.sheets import COLUMNS, write_sheets
from ribvert.cohort.work import Settings, Worker
from ribvert.errors import InputError
from ribvert.heap import share_one_heap
lazy from ribvert.cohort.cluster import connected, outcomes_on

BAR = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining} {desc}"


def analyze_all(args: argparse.Namespace) -> bool:
    """Report results and warnings on standard output and failures on standard error. True if nothing failed."""
    share_one_heap()
    warnings.filterwarnings("ignore", module="pydicom")  # they quote header values
    tasks, threshold = checked_tasks(args.tasks), checked_threshold(args.fracture_threshold)
    weights = serving_weights(args.studies and absolute(folder_of(args.studies)))
    entries, cohort = gather(args.scans, args.out, args.cohort or bool(args.scheduler))
    settings = Settings(
        out=absolute(args.out),
        weights=weights,
        tasks=tasks,
        threshold=threshold,
        report=not args.no_report,
        dicom=args.dicom,
        cohort=cohort,
        again=args.again,
    )
    outcomes: list[Outcome] = []
    with ExitStack() as stack:
        client = stack.enter_context(connected(args.scheduler)) if args.scheduler else None
        _prepare(args.out, args.scans, cohort)
        if client and not client.nthreads():
            say("The scheduler has no workers yet. The run starts when one joins.")
        queue = Ledger(settings.out).suspects_last(entries) if cohort else entries
        bar = _Bar(stack.enter_context(tqdm(bar_format=BAR, leave=False, disable=None, miniters=0)), entries)
        stream = outcomes_on(client, queue, settings) if client else Worker(settings).outcomes(queue, bar.show)
        try:
            for outcome in stream:
                outcomes.append(outcome)
                bar.count(outcome)
                with tqdm.external_write_mode():
                    _tell(outcome, args.out)
        finally:  # also after Ctrl-C
            stack.close()
            concluded = not cohort or _conclude(args.out, entries, outcomes)
    if not cohort and (count := sum(one.status == "skipped" for one in outcomes)):
        say(f"Left out beside the DICOM: {count}. With --cohort, skipped.csv lists them.")
    return concluded and all(one.status != "failed" for one in outcomes)


class _Bar:
    """The scans of one entry share its step."""

    def __init__(self, bar: tqdm, entries: Sequence[Entry]) -> None:
        self._bar, self._done = bar, 0.0
        bar.total = sum(not one.excuse for one in entries)

    def show(self, outcome: Outcome, fraction: float) -> None:
        total = self._bar.total
        title = f"[{min(int(self._done) + 1, total)}/{total}] {outcome.name}"
        self._bar.set_description_str(_one_line(title), refresh=not fraction)
        self._bar.update(min(self._done + fraction / outcome.count, total) - self._bar.n)

    def count(self, outcome: Outcome) -> None:
        if not outcome.entry.excuse:
            self.show(outcome, 1)
            self._done = round(self._done + 1 / outcome.count, 9)


def _prepare(out: Path, given: Sequence[Path], cohort: bool) -> None:
    for table in (out / name for name in COLUMNS if cohort):
        if table.exists() and (not (out / FOLDER).exists() or table.resolve() in map(Path.resolve, given)):
            raise InputError(f"The cohort's tables would replace {table}; choose another output folder.")
    try:
        (out / FOLDER if cohort else out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The output folder {out} cannot be made: {error.strerror}.") from error


def _tell(outcome: Outcome, out: Path) -> None:
    if outcome.status == "failed":
        scan = f"{outcome.entry.path}{f' ({outcome.name})' * (outcome.count > 1)}"
        print(_one_line(f"{scan}: {outcome.cause}"), file=sys.stderr)
    elif outcome.summary:
        for line in (f"{out / outcome.folder}: {outcome.summary[0]}".rstrip(), *outcome.summary[1:]):
            say(line)


def _conclude(out: Path, entries: Sequence[Entry], outcomes: list[Outcome]) -> bool:
    """Write the tables. Entries that a stopped run did not reach are in them as such."""
    order, reached = {entry: place for place, entry in enumerate(entries)}, {one.entry for one in outcomes}
    left = [
        Outcome(entry=one, name=one.name, status="waiting") for one in entries if not (one in reached or one.excuse)
    ]
    try:
        write_sheets(out, sorted(outcomes + left, key=lambda one: (order[one.entry], one.index)))
    except OSError as error:
        print(f"ribvert: The tables cannot be written: {error.strerror}. Run again for them.", file=sys.stderr)
        return False
    counts = Counter("resumed" if one.resumed and one.folder else one.status for one in outcomes + left)
    words = {"done": "analysed", "resumed": "done before", "failed": "failed", "waiting": "not reached"}
    words["skipped"] = "left out as no scan (see skipped.csv)"
    say(f"{out / 'scans.csv'}: {', '.join(f'{counts[key]} {text}' for key, text in words.items() if counts[key])}")
    return True


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))
