"""Lays out the cases in the rib model's card, and prints what `ribvert evaluate` makes of them."""

import itertools

import ribvert
from layout import Layout, recipe_parser
from ribvert.review.rib_views import save_rib_views
from scans import TEST, read_case, read_independent_case
from stress import STRESSES

INDEPENDENT = "example_ct_sm"
STRESSED = ("Right number, %", "Label accuracy, %", "Farthest miss, mm", "Most stray in a scan, ml")
OUTLINED = ("Right number, %", "Label accuracy, %", "Dice", "Least Dice", "Greatest Dice", "Centreline distance, mm")


def main() -> None:
    parser = recipe_parser(__doc__, "rib-figures")
    parser.add_argument("--pictures", action="store_true", help="draw the shipped weights' result on each case")
    args = parser.parse_args()

    stressed, stresses = (
        Layout(args, "stressed"),
        dict(itertools.islice(STRESSES.items(), 0, None, 7 if args.few else 1)),
    )
    for patient in TEST[-1:] if args.few else TEST:
        case = None
        for stress, change in stresses.items():
            if stressed.lacks(name := f"{patient} {stress}"):
                changed = change(case := case or read_case(args.data, patient))
                stressed.add(name, changed.scan, patient, stress, ribs=changed.labels)
    independent = Layout(args, "independent")
    if independent.lacks(INDEPENDENT):
        case = read_independent_case(args.data)
        independent.add(INDEPENDENT, case.scan, INDEPENDENT, INDEPENDENT, ribs=case.labels)

    for layout, figures in ((stressed, STRESSED), (independent, OUTLINED)):
        for row in layout.evaluate("ribs", figures).scored:
            print(f"{row['scan']}: {row['right_number']}/{row['ribs']} `{row['numbering']}`")
            if args.pictures:
                scan = layout.studies.scans.read(row["scan"])
                save_rib_views(
                    scan, ribvert.analyze(scan, ["ribs"]).cage.label_map, layout.folder / f"{row['scan']}.png"
                )


if __name__ == "__main__":
    main()
