"""One picture of a whole rib label map, for checking sides, numbers and ends by eye."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import coverage, resample
from ribvert.imaging.scan import Scan
from ribvert.ribs.names import LABELS, PAIRS, UNKNOWN
from ribvert.ribs.network import HU_LIMITS

SPACING_MM = 1.5
BONE_HU = 170


def save_rib_views(scan: Scan, labels: NDArray[np.uint8], path: Path, title: str = "") -> None:
    """Bone seen from the front, the back and each side, with ribs in colour and unknown voxels in white."""
    grid = scan.grid.upright_cover(SPACING_MM)
    inside = coverage(scan.grid, grid).numpy()
    hu = np.where(inside, resample(scan.voxels, scan.grid, grid, limits=HU_LIMITS).numpy(), HU_LIMITS[0])
    values = _nearest(labels, scan.grid, grid) * inside
    ribs = (values > 0) & (values != UNKNOWN)
    # Leave out the table, which would hide the back: bone is what has tissue all round it.
    bone = (hu > BONE_HU) & (ndimage.uniform_filter(hu, (9, 9, 1)) > -330) | ribs
    x, y, _ = np.argwhere(ribs).mean(axis=0).astype(int) if ribs.any() else np.array(grid.shape) // 2
    views = (
        ("from the front", "R", "L", np.s_[:, :y], False),
        ("from the back", "L", "R", np.s_[::-1, :y:-1], False),
        ("right side", "P", "A", np.s_[:x, ::-1], True),
        ("left side", "A", "P", np.s_[:x:-1], True),
    )
    figure = Figure(figsize=(13, 12), facecolor="black", layout="constrained")
    for axes, (name, left, right, half, sideways) in zip(figure.subplots(2, 2).flat, views, strict=True):
        _draw(axes, *(volume[half].swapaxes(0, 1) if sideways else volume[half] for volume in (bone, values)))
        axes.set_title(f"{left}          {title} {name}          {right}", color="white", parse_math=False)
    figure.savefig(path, dpi=100)


def _nearest(labels: NDArray[np.uint8], source: Grid, target: Grid) -> NDArray[np.uint8]:
    to_source = target.index_to_index(source)
    return np.asarray(ndimage.affine_transform(labels, to_source, output_shape=target.shape, order=0, mode="nearest"))


def _draw(axes: Axes, bone: NDArray[np.bool_], values: NDArray[np.uint8]) -> None:
    """Volumes are indexed [across, away from the eye, up]. Ribs show through the bones in front of them."""
    ribs = (values > 0) & (values != UNKNOWN)
    depth = np.where(ribs.any(axis=1), ribs.argmax(axis=1), bone.argmax(axis=1))
    seen = np.take_along_axis(values, depth[:, None], axis=1)[:, 0]
    colours = np.full((256, 3), 0.6)
    colours[UNKNOWN] = 1
    cycle = colormaps["tab10"]([3, 2, 0, 1, 4, 9])[:, :3]
    colours[1 : 2 * PAIRS + 1] = np.resize(cycle, (2 * PAIRS, 3))
    colours[2 * PAIRS + 1 : len(LABELS) + 1] = (1, 1, 0)
    slope = np.hypot(*np.gradient(ndimage.gaussian_filter(depth.astype(float), 0.6)))
    light = (0.35 + 0.65 / np.sqrt(1 + slope**2 / 2)) * (1.1 - 0.5 * depth / bone.shape[1]) * bone.any(axis=1)
    axes.imshow((colours[seen] * light[..., None]).clip(0, 1).swapaxes(0, 1), origin="lower", interpolation="bilinear")
    for name, value in LABELS.items():
        if len(at := np.argwhere(seen == value)):
            across, up = at[len(at) // 2]
            _, side, number = name.split("_")
            axes.text(
                int(across),
                int(up),
                f"{side[0].upper()}{number[:2]}",
                color="white",
                fontsize=9,
                ha="center",
                va="center",
            )
    axes.set_axis_off()
