"""Prints the figures in the rib model's card, and can save a picture of each result."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ribvert.evaluation.ribs import CageScore, RibScore, score_ribs
from ribvert.learning.store import SHIPPED
from ribvert.review.rib_views import save_rib_views
from ribvert.ribs.pipeline import find_ribs
from ribvert.ribs.predict import RibModel
from scans import TEST, Case, read_case, read_independent_case
from stress import STRESSES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds chest-ct/ and dicom/")
    parser.add_argument("--weights", type=Path, default=SHIPPED / "ribs")
    parser.add_argument("--pictures", type=Path, help="an existing folder for the pictures")
    args = parser.parse_args()
    model = RibModel(args.weights)

    def run(case: Case, title: str) -> tuple[CageScore, str]:
        cage = find_ribs(case.scan, model=model)
        if args.pictures:
            save_rib_views(case.scan, cage.label_map, args.pictures / f"{title}.png")
        return score_ribs(case.labels, cage.label_map, cage.grid), cage.numbering

    cases = {name: read_case(args.data, name) for name in TEST}
    print("| Scan as |", *(f"{name} |" for name in TEST), "70% covered | Farthest miss, mm | Stray, ml |")
    print("|---" * (len(TEST) + 4) + "|")
    for stress, change in STRESSES.items():
        results = [run(change(case), f"{name} {stress}") for name, case in cases.items()]
        cells = (f"{_right(score)} `{numbering}` |" for score, numbering in results)
        ribs = [rib for score, _ in results for rib in score.ribs]
        miss, stray = max(rib.farthest_miss_mm for rib in ribs), max(score.stray_ml for score, _ in results)
        print(f"| {stress} |", *cells, f"{_covered(ribs)} | {miss:.0f} | {stray:.1f} |", flush=True)

    score, numbering = run(read_independent_case(args.data), "example_ct_sm")
    dice = [rib.dice for rib in score.ribs]
    print(f"\nexample_ct_sm: {_right(score)} `{numbering}`, {_covered(score.ribs)} 70% covered")
    print(f"Dice per rib: mean {np.mean(dice):.3f}, from {min(dice):.3f} to {max(dice):.3f}")


def _right(score: CageScore) -> str:
    return f"{sum(rib.named_right for rib in score.ribs)}/{len(score.ribs)}"


def _covered(ribs: Sequence[RibScore]) -> str:
    return f"{sum(rib.right for rib in ribs)}/{len(ribs)}"


if __name__ == "__main__":
    main()
