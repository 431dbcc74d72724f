"""`ribvert evaluate`: the field's metrics, from the labels in a studies folder."""

import argparse
from pathlib import Path

from ribvert.cli.common import TASKS, Subparsers, add_command, say
from ribvert.errors import InputError
lazy from ribvert.analysis import checked_threshold
lazy from ribvert.formats.tables import read_table
lazy from ribvert.scoring.run import evaluate
lazy from ribvert.studies.folder import Studies


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "evaluate", run, "score a model on held-out labels; run it again to resume")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the tables and plots; default: evaluation/TASK")
    parser.add_argument(
        "--weights", metavar="VERSION_OR_DIR", help="0 is the shipped version; default: the one that serves"
    )
    parser.add_argument(
        "--split",
        choices=("validation", "test", "all"),
        help="default: the official validation and test scans, or all if there are none",
    )
    parser.add_argument("--groups", type=Path, metavar="CSV", help="each scan's group, to give figures for each")
    parser.add_argument(
        "--fracture-threshold", type=float, default=0.2, metavar="SCORE", help="the lowest to seek; default: 0.2"
    )
    parser.add_argument("--resamples", type=int, default=1000, metavar="N", help="for the intervals; default: 1000")


def _groups(table: Path) -> dict[str, str]:
    groups: dict[str, str] = {}
    for row in read_table(table, ("scan", "group")):
        if row["scan"] and groups.setdefault(row["scan"], row["group"]) != row["group"]:
            raise InputError(f"{table} puts {row['scan']!r} in two groups.")
    return groups


def run(studies: Studies, args: argparse.Namespace) -> None:
    if args.resamples < 0:
        raise InputError(f"The number of resamples cannot be {args.resamples}.")
    out = args.out or Path("evaluation", args.task)
    report = evaluate(
        studies,
        args.task,
        out,
        weights=(int if args.weights.isdecimal() else Path)(args.weights) if args.weights else None,
        split=args.split,
        groups=args.groups and _groups(args.groups),
        lowest_score=checked_threshold(args.fracture_threshold),
        resamples=args.resamples,
    )
    for line in (*report.lines, f"The tables and plots are in {out}."):
        say(line)
    if failed := report.selection.failed:
        raise InputError(f"The figures lack the scans that failed: {len(failed)}. {out / 'left_out.csv'} lists them.")
    if not report.selection.cases:
        raise InputError(f"No scan is left to score {args.task} on.")
