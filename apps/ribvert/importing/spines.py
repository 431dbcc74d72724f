"""A label of landmarks from a collection's masks of whole vertebrae, without those that cannot be measured."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path

import numpy as np

from ribvert.formats.scene import Scene
from ribvert.imaging.geometry import Grid, X
from ribvert.imaging.scan import Scan
from ribvert.importing.members import Made
from ribvert.studies.checks import has_a_shape
from ribvert.studies.understanding import from_scene
from ribvert.vertebrae.landmarks import depth
from ribvert.vertebrae.levels import LEVELS
from ribvert.vertebrae.sliced import front_of, landmarks_of, section_of

NO_BODY = ("C1", "C2")  # a ring, and a body that is one piece with its peg
USUAL_DEPTH = (0.6, 1.5)  # of its neighbours'; beyond that it is a fragment, or has its arch attached


def spine_label(vertebrae: Mapping[str, np.ndarray], scan: Scan, scratch: Path) -> Made:
    """From each level's (N, 3) voxels, head to foot. T13 and L6, which we do not name, become `body1` and so on."""
    whole = [level for level, at in vertebrae.items() if level not in NO_BODY and not _is_cut(at, scan.grid)]
    sections = {level: one for level in whole if (one := section_of(vertebrae[level], scan.grid))}
    if len(sections) < 2:  # their line says which way is down
        return Made()
    found = landmarks_of(list(sections.values()), scan.grid).round(2)
    depths, unnamed = depth(found), (f"body{number}" for number in count(1))
    sound = {
        level: body
        for at, (level, body) in enumerate(zip(sections, found, strict=True))
        if USUAL_DEPTH[0] < depths[at] / np.median(depths[max(at - 2, 0) : at + 3]) < USUAL_DEPTH[1]
        and has_a_shape(body)
    }
    odd = [level for level in whole if level not in sound]
    notes = [f"left out {', '.join(odd)}, whose mask has no body's shape in its midline"] * bool(odd)
    bodies = {level if level in LEVELS else next(unnamed): body for level, body in sound.items()}
    return Made(next(from_scene(Scene(None, bodies or None), scan, scratch), None), notes=notes)


def _is_cut(voxels: np.ndarray, grid: Grid) -> bool:
    """Whether its body meets the scan's edge. The sides do not count, as a sagittal stack may be narrower."""
    front = np.rint(grid.to_index(front_of(grid.to_mm(voxels))))
    at_edge = (front == 0) | (front == np.subtract(grid.shape, 1))
    return bool(not len(front) or np.delete(at_edge, np.abs(grid.directions[X]).argmax(), axis=1).any())
