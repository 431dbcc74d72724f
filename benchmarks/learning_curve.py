"""Does retraining help? Weak vertebra weights meet T1 and T2, and the reference labels play the annotator.

Each run is a studies folder that goes through ribvert's own worklist, submissions, rounds and promotion check. What is
scored is whatever serves, on patients that no run sees. Stop it at any time; the same command carries on.
"""

import argparse
import itertools
import random
import shutil
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import spine_mr
from lessons import picture_lessons
from ribvert import analyze
from ribvert.atomic import load_json, store_json
from ribvert.evaluation.vertebrae import landmark_errors
from ribvert.formats.markups import write_bodies
from ribvert.learning.loop import Schedule
from ribvert.retraining.rounds import train
from ribvert.studies.folder import Studies
from ribvert.studies.results import Results
from ribvert.studies.submissions import submit
from ribvert.studies.understanding import Submission
from ribvert.studies.worklist import Annotator, Worklist
from ribvert.vertebrae.training import train_vertebrae
from train_vertebrae import from_imagenet

TASK = "vertebrae"
SIZES, SEEDS = (5, 10, 20, 40), (0, 1, 2)
ORDERS = {"doubt": "doubt", "random": "shuffled"}
STARTS = ("films", "t1")  # what the weak weights have seen, of 20 patients
WEAK_PATIENTS, WEAK_STEPS = 20, 400
POOL_PATIENTS, TEST_PATIENTS = 40, 40  # each seed has a pool of its own


def weak_weights(data: Path, start: str, folder: Path) -> None:
    t1 = (next(spine_mr.examples(data, patient)) for patient in spine_mr.patients(data)["training"])
    seen = [one for _, one in itertools.islice(picture_lessons(data) if start == "films" else t1, WEAK_PATIENTS)]
    for checkpoint in train_vertebrae(from_imagenet("compact"), seen, Schedule(steps=WEAK_STEPS), folder):
        print(f"Starting weights: step {checkpoint.step} of {WEAK_STEPS}", flush=True)


def new_site(data: Path, folder: Path, weak: Path, seed: int) -> Studies:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for patient in spine_mr.patients(data)["training"][WEAK_PATIENTS + seed * POOL_PATIENTS :][:POOL_PATIENTS]:
        for path in spine_mr.slices(data, patient):
            shutil.copyfile(path, folder / path.name)
    studies = Studies(folder)
    details = {"reason": "the start", "training": [], "validation": []}
    studies.versions(TASK).add(weak, parent=0, promoted=True, details=details)
    return studies


def annotate(data: Path, studies: Studies, name: str) -> None:
    pixels = spine_mr.true_landmarks(data, name.partition("_")[0])
    bodies = studies.scans.read(name).grid.to_mm(np.pad(pixels, ((0, 0), (0, 0), (0, 1))))
    write_bodies(dict(zip(spine_mr.LEVELS, bodies, strict=True)), markups := studies.scratch / "sent.json")
    submit(studies, Submission(scan=name, file=markups, by="reference"))


def test_errors(data: Path, studies: Studies) -> list[float]:
    """One for each slice."""
    errors = []
    for patient in spine_mr.patients(data)["test"][:TEST_PATIENTS]:
        truth = dict(zip(spine_mr.LEVELS, spine_mr.true_landmarks(data, patient), strict=True))
        found = (analyze(path, [TASK], studies=studies.folder).vertebrae for path in spine_mr.slices(data, patient))
        errors += [float(landmark_errors(truth, one).mean()) for one in found]
    return errors


def run(data: Path, out: Path, strategy: str, seed: int) -> list[dict]:
    random.seed(seed)
    studies = new_site(data, out / f"{strategy}-{seed}", out / "weak", seed)
    if not (out / "weak.json").exists():
        store_json(out / "weak.json", test_errors(data, studies))
    worklist, rows = Worklist(studies), [{"scans": 0, "errors": load_json(out / "weak.json")}]
    for size in SIZES:
        for name in studies.scans.places().keys() - studies.labelled().keys() if strategy == "doubt" else ():
            Results(studies, TASK).get(name)  # as a server does in the background
        for _ in range(size - rows[-1]["scans"]):
            annotate(data, studies, worklist.next(ORDERS[strategy], [TASK], Annotator("reference")).scan)
        lines, start = [], time.perf_counter()
        new = train(studies, TASK, seed=seed, say=lines.append)
        seconds, promoted = time.perf_counter() - start, new == studies.versions(TASK).serving()
        errors = test_errors(data, studies) if promoted else rows[-1]["errors"]
        rows.append({"scans": size, "errors": errors, "promoted": promoted, "seconds": seconds, "said": lines[-1]})
        print(f"{strategy}, seed {seed}, {size} scans: test error {np.mean(errors):.3f}. {lines[-1]}", flush=True)
    return rows


def report(out: Path) -> None:
    figure, sizes = Figure(figsize=(6, 3.6), layout="constrained"), (0, *SIZES)
    plot = figure.subplots()
    print("| Scans |", *(f"{size} |" for size in sizes))
    for (strategy, _), colour in zip(ORDERS.items(), ("C0", "C1"), strict=True):
        runs = [rows for seed in SEEDS if (rows := load_json(out / f"{strategy}-{seed}.json"))]
        if not runs:
            continue
        errors = np.array([[np.mean(row["errors"]) for row in rows] for rows in runs])
        print(f"| {strategy} |", *(f"{own.mean():.3f} ({own.min():.3f}-{own.max():.3f}) |" for own in errors.T))
        print("| promoted | |", *(f"{sum(rows[at]['promoted'] for rows in runs)} |" for at in range(1, len(sizes))))
        plot.plot(sizes, errors.T, color=colour, alpha=0.3, linewidth=1)
        plot.plot(sizes, errors.mean(axis=0), "o-", color=colour, label=f"{strategy}, mean of {len(runs)} seeds")
        half = errors[:, 0].mean() / 2
    plot.axhline(half, color="grey", linestyle=":", label="half the first error")
    plot.set(xlabel="Scans labelled", ylabel="Landmark error, in body depths", xticks=sizes, ylim=0)
    plot.legend()
    figure.savefig(out / "learning_curve.png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds spine-mr/ and spine-xray/")
    parser.add_argument("out", type=Path, help="gets each run's studies folder and figures, and the plot")
    parser.add_argument("--strategies", nargs="*", choices=ORDERS, default=list(ORDERS))
    parser.add_argument("--start", choices=STARTS, default=STARTS[0], help="use another `out` for each")
    parser.add_argument("--seeds", nargs="*", type=int, choices=SEEDS, default=SEEDS)
    args = parser.parse_args()
    weak_weights(args.data, args.start, args.out / "weak")
    for seed, strategy in itertools.product(args.seeds, args.strategies):
        if not (figures := args.out / f"{strategy}-{seed}.json").exists():
            store_json(figures, run(args.data, args.out, strategy, seed))
    report(args.out)


if __name__ == "__main__":
    main()
