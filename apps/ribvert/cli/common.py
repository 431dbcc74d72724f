"""What the commands on a studies folder share."""

import argparse
import getpass
import sys
from collections.abc import Callable

lazy from ribvert.studies.folder import Studies
lazy from ribvert.studies.migration import open_studies

TASKS = ("ribs", "fractures", "vertebrae")  # as in `analysis`, which is too slow to import for `--help`
type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def add_command(
    subparsers: Subparsers, name: str, run: Callable[[Studies, argparse.Namespace], None], summary: str
) -> argparse.ArgumentParser:
    def opened(args: argparse.Namespace) -> int:
        run(open_studies(args.studies), args)
        return 0

    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.add_argument("--studies", required=True, metavar="DIR", help="the studies folder, or its archive's address")
    parser.set_defaults(func=opened)
    return parser


def add_author(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="NAME", help="who is doing this; default: your login")


def author(args: argparse.Namespace) -> str:
    return args.by or getpass.getuser()


def printable(text: str) -> str:
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def say(line: str) -> None:
    """Names and comments are users' text, so nothing in them may steer the terminal or fail to print."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)
