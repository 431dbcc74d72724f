"""Landmarks as dots in a label map, each with a value of its own, for viewers that edit nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from ribvert.errors import InputError
from ribvert.formats.scene import Bodies, whole_bodies
from ribvert.formats.voxel_sets import Voxel, VoxelSet, pieces
from ribvert.imaging.geometry import Grid, Points
from ribvert.vertebrae.landmarks import NAMES, depth
from ribvert.vertebrae.levels import LEVELS

Landmark = tuple[str, str]  # a body's name and one of NAMES
BODIES = (*LEVELS, *(f"body{count}" for count in range(1, 41)))
VALUES = {key: value for value, key in enumerate(((body, name) for body in BODIES for name in NAMES), start=1)}
FINE, BOLD = 0.035, 0.075  # radii, in the body's depths


def dots_of(bodies: Mapping[str, Points], grid: Grid, radius: float) -> dict[Landmark, VoxelSet]:
    """Round, about each landmark's nearest voxel. Those voxels come last, so that no dot hides another.

    In thick slices the landmarks on both sides of a disc can have the same one, and the later gets one beside it.
    """
    last, owners, middles = np.subtract(grid.shape, 1), dict[Voxel, Landmark](), {}
    beside = np.indices((7, 7, 7)).reshape(3, -1).T - 3
    beside = beside[np.linalg.norm(beside * grid.spacing_mm, axis=1).argsort(kind="stable")]
    for body, points in bodies.items():
        reach = (radius * depth(points) // grid.spacing_mm).astype(int)
        offsets = np.indices((2 * reach + 1).tolist()).reshape(3, -1).T - reach
        offsets = offsets[np.linalg.norm(offsets * grid.spacing_mm, axis=1) <= radius * depth(points)]
        for name, point in zip(NAMES, points, strict=True):
            middle = np.floor(grid.to_index(point) + 0.5).astype(int).clip(0, last)
            owners |= dict.fromkeys(map(tuple, (middle + offsets).clip(0, last).tolist()), (body, name))
            spots = (tuple(one) for one in (middle + beside).clip(0, last).tolist())
            middles[next(one for one in spots if one not in middles)] = body, name
    dots = defaultdict(list)
    for voxel, owner in (owners | middles).items():
        dots[owner].append(voxel)
    return {owner: frozenset(voxels) for owner, voxels in dots.items()}


def bodies_of(dots: Mapping[Landmark, VoxelSet], grid: Grid, known: Iterable[Bodies]) -> Bodies:
    """Each landmark is the centre of its dot.

    What is left of a dot that was drawn from `known` bodies gives back its exact place, unless another is painted.
    """
    drawn = [
        (owner[1], dot, bodies[owner[0]][NAMES.index(owner[1])])
        for bodies in known
        for radius in (FINE, BOLD)
        for owner, dot in dots_of(bodies, grid, radius).items()
    ]
    points = {}
    for (body, name), voxels in dots.items():
        earlier = [(dot, point) for own, dot, point in drawn if own == name and dot & voxels]
        old, point = min(earlier, key=lambda one: len(one[0] ^ voxels), default=(frozenset(), np.zeros(3)))
        if voxels <= old:
            points[body, name] = point
            continue
        parts = pieces(voxels)
        new = [part for part in parts if not part <= old]
        if len(new) > 1:
            raise InputError(f"{body} has its {name} landmark in more than one place: erase the wrong dot.")
        # A new dot that touches the old one has lost some voxels to it, but hardly its outermost ones.
        at = np.array(list(new[0] - old if old <= new[0] else new[0]))
        points[body, name] = grid.to_mm(
            (at.min(axis=0) + at.max(axis=0)) / 2 if old and old <= new[0] else at.mean(axis=0)
        )
    return whole_bodies(points)
