"""Lays out the cases in the fracture model's card, and prints what `ribvert evaluate` makes of them.

Every fracture in them is simulated. `--weights` are scored on LIDC-IDRI-0314, and the shipped ones on the other scans.
"""

import argparse
import functools

import ribvert
from layout import Layout, recipe_parser
from ribvert.fractures.finding import TYPES
from ribvert.review.fracture_views import save_fracture_views
from scans import read_ct
from trials import Patient

THIN, THICKER_MM, UNEDITED_ONLY = "LIDC-IDRI-0314", 1.5, "example_ct"
SETS = {THIN: 20, "LIDC-IDRI-0013": 6, "R_239": 6}  # of 16 fractures
SHAM_SETS, SIX_DISPLACED_SETS = 3, 6  # shams move no bone, so a set has 32
LOWEST_SCORES = {"mixed": 0.3}  # only these are read below the default threshold, which takes longer
AT_ONE = "Found at 1 false a scan by boxes"
DEFAULT = ("Found at the default, %", "False a scan at the default")
NAMING = ("Right rib, %", "Right type, %", "Scans with every number right, %")
FIGURES = {
    "mixed": (f"{AT_ONE}, %", *(f"{AT_ONE}, {kind}, %" for kind in (*TYPES, "segmental")), *DEFAULT, *NAMING),
    "six-displaced": (*DEFAULT, *NAMING),
    "shams": DEFAULT,  # their places are the labels, so what is found there is flagged wrongly
}


def lay_out(args: argparse.Namespace, name: str, mixed: Layout, displaced: Layout, shams: Layout) -> None:
    patient = functools.cache(lambda: Patient(read_ct(args.data, name)))
    for at in range(1 if args.few else SETS[name]):
        groups = [name, *[f"{name} at {THICKER_MM} mm"] * (name == THIN)]
        if lacking := [group for group in groups if mixed.lacks(f"{group} set {at}")]:
            trial = patient().mixed([args.seed, at])
            for group in lacking:
                own = trial if group == name else trial.in_slices_of(THICKER_MM)
                mixed.add(f"{group} set {at}", own.scan, name, group, ribs=own.ribs, boxes=own.boxes)
    for at in range(1 if args.few else SIX_DISPLACED_SETS):
        if displaced.lacks(title := f"{name} set {at}"):
            trial = patient().six_displaced(args.seed * SIX_DISPLACED_SETS + at)
            displaced.add(title, trial.scan, name, name, ribs=trial.ribs, boxes=trial.boxes)
    if shams.lacks(f"{name} unedited"):
        places = []
        for at in range(1 if args.few else SHAM_SETS):
            trial = patient().mixed([args.seed + 1, at], sham=True, repeats=2)
            shams.add(f"{name} set {at}", trial.scan, name, "shams", boxes=trial.boxes)
            places += trial.boxes
        shams.add(f"{name} unedited", patient().scan, name, "unedited", boxes=places)


def main() -> None:
    parser = recipe_parser(__doc__, "fracture-figures")
    parser.add_argument("--pictures", action="store_true", help="draw the shipped weights' unedited candidates")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out /= f"{'thin' if args.weights else 'thick'}-{args.seed}"
    layouts, names = {part: Layout(args, part) for part in FIGURES}, [THIN] if args.weights else list(SETS)[1:]
    for name in names[-1:] if args.few else names:
        lay_out(args, name, *layouts.values())
    if not args.weights and not args.few and layouts["shams"].lacks(title := f"{UNEDITED_ONLY} unedited"):
        layouts["shams"].add(title, read_ct(args.data, UNEDITED_ONLY), UNEDITED_ONLY, "unedited", boxes=[])

    reports = {
        part: layout.evaluate("fractures", FIGURES[part], LOWEST_SCORES.get(part)) for part, layout in layouts.items()
    }
    candidates = reports["shams"].samples["candidates"].having(group="unedited", reported=True).rows
    for row in candidates:
        print(f"{row['scan']}: {row['rib']}, {row['type']}, {row['score']:.2f}")
    for title in {row["scan"] for row in candidates if args.pictures and not args.weights}:
        scan = layouts["shams"].studies.scans.read(title)
        save_fracture_views(scan, ribvert.analyze(scan, ["fractures"]).fractures, args.out / f"{title}.png")


if __name__ == "__main__":
    main()
