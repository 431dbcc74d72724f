"""What a rib's mask says about one place on it."""

from dataclasses import dataclass

import numpy as np

from ribvert.fractures.search import rib_axes
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import length_mm, points_at, unit
from ribvert.imaging.separable import box_around

ALONG, OUT, UP = range(3)
CORTEX_HU = 190.0  # cartilage stays below this unless it is calcified
CARTILAGE_MM = 35.0  # the most of it that a trace takes in


class NoRibError(Exception):
    """The mask shows no usable cross-section at the chosen place."""


@dataclass(frozen=True)
class Section:
    """The ellipse that fits a rib's mask at one place."""

    centre: Points
    axes: Points  # rows: along the rib, through its thickness towards the skin, and across its width
    radii_mm: tuple[float, float]  # through the thickness, and across the width


def section_at(subject: Subject, index: int, along_mm: float) -> Section:
    rib = subject.ribs[index]
    before, centre, after = points_at(rib.centerline, along_mm + np.array([-6, 0, 6]))
    axes = rib_axes(unit(after - before)[None], rib.side)[0]
    box = box_around(subject.grid, centre, 15 / subject.grid.spacing_mm)
    local = (subject.grid.cropped(box).to_mm(np.argwhere(subject.labels[box] == rib.value)) - centre) @ axes.T
    across = local[(np.abs(local[:, ALONG]) < 4) & (np.linalg.norm(local, axis=1) < 15), OUT:]
    if len(across) < 8 or len(across) * subject.grid.voxel_ml < 0.12 or subject.grid.depth_mm(centre) < 6:
        raise NoRibError
    variances, directions = np.linalg.eigh(np.cov(across.T))
    if variances[1] < 1.3 * variances[0]:  # too round to have a flat side
        directions = np.eye(2)
    thin, wide = directions.T * np.sign(np.sum(directions.T * [(1, 0.3), (-0.3, 1)], axis=1, keepdims=True) + 1e-9)
    thickness, width = 2 * np.sqrt(variances.clip(min=1))
    return Section(
        centre + across.mean(axis=0) @ axes[OUT:], np.stack([axes[0], *([thin, wide] @ axes[OUT:])]), (thickness, width)
    )


def is_bone(subject: Subject, index: int, along_mm: float) -> bool:
    """Whether there is cortex here and for a centimetre onwards. A traced rib can run on into its cartilage."""
    rib = subject.ribs[index]
    places_mm = along_mm + np.array([0, 6, 12])
    for centre in points_at(rib.centerline, places_mm[places_mm > length_mm(rib.centerline) - CARTILAGE_MM]):
        box = box_around(subject.grid, centre, 3 / subject.grid.spacing_mm)
        hu = subject.voxels[box][subject.labels[box] == rib.value]
        if not hu.size or np.percentile(hu, 85) < CORTEX_HU:
            return False
    return True
