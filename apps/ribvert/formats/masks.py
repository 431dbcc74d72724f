"""Each task's result as an 8-bit label map with named segments, which is all that OHIF shows."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.formats.blocks import blocks_of
from ribvert.formats.colours import COLOURS, CYCLE
from ribvert.formats.dots import BOLD, VALUES, dots_of
from ribvert.formats.rois import read_rois
from ribvert.formats.scene import sort_scene
from ribvert.formats.voxel_sets import label_map_of
from ribvert.imaging.geometry import Grid, Points
from ribvert.ribs.names import LABELS
from ribvert.vertebrae.landmarks import NAMES

MOST = 252  # values: 42 bodies, or as many boxes
SEGMENTS = {
    "ribs": LABELS,
    "fractures": {f"fracture_{value}": value for value in range(1, MOST + 1)},
    "vertebrae": {f"{body}_{name}": value for (body, name), value in VALUES.items() if value <= MOST},
}
COLOURS_BY_PLACE = dict(zip(NAMES, CYCLE, strict=True))
SEGMENT_COLOURS = COLOURS | {
    name: colour for task in ("fractures", "vertebrae") for name, colour in zip(SEGMENTS[task], cycle(CYCLE))
}


def mask_of(markups: Path, grid: Grid) -> NDArray[np.uint8]:
    """Of one task's markups."""
    scene = sort_scene(read_rois(markups))
    if scene.bodies:
        return dot_map(scene.bodies, grid, BOLD, np.uint8)
    if len(boxes := scene.boxes or ()) > MOST:
        raise InputError(f"A label map has room for {MOST} fractures, and there are {len(boxes)}.")
    return label_map_of(dict(enumerate(blocks_of(boxes, grid), start=1)), grid, np.uint8)


def dot_map(
    bodies: Mapping[str, Points], grid: Grid, radius: float, dtype: type[np.unsignedinteger[Any]]
) -> NDArray[Any]:
    for body in bodies:
        if VALUES.get((body, NAMES[-1]), np.inf) > np.iinfo(dtype).max:
            raise InputError(f"There are too many bodies with no level: a label map has no values left for {body}.")
    return label_map_of({VALUES[key]: dot for key, dot in dots_of(bodies, grid, radius).items()}, grid, dtype)
