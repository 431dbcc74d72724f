"""Lays out the cases in the vertebra model's card, and prints what `ribvert evaluate` makes of them.

It also draws what has to be judged by eye.
"""

import itertools
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import spine_mr
from layout import Layout, recipe_parser
from lessons import TEST_FILMS
from ribvert.analysis import analyze_with, serving_weights
from ribvert.imaging.geometry import Points
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.imaging.scan import Scan
from ribvert.learning.versions import Weights
from ribvert.review.vertebra_views import save_vertebra_views
from ribvert.scoring.report import cell
from ribvert.scoring.vertebrae import deformity_figures
from ribvert.vertebrae.deformity import SHARES, Collapse
from ribvert.vertebrae.sliced import landmarks_from_vertebrae
from scans import TEST, read_ct
from spine_trials import deformed, turned_phantom

TASK, FEW_PATIENTS = "vertebrae", 6
SPACINGS_MM = ((0.6, 0.6, 0.6), (1, 1, 1), (1.5, 1.5, 1.5), (2, 2, 2), (0.8, 0.8, 2.5), (3, 1, 1), (4.4, 0.7, 0.7))
TURNS_DEGREES = ((0, 0, 0), (20, 0, 0), (0, 0, 20), (0, 12, 0), (-12, -10, -15))
VERSE, VERSE_LEVELS = "verse012", dict(enumerate(("T10", "T11", "T12", "L1", "L2", "L3"), start=17))
PLACING = ("Found at IoU 0.7, %", "Right level, %", "Height error, %")
ANGLES = tuple(f"Lordosis {name} {figure}" for name in ("L1-S1", "L1-L5") for figure in ("error, degrees", "r"))
GRADING = (
    "AUC for graded loss of 25%",
    "Slope of measured on true loss",
    "Spread of the loss's error, %",
    "Losses within loss_error, %",
)


def named(bodies: Points) -> dict[str, Points]:
    return dict(zip(spine_mr.LEVELS, bodies, strict=False))


def mr_slices(args: Namespace) -> Iterator[tuple[str, Path, Points]]:
    for patient in spine_mr.patients(args.data)[args.patients][: FEW_PATIENTS if args.few else None]:
        bodies = spine_mr.true_landmarks(args.data, patient)
        yield from ((patient, path, bodies) for path in spine_mr.slices(args.data, patient))


def mr(args: Namespace) -> None:
    layout = Layout(args, f"mr-{args.patients}")
    for patient, path, bodies in mr_slices(args):
        if layout.lacks(path.stem):
            layout.add(path.stem, path, patient, path.stem[-2:].upper(), bodies=named(bodies))
    layout.evaluate(TASK, PLACING + ANGLES)


def deformities(args: Namespace) -> None:
    """One lumbar body of each slice loses up to 60%."""
    layout, random, warped = Layout(args, f"deformities-{args.patients}"), np.random.default_rng(0), {}
    for patient, path, bodies in mr_slices(args):
        at, shape = random.integers(5), random.choice(list(SHARES))
        collapse = Collapse.draw(bodies[at], shape, random.uniform(0.05, 0.6), random)
        warped[path.stem] = spine_mr.LEVELS[at]
        if layout.lacks(path.stem):
            Image.fromarray(deformed(read_scan(path), collapse).voxels[..., 0].T).save(
                file := layout.folder / "last.tif"
            )
            layout.add(path.stem, file, patient, "simulated", bodies=named(collapse.moved(bodies)))
    bodies = layout.evaluate(TASK, GRADING).samples["bodies"]
    alone = dict(deformity_figures(bodies.where(lambda row: row.get("level") == warped[row["scan"]])))
    print(*(f"The warped bodies alone: {name}: {cell(name, alone.get(name))}" for name in GRADING), sep="\n")


def seen(args: Namespace, name: str, scan: Scan, is_ct: bool) -> tuple:
    weights = serving_weights(None) | ({TASK: Weights(args.weights)} if args.weights else {})
    found = analyze_with(weights, scan, (TASK,))
    print(name, [f"{one.level}: {one.genant_grade}" for one in found.vertebrae], *found.warnings, flush=True)
    return name, scan, found.vertebrae, is_ct


def ct(args: Namespace) -> None:
    layout, scan = Layout(args, "ct"), read_scan(args.data / "spine-ct" / "images" / f"{VERSE}.nii.gz")
    if layout.lacks(VERSE):
        mask = read_volume(args.data / "spine-ct" / "masks" / f"{VERSE}.nii.gz")
        bodies = zip(VERSE_LEVELS.values(), landmarks_from_vertebrae(*mask, list(VERSE_LEVELS)), strict=True)
        layout.add(VERSE, scan, VERSE, VERSE, bodies=dict(bodies))
    layout.evaluate(TASK, PLACING)
    chests = [seen(args, name, read_ct(args.data, name), True) for name in (*TEST, "example_ct") if not args.few]
    save_vertebra_views([*chests, seen(args, VERSE, scan, True)], args.out / "ct.png")


def films(args: Namespace) -> None:
    for count, names in enumerate(itertools.batched(TEST_FILMS[: 2 if args.few else None], 4, strict=False), start=1):
        cases = [seen(args, name, read_scan(args.data / "spine-xray" / f"{name}.jpg"), False) for name in names]
        save_vertebra_views(cases, args.out / f"films_{count}.png")


def phantoms(args: Namespace) -> None:
    layout, cases = Layout(args, "phantoms"), list(enumerate(itertools.product(SPACINGS_MM, TURNS_DEGREES)))
    for seed, (spacing_mm, degrees) in cases[14:16] if args.few else cases:
        if layout.lacks(name := f"phantom_{seed}"):
            scan, bodies = turned_phantom(seed, spacing_mm, degrees)
            layout.add(name, scan, name, f"{' x '.join(map(str, spacing_mm))} mm", bodies=named(bodies))
    layout.evaluate(TASK, (PLACING[0], "Height error, %", "Heights within 2%, %", "Largest height error, %"))


PARTS = {part.__name__: part for part in (mr, deformities, ct, films, phantoms)}


def main() -> None:
    parser = recipe_parser(__doc__, "vertebra-figures")
    parser.add_argument("--patients", choices=("test", "development"), default="test")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.parts:
        PARTS[name](args)


if __name__ == "__main__":
    main()
