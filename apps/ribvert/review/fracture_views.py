"""One picture of a scan's fracture candidates, for checking them by eye."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ribvert.fractures.finding import Fracture
from ribvert.fractures.network import HU_LIMITS
from ribvert.fractures.search import straightened, upright_patch
from ribvert.imaging.scan import Scan
from ribvert.imaging.strip import Strip

PIXEL_MM, PIXELS = 0.5, 97
AXIAL_MM = (-3, 0, 3)
BONE_WINDOW = (-300, 1300)


def save_fracture_views(scan: Scan, fractures: Sequence[Fracture], path: Path) -> None:
    """A row for each: three axial slices with its box, seen from the feet, then two cuts along the straightened rib."""
    figure = Figure(figsize=(12, 2.6 * len(fractures)), layout="constrained")
    middle, half_mm = PIXELS // 2, PIXELS * PIXEL_MM / 2
    for row, one in zip(figure.subplots(len(fractures), len(AXIAL_MM) + 2, squeeze=False), fractures, strict=True):
        block = upright_patch(one.center, PIXELS, PIXEL_MM).read(scan.voxels, scan.grid, PIXELS, HU_LIMITS)
        whole = straightened(one.rib.centerline, one.rib.side, PIXEL_MM, past_ends_mm=2 * half_mm)
        at = int(np.linalg.norm(whole.centres - one.center, axis=1).argmin())
        part = slice(at - middle, at + middle + 1)
        rib = Strip(whole.centres[part], whole.axes[part], PIXEL_MM).read(scan.voxels, scan.grid, PIXELS, HU_LIMITS)
        pictures = [
            *(block[..., middle + round(mm / PIXEL_MM)] for mm in AXIAL_MM),
            rib[..., middle],
            rib[:, middle].flip(1),
        ]
        for axes, picture in zip(row, pictures, strict=True):
            axes.imshow(picture.T, cmap="gray", clim=BONE_WINDOW, extent=(-half_mm, half_mm, half_mm, -half_mm))
            axes.set_axis_off()
        for axes in row[: len(AXIAL_MM)]:
            axes.add_patch(Rectangle(tuple(-one.size[:2] / 2), *one.size[:2], fill=False, color="gold", linewidth=0.6))
        row[0].set_title(f"{one.rib.name}, {one.distance_mm:.0f} mm, {one.type}, {one.score:.2f}", loc="left", size=10)
    figure.savefig(path, dpi=100)
