"""`ribvert labels` and `ribvert review`: the stored labels, without Slicer."""

import argparse
from pathlib import Path

from ribvert.cli.common import TASKS, Subparsers, add_author, add_command, author, say
from ribvert.errors import InputError
lazy from ribvert.formats.itk_snap import DESCRIPTIONS, DOTS, EXACT, IMAGE, export_landmarks
lazy from ribvert.studies.folder import Studies
lazy from ribvert.studies.labels import Label
lazy from ribvert.studies.results import Results
lazy from ribvert.studies.submissions import read_bodies, restore_version, submit
lazy from ribvert.studies.understanding import Submission

DECISIONS = {
    "approve": "let the latest label train",
    "send-back": "return it to its annotator, with a comment",
    "reassign": "give it to another annotator",
}


def add_parser(subparsers: Subparsers) -> None:
    _add_labels(subparsers.add_parser("labels", help="list, submit, export and restore labels"))
    _add_review(subparsers.add_parser("review", help="approve labels, send them back or reassign them"))


def _add_labels(group: argparse.ArgumentParser) -> None:
    actions = group.add_subparsers(metavar="ACTION", required=True)
    parser = add_command(actions, "list", list_labels, "each scan's latest labels, or every version of one scan's")
    parser.add_argument("scan", nargs="?")

    parser = add_command(actions, "submit", submit_label, "store a label map, markups or an ITK-SNAP label image")
    parser.add_argument("scan")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("file", type=Path)
    add_author(parser)

    parser = add_command(actions, "export", export, "write a scan and its landmarks for ITK-SNAP")
    parser.add_argument("scan")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")

    parser = add_command(actions, "restore", restore, "make an older version the latest")
    parser.add_argument("scan")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("version", type=int)
    add_author(parser)

    parser = add_command(actions, "patient", set_patient, "say whose scans these are, where their names do not")
    parser.add_argument("patient", help="any text")
    parser.add_argument("scans", nargs="+", metavar="scan")


def _add_review(group: argparse.ArgumentParser) -> None:
    actions = group.add_subparsers(metavar="ACTION", required=True)
    for decision, summary in DECISIONS.items():
        parser = add_command(actions, decision, review, summary)
        parser.add_argument("scan")
        parser.add_argument("task", choices=TASKS)
        parser.add_argument("--comment", default="", required=decision == "send-back")
        parser.add_argument("--version", type=int, help="refuse if the latest is another")
        if decision == "reassign":
            parser.add_argument("--to", required=True, metavar="NAME", help="their Client/User-ID in Slicer")
        add_author(parser)
        parser.set_defaults(decision=decision.replace("-", "_"), to="")
    parser = add_command(actions, "require", require, "train on approved labels only")
    parser.add_argument("setting", choices=("on", "off"))


def list_labels(studies: Studies, args: argparse.Namespace) -> None:
    rows = studies.latest() if args.scan is None else []
    if args.scan is not None:
        labels = studies.labels(args.scan)
        rows = [(args.scan, tag, one) for tag in labels.tags() for one in labels.versions(tag)]
    for row in rows:
        _show(*row)
    if not rows:
        say("There are no labels.")


def submit_label(studies: Studies, args: argparse.Namespace) -> None:
    if not args.file.is_file():
        raise InputError(f"There is no file {args.file}.")
    exported = list(args.file.parent.glob(EXACT))
    sent = Submission(scan=args.scan, file=args.file, by=author(args), tag=args.task, drawn_from=exported)
    for tag, label in submit(studies, sent).items():
        _show(args.scan, tag, label)


def export(studies: Studies, args: argparse.Namespace) -> None:
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise InputError(f"{args.out} is not an empty folder, and may hold work that has not been submitted.")
    labels = studies.labels(args.scan).versions("vertebrae")
    markups = labels[-1].file if labels else Results(studies, "vertebrae").get(args.scan)[0]
    export_landmarks(studies.scans.read(args.scan), read_bodies(markups), args.out)
    say(f"In {args.out}, run: itksnap -g {IMAGE} -s {DOTS} -l {DESCRIPTIONS}")


def restore(studies: Studies, args: argparse.Namespace) -> None:
    _show(args.scan, args.task, restore_version(studies, args.scan, args.task, args.version, author(args)))


def set_patient(studies: Studies, args: argparse.Namespace) -> None:
    for scan in args.scans:
        studies.scans.place(scan)
    studies.change_settings(patients=dict.fromkeys(args.scans, args.patient))


def review(studies: Studies, args: argparse.Namespace) -> None:
    label = studies.labels(args.scan).review(
        args.task, args.decision, author(args), args.comment, args.to, args.version
    )
    _show(args.scan, args.task, label)


def require(studies: Studies, args: argparse.Namespace) -> None:
    studies.change_settings(approved_only=args.setting == "on")


def _show(scan: str, tag: str, label: Label) -> None:
    own, review = label.summary(), label.review
    notes = [*own["problems"], *filter(None, [review.get("comment"), label.assignee and f"for {label.assignee}"])]
    state = label.state.replace("_", " ") + (f" by {review['by']}" if review else "")
    say("  ".join([scan, tag, f"version {label.version}", own["at"], own["by"], state, "; ".join(notes)]).rstrip())
