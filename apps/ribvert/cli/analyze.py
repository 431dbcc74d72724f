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
        help="a .nii.gz, .nii, .nrrd, .mha, PNG, JPEG or TIFF file; a DICOM file, folder or zip; "
        "or a cohort: a folder tree, or a CSV list with a column `path`",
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
    cohorts = parser.add_argument_group("cohorts", "A tree or a list gets CSV tables, and resumes where it stopped.")
    cohorts.add_argument("--cohort", action="store_true", help="do the same for scans that are named one by one")
    cohorts.add_argument("--again", action="store_true", help="also analyse the scans that are already done")
    cohorts.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://head:8786")
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    return 0 if analyze_all(args) else 1


def _names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()
