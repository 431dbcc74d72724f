"""`ribvert analyze`: scans in, a folder of results for each out."""

import argparse
from pathlib import Path

lazy from ribvert.cli.batch import analyze_all


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser("analyze", help="number ribs, box their fractures and measure vertebrae")
    parser.add_argument(
        "scans",
        type=Path,
        nargs="+",
        metavar="SCAN",
        help="a .nii.gz, .nii, .nrrd, .mha, PNG, JPEG or TIFF file, or a DICOM file, folder or zip",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets one folder for each scan")
    parser.add_argument("--tasks", type=_names, help="of ribs,fractures,vertebrae; default: all that suit the scan")
    parser.add_argument(
        "--fracture-threshold", type=float, metavar="SCORE", help="the lowest score to report; default: the model's own"
    )
    parser.add_argument("--studies", metavar="DIR", help="use the weights that were trained there")
    parser.add_argument(
        "--no-report", action="store_true", help="write no report.html, which holds the scan's pictures"
    )
    parser.add_argument("--dicom", action="store_true", help="for DICOM scans, also write DICOM SEG and SR")
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    done = analyze_all(
        args.scans, args.out, args.tasks, args.fracture_threshold, args.studies, not args.no_report, args.dicom
    )
    return 0 if done else 1


def _names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()
