"""Prints the figures in the vertebra model's card, and draws what has to be judged by eye."""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

import spine_mr
from lessons import TEST_FILMS
from ribvert.evaluation.vertebrae import height_errors, match_bodies
from ribvert.imaging.geometry import Points
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.learning.store import SHIPPED
from ribvert.review.vertebra_views import save_vertebra_views
from ribvert.ribs.pipeline import find_ribs
from ribvert.vertebrae.deformity import SHARES, Collapse
from ribvert.vertebrae.landmarks import centre, heights
from ribvert.vertebrae.model import VertebraModel
from ribvert.vertebrae.morphometry import MODERATE, deformity, lordosis_degrees
from ribvert.vertebrae.pipeline import find_vertebrae
from ribvert.vertebrae.sliced import landmarks_from_vertebrae
from scans import TEST, read_ct
from spine_trials import deformed, turned_phantom

SPACINGS_MM = ((0.6, 0.6, 0.6), (1, 1, 1), (1.5, 1.5, 1.5), (2, 2, 2), (0.8, 0.8, 2.5), (3, 1, 1), (4.4, 0.7, 0.7))
TURNS_DEGREES = ((0, 0, 0), (20, 0, 0), (0, 0, 20), (0, 12, 0), (-12, -10, -15))


@dataclass(frozen=True)
class Job:
    data: Path
    model: VertebraModel
    patients: list[str]
    pictures: Path


def true_loss(bodies: Points, at: int) -> float:
    """Of one of L1 to L5."""
    return deformity(bodies[at], [bodies[other] for other in (at - 1, at + 1) if 0 <= other < 5]).loss


def mr(job: Job) -> None:
    rows: dict[str, list] = {"t1": [], "t2": []}
    for patient in job.patients:
        truth = dict(zip(spine_mr.LEVELS, spine_mr.true_landmarks(job.data, patient), strict=True))
        for path in spine_mr.slices(job.data, patient):
            found = find_vertebrae(read_scan(path), model=job.model)
            rows[path.stem[-2:]].append((match_bodies(truth, found.vertebrae), found, lordosis_degrees(truth)))
    for title, own in (*rows.items(), ("both", rows["t1"] + rows["t2"])):
        matches = [one for slice_matches, _, _ in own for one in slice_matches]
        errors = height_errors(matches)
        print(f"MR {title}, {len(own)} slices, {len(matches)} bodies: found {len(errors) / len(matches):.1%},", end=" ")
        print(
            f"right level {np.mean([one.named for one in matches]):.1%}, height error {np.abs(errors).mean():.2%}",
            end=" ",
        )
        print(np.abs(errors).mean(axis=0).round(4), f"bias {errors.mean():.2%}")
        for name in ("L1_S1", "L1_L5"):
            pairs = [(found.lordosis_degrees[name], true[name]) for _, found, true in own]
            given, true = np.array([pair for pair in pairs if pair[0] is not None]).T
            print(
                f"  {name}: {np.abs(given - true).mean():.2f} degrees,",
                f"r {np.corrcoef(given, true)[0, 1]:.3f}, n {len(true)}",
            )
    graded = [one.found for one in matches if one.found and one.found.deformity]
    print("  grades of these bodies:", sorted(Counter(one.genant_grade for one in graded).items()))


def deformities(job: Job) -> None:
    """One lumbar body of each slice loses up to 60%. A body that is not found counts as having lost nothing."""
    random, rows = np.random.default_rng(0), []
    for patient in job.patients:
        for path in spine_mr.slices(job.data, patient):
            bodies, at, shape = (
                spine_mr.true_landmarks(job.data, patient),
                random.integers(5),
                random.choice(list(SHARES)),
            )
            collapse = Collapse.draw(bodies[at], shape, random.uniform(0.05, 0.6), random)
            found = find_vertebrae(deformed(read_scan(path), collapse), model=job.model).vertebrae
            bodies = collapse.moved(bodies)
            for index, match in enumerate(
                match_bodies(dict(zip(spine_mr.LEVELS[:5], bodies, strict=False)), found, 0.5)
            ):
                lost = match.found and match.found.deformity
                rows.append((true_loss(bodies, index), index == at, *((lost.loss, lost.error) if lost else (0, 0))))
    true, warped, measured, doubt = np.array(rows).T
    found = doubt > 0
    for title, own in (("warped bodies", warped > 0), ("all bodies", warped >= 0)):
        lost, whole = measured[own & (true >= MODERATE)], measured[own & (true < MODERATE)]
        area, slope = (
            mannwhitneyu(lost, whole).statistic / len(lost) / len(whole),
            np.polyfit(true[own], measured[own], 1)[0],
        )
        spread = np.std((measured - true)[own & found])
        print(
            f"Simulated deformities, {own.sum()} {title} ({len(lost)} at 25% or more, {int(found[own].sum())} found):",
            end=" ",
        )
        print(f"AUC {area:.3f}, slope {slope:.3f}, spread of the error {spread:.3f},", end=" ")
        print(f"within loss_error {np.mean((np.abs(measured - true) <= doubt)[own]):.0%}")


