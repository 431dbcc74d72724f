"""`ribvert import`: a public collection into a studies folder."""

import argparse
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

lazy from tqdm import tqdm

from ribvert.cli.common import Subparsers, say
from ribvert.errors import InputError
lazy from ribvert.archive.home import is_address
lazy from ribvert.importing import run
lazy from ribvert.studies.migration import open_studies

COLLECTIONS = ("ribfrac", "ribseg", "totalsegmentator", "verse", "spider")  # as in `run`, which is slow to import


def add_parser(subparsers: Subparsers) -> None:
    summary = "take a public collection's scans, labels and split into a studies folder; run it again to resume"
    parser = subparsers.add_parser("import", help=summary, description=summary)
    parser.add_argument("collection", type=str.lower, choices=COLLECTIONS)
    parser.add_argument("source", type=Path, metavar="SRC", help="a folder that holds its unpacked parts, at any depth")
    parser.add_argument("--studies", required=True, metavar="DIR", help="made if it does not exist")
    parser.add_argument("--copy", action="store_true", help="copy the scans, where they would be linked")
    parser.set_defaults(func=import_collection)


def import_collection(args: argparse.Namespace) -> int:
    if is_address(args.studies):
        raise InputError("A collection is imported into a folder, not into an archive.")
    try:
        Path(args.studies).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The studies folder {args.studies} cannot be made: {error.strerror}.") from error
    studies, collection, outcomes = open_studies(Path(args.studies)), run.COLLECTIONS[args.collection], []
    members = run.find_members(collection, args.source, studies, say)
    with studies.lock("import"):
        taken = run.Import(studies, collection, members, args.copy).run()
        for outcome in tqdm(taken, total=len(members), unit="scan", leave=False, disable=None):
            outcomes.append(outcome)
            for stream, lines in ((sys.stdout, outcome.notes), (sys.stderr, outcome.failures)):
                for line in lines:
                    with tqdm.external_write_mode(), redirect_stdout(stream):
                        say(f"{outcome.member.public_id}: {line}")
    kinds = Counter("failed" if one.failures else "new or changed" if one.changed else "unchanged" for one in outcomes)
    say(f"{collection.title}: {_listed(kinds)}")
    say(f"Splits: {_listed(Counter(one.member.split or 'with none' for one in outcomes))}")
    for task in members[0].parts:
        say(f"Labels for {task}: {_listed(Counter(one.states.get(task, 'with none') for one in outcomes))}")
    if count := sum(one.is_symlink for one in outcomes):
        say(f"Symbolic links: {count}. Keep the download where it is, or run this again with --copy.")
    say(f"Credit: {collection.credit}")
    return int("failed" in kinds)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in counts.most_common())
