"""`ribvert train`, `ribvert weights` and `ribvert rollback`: a site's own versions of the models."""

import argparse
import json

from ribvert.cli.common import TASKS, Subparsers, add_author, add_command, author, say
from ribvert.retraining.steps import checked_scans, checked_steps
lazy from ribvert.learning import processes
lazy from ribvert.retraining import rounds
lazy from ribvert.studies.folder import Studies


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(subparsers, "train", train, "fine-tune a model on the labels; run it again to resume")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--steps", metavar="N", help="default: by the number of scans")
    parser.add_argument("--scans", metavar="N", help="train on up to N scans, or all; default: a short round's few")
    parser.add_argument("--afresh", action="store_true", help="plan a new round, even if that discards a long one")

    parser = add_command(subparsers, "weights", weights, "list the trained versions, and which of them serve")
    parser.add_argument("task", choices=TASKS, nargs="?")
    parser.add_argument("--json", action="store_true", help="with every figure")

    parser = add_command(subparsers, "rollback", rollback, "serve the weights that served before")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--to", type=int, metavar="VERSION", help="serve this version instead; 0 is the shipped one")
    add_author(parser)


def train(studies: Studies, args: argparse.Namespace) -> None:
    steps, scans = checked_steps(args.steps), checked_scans(args.scans)
    with processes.joined():
        rounds.train(studies, args.task, steps=steps, scans=scans, afresh=args.afresh, say=say)


def weights(studies: Studies, args: argparse.Namespace) -> None:
    described = {task: studies.versions(task).to_dict() for task in ([args.task] if args.task else TASKS)}
    if args.json:
        print(json.dumps(described, indent=1))
        return
    for task, own in described.items():
        say(f"{task}: {own['serving']} serves")
        for one in own["history"]:
            if "serve" in one:
                say(f"  {one['at']}  {one['by']} rolled back to version {one['serve']}")
            else:
                say(f"  {one['at']}  {one['name']}  {'not ' * (not one['promoted'])}promoted: {one['reason']}")


def rollback(studies: Studies, args: argparse.Namespace) -> None:
    say(f"{args.task}: {studies.versions(args.task).roll_back(author(args), args.to).name} serves")
