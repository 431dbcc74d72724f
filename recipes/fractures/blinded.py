"""Mixes real and simulated fracture slices into numbered sheets, for judges who do not see the key.

Give each judge one sheet. Most of the real slices are one patient's, and whoever sees them all learns that patient.
The real slices are RibFrac's, which are not ours to pass on: write the sheets outside the project.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.fractures.simulation.injury import injure
from ribvert.fractures.simulation.lessons import thickened
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.reader import read_volume
from ribvert.ribs.pipeline import find_ribs
from scans import read_ct

HOSTS = ("LIDC-IDRI-0314", "R01-001", "LungFCP-01-0001")
TYPES = ["non_displaced", "healing", "buckle", "offset", "healing", "non_displaced", "displaced", "healing"]
TYPES += ["non_displaced", "buckle", "offset"]
REAL_SLICE_MM = 1.25
FIELD_MM, PIXEL_MM = 44, 0.25
HOST_PIXEL_MM = 0.9  # the hosts were resampled to this, so the real slices are too
WINDOW_HU = {"vmin": -300, "vmax": 1200}
PER_SHEET = (2, 4)

Picture = NDArray[np.float32]


def crop(plane: NDArray[np.generic], centre: NDArray[np.float64], pixel_mm: float) -> Picture:
    steps = np.arange(-FIELD_MM / 2, FIELD_MM / 2, PIXEL_MM) / pixel_mm
    at = np.meshgrid(centre[0] + steps, centre[1] + steps)
    return ndimage.map_coordinates(plane.astype(np.float32), at, order=3, mode="nearest")


def real(data: Path) -> Iterator[Picture]:
    for path in sorted((data / "ribfrac-reference" / "slices").glob("*-image.nii.gz")):
        (hu, grid), (ids, _) = read_volume(path), read_volume(path.with_name(path.name.replace("image", "label")))
        for k in range(grid.shape[2]):
            zoom = grid.spacing_mm[0] / HOST_PIXEL_MM
            plane = ndimage.zoom(hu[..., k].astype(np.float32), zoom, order=1)
            for one in np.unique(ids[..., k])[1:]:
                yield crop(plane, zoom * np.argwhere(ids[..., k] == one).mean(axis=0), HOST_PIXEL_MM)


def simulated(data: Path, random: np.random.Generator) -> Iterator[Picture]:
    """Like the real ones, each slice passes anywhere through its fracture's box."""
    for name in HOSTS:
        scan = read_ct(data, name)
        cage = find_ribs(scan)
        subject = Subject.of(scan, cage)
        injuries = injure(subject, cage.spine, list(random.permutation(TYPES)), random)
        thick = thickened(subject.scan, REAL_SLICE_MM)
        for injury in injuries:
            height = (0, 0, injury.box.size[2] * random.uniform(-0.3, 0.3))
            at = thick.grid.to_index(injury.box.center + height)
            yield crop(thick.voxels[..., round(at[2])], at[:2], thick.grid.spacing_mm[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds chest-ct/ and ribfrac-reference/")
    parser.add_argument("sheets", type=Path, help="gets the pictures")
    parser.add_argument("key", type=Path, help="gets the numbers of the real ones, as JSON")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    random = np.random.default_rng(args.seed)
    pictures = list(real(args.data))
    count = len(pictures)
    pictures += list(simulated(args.data, random))[:count]
    order = random.permutation(len(pictures))
    args.sheets.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(order), np.prod(PER_SHEET)):
        figure = Figure(figsize=(3 * PER_SHEET[1], 3.2 * PER_SHEET[0]), layout="constrained")
        for number, axes in enumerate(figure.subplots(*PER_SHEET).flat, start=first + 1):
            axes.set_axis_off()
            if number <= len(order):
                axes.imshow(pictures[order[number - 1]][:, :: random.choice([-1, 1])], cmap="gray", **WINDOW_HU)
                axes.set_title(str(number))
        figure.savefig(args.sheets / f"from_{first + 1:02}.png", dpi=100)
    args.key.write_text(json.dumps((np.flatnonzero(order < count) + 1).tolist()))


if __name__ == "__main__":
    main()
