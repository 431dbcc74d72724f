"""Everything that the shipped vertebra model learns from, in groups, and each group's share of training."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import spine_ct
import spine_mr
from model_labels import read_labels
from ribvert.imaging.geometry import Points
from ribvert.imaging.reader import read_scan, read_volume
from ribvert.phantoms.spine import LEVELS, spine_phantom
from ribvert.vertebrae.examples import Example, Modality
from ribvert.vertebrae.labelled import BODY_PX, run_example
from ribvert.vertebrae.landmarks import depth
from ribvert.vertebrae.sliced import landmarks_from_vertebrae
from scans import read_ct
from spine_ct import LabelledCt

SHARES = {
    "MR": 0.23,
    "simulated MR": 0.05,
    "SPIDER": 0.06,
    "film-like MR": 0.09,
    "film": 0.12,
    "projected CT": 0.06,
    "CT": 0.12,
    "thick CT": 0.07,
    "painted CT": 0.05,
    "phantom": 0.09,
    "no bodies": 0.04,
    "frontal": 0.02,
}
TEST_FILMS = tuple(f"film_{number:02}" for number in (3, 5, 11, 12, 20, 26, 27))
FIRST_TRAINING_PHANTOM, PHANTOMS = 100, 600  # lower seeds are for tests
# Label maps with no image: the vertebrae in each from head to foot, whether the last is S1, and all the spine's values.
UNIMAGED = {
    "spine-ct/masks/verse004": (range(16, 25), False, range(1, 26)),
    "spine-ct/masks/verse005": (range(20, 25), False, range(1, 26)),
    "chest-ct/labels/s0327": (range(43, 26, -1), False, range(25, 51)),
    "chest-ct/labels/s0328": (range(34, 26, -1), False, range(25, 51)),
}
Lessons = Iterator[tuple[str, Example]]


def lessons(data: Path) -> Lessons:
    for part in (mr_lessons, picture_lessons, ct_lessons, made_up_lessons):
        yield from part(data)


def mr_lessons(data: Path) -> Lessons:
    for patient in spine_mr.patients(data)["training"]:
        yield from spine_mr.examples(data, patient)


def picture_lessons(data: Path) -> Lessons:
    for name, labels in read_labels("films").items():
        if name not in TEST_FILMS:
            yield "film", _picture(data / "spine-xray" / f"{name}.jpg", *labels, "XR")
    for name, labels in read_labels("spider").items():
        yield "SPIDER", _picture(data / "spine-mr" / "spider" / f"{name}.jpg", *labels, "MR")


def _picture(path: Path, bodies: Points, has_sacrum: bool, modality: Modality) -> Example:
    picture = Image.open(path).convert("F")
    size = np.round(np.array(picture.size) * min(BODY_PX / np.median(depth(bodies)), 1)).astype(int)
    pixels = spine_mr.stretched(torch.from_numpy(np.array(picture.resize(size.tolist(), Image.Resampling.BILINEAR))))
    bodies = (bodies + 0.5) * size / picture.size - 0.5
    return run_example(pixels, bodies, has_sacrum, modality, float(np.percentile(depth(bodies), 70)))


def ct_lessons(data: Path) -> Lessons:
    random = np.random.default_rng(0)
    for name, labels in read_labels("ct").items():
        scan = read_scan(data / "spine-ct" / "images" / f"{name}.nii.gz") if "verse" in name else read_ct(data, name)
        ct, slice_mm = LabelledCt(scan, *labels), float(np.abs(scan.grid.axes[2]).max())
        yield from (("CT" if slice_mm <= 3 else "thick CT", one) for one in spine_ct.slices(ct))
        for thicker in (3, 4, 5, 5):
            if thicker > 1.4 * slice_mm:
                thick = spine_ct.thickened(ct, thicker, random)
                yield from (("thick CT", one) for one in spine_ct.slices(thick, (random.uniform(-3, 3),)))
        yield from (("no bodies", one) for one in spine_ct.other_slices(ct, random))
        if slice_mm <= 3:
            yield from (("projected CT", one) for one in spine_ct.radiographs(ct, random, 3))
        yield from (("frontal", one) for one in spine_ct.radiographs(ct, random, 2, frontal=True))


def made_up_lessons(data: Path) -> Lessons:
    random = np.random.default_rng(1)
    for name, (values, has_sacrum, spine) in UNIMAGED.items():
        labels, grid = read_volume(data / f"{name}.nii.gz")
        bodies = landmarks_from_vertebrae(labels, grid, list(values))
        for _ in range(5 if "verse" in name else 2):
            ct = LabelledCt(spine_ct.painted(np.isin(labels, spine), grid, random), bodies, has_sacrum)
            for one in (ct, spine_ct.thickened(ct, random.uniform(2.5, 5), random)):
                yield from (("painted CT", example) for example in spine_ct.slices(one, random.uniform(-3, 3, 2)))
    for seed in range(FIRST_TRAINING_PHANTOM, FIRST_TRAINING_PHANTOM + PHANTOMS):
        wedges = {level: random.uniform(0, 0.6) for level in LEVELS if random.random() < 0.25}
        phantom = spine_phantom(
            seed, spacing_mm=np.exp(random.uniform(-0.4, 1.2, 3)), wedges=wedges, width_mm=random.uniform(4, 8)
        )
        ct = LabelledCt(phantom.scan, phantom.bodies, True)
        yield from (("phantom", one) for one in spine_ct.slices(ct, (0,)))
