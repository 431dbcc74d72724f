"""One picture of a scan's vertebral landmarks, for checking them by eye."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ribvert.imaging.geometry import X, Z
from ribvert.imaging.picture import in_own_units
from ribvert.imaging.scan import Scan
from ribvert.vertebrae.closeup import pixel_places, to_pixels
from ribvert.vertebrae.finding import Vertebra
from ribvert.vertebrae.landmarks import centre, depth
from ribvert.vertebrae.scaling import display_limits
from ribvert.vertebrae.sections import SAGITTAL, Block

ROWS = 900
OUTLINE = [0, 1, 2, 5, 4, 3, 0]
GRADE_COLOURS = ("lime", "yellow", "orange", "red")


def draw_vertebrae(axes: Axes, scan: Scan, vertebrae: Sequence[Vertebra], is_ct: bool = False) -> None:
    """A volume is cut along its bodies' centres, with the patient facing left. A dot marks each upper front corner."""
    scan = in_own_units(scan)
    bodies = np.reshape(
        [np.pad(one.landmarks, ((0, 0), (0, 3 - one.landmarks.shape[1]))) for one in vertebrae], (-1, 6, 3)
    )
    directions, corners = scan.grid.directions.T[:2] if scan.is_picture else SAGITTAL, scan.grid.corners()
    middle, (width, height) = corners.mean(axis=0), np.ptp(corners @ directions.T, axis=0)
    if len(bodies):
        across = bodies.reshape(-1, 3) @ directions[0]
        middle += directions[0] * ((across.min() + across.max()) / 2 - middle @ directions[0])
        width = np.ptp(across) + 2.5 * depth(bodies).max()
    steps, shape = directions * height / ROWS, (ROWS, round(ROWS * width / height))
    places = pixel_places(middle, steps, shape)
    if len(bodies) and not scan.is_picture:
        centres = centre(bodies)[np.argsort(centre(bodies)[:, Z])]
        places[..., X] = np.interp(places[..., Z], centres[:, Z], centres[:, X])
    axes.imshow(Block.around(scan, display_limits(scan, is_ct), places, height / ROWS).at(places), cmap="gray")
    for one, points in zip(vertebrae, to_pixels(bodies, middle, steps, shape), strict=True):
        colour = GRADE_COLOURS[one.genant_grade or 0]
        axes.plot(*points[OUTLINE].T, color=colour, linewidth=0.6, marker="o", markersize=3, markevery=[0])
        axes.annotate(one.level or "?", tuple(centre(points)), color=colour, size=8, ha="center", va="center")
    axes.set_axis_off()


def save_vertebra_views(cases: Sequence[tuple[str, Scan, Sequence[Vertebra], bool]], path: Path) -> None:
    """Side by side: each case's title, scan, vertebrae, and whether it is in Hounsfield units."""
    figure = Figure(figsize=(3.8 * len(cases), 10), layout="constrained")
    for axes, (title, *case) in zip(figure.subplots(1, len(cases), squeeze=False)[0], cases, strict=True):
        draw_vertebrae(axes, *case)  # type: ignore[arg-type]
        axes.set_title(title, parse_math=False)
    figure.savefig(path, dpi=100)
