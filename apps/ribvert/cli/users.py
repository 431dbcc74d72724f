"""`ribvert users`: who may log in to a studies folder's server."""

import argparse
import getpass
import sys

from ribvert.cli.common import Subparsers, add_command, say
from ribvert.errors import InputError
lazy from ribvert.studies.folder import Studies
lazy from ribvert.studies.users import Users


def add_parser(subparsers: Subparsers) -> None:
    actions = subparsers.add_parser("users", help="set who may log in to the server")
    own = actions.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add_command(own, "add", add, "add a user, or change their password").add_argument("name")
    add_command(own, "remove", remove, "remove a user; their labels stay").add_argument("name")
    add_command(own, "list", show, "list the users")


def add(studies: Studies, args: argparse.Namespace) -> None:
    password = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    if sys.stdin.isatty() and getpass.getpass("Again: ") != password:
        raise InputError("The two passwords differ.")
    Users(studies.folder).add(args.name, password)


def remove(studies: Studies, args: argparse.Namespace) -> None:
    Users(studies.folder).remove(args.name)


def show(studies: Studies, _args: argparse.Namespace) -> None:
    for name in Users(studies.folder).names():
        say(name)
