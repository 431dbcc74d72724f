"""The labelled lumbar MR slices, their split by patient, and other contrasts made from each T1 and T2."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from ribvert.imaging.geometry import Points
from ribvert.vertebrae.contrast import clouds
from ribvert.vertebrae.examples import Example, Modality
from ribvert.vertebrae.labelled import run_example
from ribvert.vertebrae.landmarks import centre, depth
from ribvert.vertebrae.outlines import landmarks_from_masks
from ribvert.vertebrae.scaling import blurred, display_range, to_unit

LEVELS = ("L1", "L2", "L3", "L4", "L5", "S1")
TEST_PATIENTS, DEVELOPMENT_PATIENTS = 80, 20


def patients(data: Path) -> dict[str, list[str]]:
    """The development patients are for watching a run, so that the test patients guide nothing."""
    names = sorted(path.stem for path in (data / "spine-mr" / "masks").glob("*.png"))
    order = np.random.default_rng(0).permutation(names).tolist()
    held = TEST_PATIENTS + DEVELOPMENT_PATIENTS
    return {"test": order[:TEST_PATIENTS], "development": order[TEST_PATIENTS:held], "training": order[held:]}


def slices(data: Path, patient: str) -> list[Path]:
    """The T1, and the T2 if there is one."""
    return sorted((data / "spine-mr" / "images").glob(f"{patient}_t?.jpg"))


def masks(data: Path, patient: str) -> list[np.ndarray]:
    labels = np.array(Image.open(data / "spine-mr" / "masks" / f"{patient}.png"))
    return [labels == value for value in range(1, len(LEVELS) + 1)]


def true_landmarks(data: Path, patient: str) -> Points:
    return landmarks_from_masks(masks(data, patient))


def read_pixels(path: Path) -> Tensor:
    return stretched(torch.from_numpy(np.array(Image.open(path), dtype=np.float32)))


def stretched(values: Tensor) -> Tensor:
    return to_unit(values, display_range(values.numpy()))


def examples(data: Path, patient: str) -> Iterator[tuple[str, Example]]:
    """Each with the name of its group."""
    landmarks, random = true_landmarks(data, patient), np.random.default_rng(int(patient))
    t1, *others = map(read_pixels, slices(data, patient))

    def example(pixels: Tensor, modality: Modality = "MR") -> Example:
        return run_example(pixels, landmarks, True, modality, float(np.median(depth(landmarks))))

    yield "MR", example(t1)
    for t2 in others:
        yield "MR", example(t2)
        # Fat and marrow are bright in both, and water in the T2 alone, so their differences part the two.
        x, y = centre(landmarks).round().astype(int).T
        t2 = t2 * float((blurred(t1, 5.0)[y, x] / blurred(t2, 5.0)[y, x]).median())  # noqa: PLW2901
        water = (t2 - random.uniform(0.4, 0.8) * t1).clamp(min=0) + random.uniform(0.3, 0.9) * t1 * (1 - t1) ** 3
        fat = (t1 - random.uniform(0.1, 0.35) * (t2 - t1).abs()).clamp(min=0) ** 2
        yield "simulated MR", example(stretched(water) ** 0.65)
        yield "simulated MR", example(stretched(fat if random.random() < 0.5 else (water - 0.6 * fat).abs()))
    yield "film-like MR", example(_like_film(t1, np.any(masks(data, patient), axis=0), random), "XR")


def _like_film(t1: Tensor, bodies: np.ndarray, random: np.random.Generator) -> Tensor:
    """Bright cortex on faint bodies, under clutter. It lends radiographs the MR patients' many shapes of spine."""
    dark_lines = (blurred(t1, 2.5) - blurred(t1, 0.7)).clamp(0, 0.15) / 0.15
    solid = torch.from_numpy(ndimage.gaussian_filter(bodies.astype(np.float32), 1))
    plates = blurred((solid - solid.roll(1, 0)).abs() + 0.4 * (solid - solid.roll(1, 1)).abs(), 0.6)
    patchy = (1 + 0.4 * clouds(t1.shape, 25, random)).clamp(min=0.2)
    bone = random.uniform(0.3, 0.8) * dark_lines + random.uniform(0.3, 1.5) * plates
    bone = patchy * bone + random.uniform(0.3, 1) * blurred(t1.clamp(max=0.6), 1.5) + random.uniform(0, 0.25) * solid
    clutter = sum(clouds(t1.shape, cell, random) * cell**0.7 / 70 for cell in (2, 6, 18, 60))
    return stretched(
        bone + clutter * random.uniform(0.5, 1.3) + torch.linspace(0, random.uniform(0, 3), len(t1))[:, None]
    )
