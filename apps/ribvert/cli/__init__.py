"""The `ribvert` command."""

import argparse
import sys
from collections.abc import Sequence

from ribvert.cli import analyze, evaluate, importing, labels, serve, train, users
from ribvert.errors import ArchiveError, DamagedError, InputError

COMMANDS = (analyze, serve, importing, train, evaluate, labels, users)
BAD_USAGE, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ribvert",
        description="Ribs, rib fractures and vertebrae. For research and annotation; not a medical device.",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(subparsers)
    args = parser.parse_args(arguments)
    try:
        return int(args.func(args))
    except (InputError, ArchiveError, DamagedError) as error:
        print(f"ribvert: {error}", file=sys.stderr)
        return BAD_USAGE
    except KeyboardInterrupt:
        return INTERRUPTED