def ct(job: Job) -> None:
    scans = {name: read_ct(job.data, name) for name in (*TEST, "example_ct")}
    scans["verse012"] = read_scan(job.data / "spine-ct" / "images" / "verse012.nii.gz")
    cases = []
    for name, scan in scans.items():
        found = find_vertebrae(scan, is_ct=True, ribs=find_ribs(scan).ribs, model=job.model)
        print(name, [f"{one.level}: {one.genant_grade}" for one in found.vertebrae], *found.warnings)
        cases.append((name, scan, found.vertebrae, True))
    save_vertebra_views(cases, job.pictures / "ct.png")
    truth = landmarks_from_vertebrae(
        *read_volume(job.data / "spine-ct" / "masks" / "verse012.nii.gz"), [*range(17, 23)]
    )
    for level, body in zip(("T10", "T11", "T12", "L1", "L2", "L3"), truth, strict=True):
        one = min(found.vertebrae, key=lambda one, body=body: np.linalg.norm(centre(one.landmarks) - centre(body)))
        print(
            f"  the mask's {level}: {one.level}, {one.deformity};",
            f"heights {one.heights.round(1)}, the mask's {heights(body).round(1)}",
        )


def films(job: Job) -> None:
    cases, largest = [], 0.0
    for name in TEST_FILMS:
        scan = read_scan(job.data / "spine-xray" / f"{name}.jpg")
        plain, mirrored = (
            find_vertebrae(one, model=job.model).vertebrae for one in (scan, replace(scan, voxels=scan.voxels[::-1]))
        )
        largest = max([largest, *(abs(a.heights[0] / b.heights[0] - 1) for a, b in zip(plain, mirrored, strict=True))])
        cases.append((name, scan, plain, False))
    save_vertebra_views(cases[:4], job.pictures / "films_1.png")
    save_vertebra_views(cases[4:], job.pictures / "films_2.png")
    print(f"Films: mirroring changes an anterior height by at most {largest:.2%}")


def phantoms(job: Job) -> None:
    for row, spacing_mm in enumerate(SPACINGS_MM):
        errors = []
        for column, degrees in enumerate(TURNS_DEGREES):
            scan, truth = turned_phantom(row * len(TURNS_DEGREES) + column, spacing_mm, degrees)
            found = find_vertebrae(scan, is_ct=True, model=job.model).vertebrae
            nearest = [
                min(found, key=lambda one, body=body: np.linalg.norm(centre(one.landmarks) - centre(body)))
                for body in truth
            ]
            errors.append(np.abs([one.heights for one in nearest] / heights(truth) - 1))
        print(
            f"Phantoms at {spacing_mm} mm: mean {np.mean(errors):.2%}, within 2% {np.mean(np.less(errors, 0.02)):.1%},",
            end=" ",
        )
        print("worst at each turn", *(f"{own.max():.2%}" for own in errors), flush=True)


PARTS = {part.__name__: part for part in (mr, deformities, ct, films, phantoms)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as for training")
    parser.add_argument("pictures", type=Path, help="a folder for the overlays")
    parser.add_argument("--weights", type=Path, default=SHIPPED / "vertebrae")
    parser.add_argument("--patients", choices=("test", "development"), default="test")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    args.pictures.mkdir(parents=True, exist_ok=True)
    job = Job(args.data, VertebraModel(args.weights), spine_mr.patients(args.data)[args.patients], args.pictures)
    for name in args.parts:
        PARTS[name](job)


if __name__ == "__main__":
    main()
