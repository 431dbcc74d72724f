"""Prints the figures in the fracture model's card. Every fracture in them is simulated."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from ribvert.evaluation.fractures import threshold_for
from ribvert.fractures.detect import FractureModel
from ribvert.fractures.finding import TYPES
from ribvert.fractures.pipeline import find_fractures
from ribvert.fractures.simulation.injury import Injury
from ribvert.learning.store import SHIPPED
from ribvert.review.fracture_views import save_fracture_views
from scans import read_ct
from trials import Patient, Trial

THIN = "LIDC-IDRI-0314"
# For each held-out patient: how many sets of fractures, and the slice thicknesses at which each set is read.
READINGS = {THIN: (20, (None, 1.5)), "LIDC-IDRI-0013": (6, (None,)), "R_239": (6, (None,))}
UNEDITED = (*READINGS, "example_ct")
SHAM_SETS, SIX_DISPLACED_SETS = 6, 6


def found(trials: Sequence[Trial], above: float, chosen: Callable[[Injury], bool] = lambda _: True) -> str:
    pairs = [pair for trial in trials for pair in zip(trial.injuries, trial.score.hits, strict=True) if chosen(pair[0])]
    hits = sum(hit is not None and hit.score > above for _, hit in pairs)
    return f"{hits / max(len(pairs), 1):.1%} ({hits}/{len(pairs)})"


def print_sensitivity(title: str, trials: Sequence[Trial], default: float) -> None:
    at_one = threshold_for([trial.score for trial in trials], 1)
    by_type = [found(trials, at_one, lambda one, kind=kind: one.box.type == kind) for kind in TYPES]
    false = sum(one.score >= default for trial in trials for one in trial.score.false) / len(trials)
    cells = [title, f"{at_one:.2f}", found(trials, at_one), *by_type, found(trials, at_one, lambda one: one.segmental)]
    print("", *cells, found(trials, default), f"{false:.2f}", "", sep=" | ", flush=True)


def print_names(title: str, trials: Sequence[Trial], default: float) -> None:
    pairs = [pair for trial in trials for pair in zip(trial.injuries, trial.score.hits, strict=True)]
    hits = [(one, hit) for one, hit in pairs if hit and hit.score >= default]
    ribs, types = (
        sum(same) for same in zip(*((a.rib.name == b.rib.name, a.box.type == b.type) for a, b in hits), strict=True)
    )
    kept = sum(trial.numbers_kept for trial in trials)
    print(f"{title}: {len(hits)} of {len(pairs)} found, {ribs} on the right rib, {types} of the right type;", end=" ")
    print(f"every rib keeps its number in {kept} of {len(trials)} scans", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds chest-ct/ and dicom/")
    parser.add_argument("--weights", type=Path, help=f"to score on {THIN}; default: the shipped, on the other scans")
    parser.add_argument("--pictures", type=Path, help="an existing folder for the candidates in unedited scans")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    model = FractureModel(args.weights or SHIPPED / "fractures")
    default = model.plan.threshold
    patients = {
        name: Patient(read_ct(args.data, name), model) for name in UNEDITED if bool(args.weights) == (name == THIN)
    }

    for name, patient in patients.items():
        candidates = find_fractures(patient.scan, patient.cage, model=model)
        print(f"{name}, unedited:", [f"{one.rib.name} {one.type} {one.score:.2f}" for one in candidates], flush=True)
        if args.pictures and candidates:
            save_fracture_views(patient.scan, candidates, args.pictures / f"{name}.png")

    print("\n | Scan | Threshold | At 1 false a scan |", *(f"{kind} |" for kind in TYPES), end=" ")
    print("segmental | At the default | False a scan |")
    everything, shams, untouched, displaced = [], [], [], []
    for name in filter(READINGS.__contains__, patients):
        patient, (count, slices_mm) = patients[name], READINGS[name]
        for mm, trials in zip(slices_mm, zip(*patient.trials(count, args.seed, slices_mm), strict=True), strict=True):
            print_sensitivity(f"{name} at {mm or patient.scan.grid.spacing_mm[2]:.2g} mm", trials, default)
            everything += trials
        for (trial,) in patient.trials(SHAM_SETS, args.seed + 1, (None,), sham=True):
            shams.append(trial)
            untouched.append(patient.untouched(trial.injuries))
        displaced += [patient.six_displaced(args.seed * SIX_DISPLACED_SETS + at) for at in range(SIX_DISPLACED_SETS)]
    print(f"\nFlagged: {found(shams, default)} of shams, and {found(untouched, default)} of the same places untouched")
    print_names("All of the above", everything, default)
    print_names("Six displaced on one side", displaced, default)


if __name__ == "__main__":
    main()
