"""Labels that can be read but go against anatomy. Each check gives one clause for each fault."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ribvert.formats.rois import Roi
from ribvert.imaging.geometry import Grid, Points, X, Y, Z
from ribvert.imaging.polyline import unit
from ribvert.ribs.names import LABELS, PAIRS, SIDES
from ribvert.ribs.painted import Painted
from ribvert.vertebrae.landmarks import backwards, centre, depth, heights

POINTS_A_RIB = 1_000
CLEAR_MM = 8.0
SHORTEST_ARC_MM = 80.0
LOWER_MM = 2.0
CROSSED = 0.03  # of a body's depth; the endplates of a flat one may touch
LONGEST_FRACTURE_MM = 90.0
TALLEST = 2.5  # in depths
Faults = Iterator[str]


def rib_faults(label_map: NDArray[np.uint8], grid: Grid) -> Faults:
    painted, random = Painted.of(label_map, grid), np.random.default_rng(0)
    ribs = {
        name: grid.to_mm(random.permutation(at)[:POINTS_A_RIB])
        for name, value in LABELS.items()
        if len(at := painted.at[painted.values == value])
    }
    if not ribs:
        yield "no rib is painted (to submit boxes or landmarks, select their model first)"
    elif astray := _on_the_wrong_side(ribs):
        whole = len(astray) == len(ribs)
        yield "left and right are swapped" if whole else f"left and right are swapped for {', '.join(astray)}"
    else:
        yield from _out_of_order(ribs)


def _on_the_wrong_side(ribs: Mapping[str, Points]) -> list[str]:
    """The midline lies between the heads of each pair. With no pair, a rib's arc bulges to its own side."""
    signs = {name: 1 if "left" in name else -1 for name in ribs}
    pairs = [(ribs[name], ribs[other]) for name in ribs if (other := name.replace("left", "right")) in ribs]
    ordered = [sorted(pair, key=lambda rib: rib[:, X].mean()) for pair in pairs if pair[0] is not pair[1]]
    if ordered:
        middle = (
            np.median([np.percentile(right[:, X], 97) + np.percentile(left[:, X], 3) for right, left in ordered]) / 2
        )
        return [name for name, rib in ribs.items() if signs[name] * (rib[:, X].mean() - middle) < -CLEAR_MM]
    votes = [signs[name] * bulge for name, rib in ribs.items() if (bulge := _bulge_mm(rib))]
    return list(ribs) if votes and np.median(votes) < -CLEAR_MM / 2 else []


def _bulge_mm(rib: Points) -> float:
    """How far to the patient's left the rib lies from the line between its ends, or 0 if it is short."""
    first = rib[np.linalg.norm(rib - rib.mean(axis=0), axis=1).argmax()]
    chord = rib[np.linalg.norm(rib - first, axis=1).argmax()] - first
    if np.linalg.norm(chord) < SHORTEST_ARC_MM:
        return 0
    offset = rib.mean(axis=0) - first
    return float((offset - unit(chord) * (offset @ unit(chord)))[X])


def _out_of_order(ribs: Mapping[str, Points]) -> Faults:
    """Ribs slope, so neighbours are compared where they run side by side."""
    for side in SIDES:
        names = [name for number in range(1, PAIRS + 1) if (name := f"rib_{side}_{number}") in ribs]
        for upper, lower in itertools.pairwise(names):
            gaps, nearest = KDTree(ribs[upper]).query(ribs[lower])
            rise = (ribs[upper][nearest] - ribs[lower])[gaps <= np.median(gaps), Z]
            if np.median(rise) < -LOWER_MM:
                yield f"ribs are out of order: {upper} lies below {lower}"


def block_faults(boxes: Iterable[Roi]) -> Faults:
    """A box around paint grows with any stray stroke."""
    if sizes := [one.size.max() for one in boxes if one.size.max() > LONGEST_FRACTURE_MM]:
        yield f"a fracture is painted {max(sizes):.0f} mm long"


def landmark_faults(bodies: Mapping[str, Points], in_patient: bool) -> Faults:
    """`bodies` run from head to foot. A picture does not say where the patient's back is, unlike a volume."""
    if tangled := [name for name, body in bodies.items() if not has_a_shape(body)]:
        yield f"the landmarks of {', '.join(tangled)} are mixed up"
        return
    downs = {name: unit((body[3:] - body[:3]).mean(axis=0)) for name, body in bodies.items()}
    for upper, lower in itertools.pairwise(bodies):
        step = centre(bodies[lower]) - centre(bodies[upper])
        if min(step @ downs[upper], step @ downs[lower]) <= 0:
            yield f"{upper} does not lie above {lower}, or superior and inferior are swapped"
        elif backwards(bodies[upper]) @ backwards(bodies[lower]) < 0:
            yield f"{upper} and {lower} face opposite ways"
    if in_patient and sum(backwards(body)[Y] for body in bodies.values()) < 0:
        yield "anterior and posterior are swapped"
    if in_patient and sum(down[Z] for down in downs.values()) > 0:
        yield "superior and inferior are swapped"


def has_a_shape(body: Points) -> bool:
    size, down = float(depth(body)), (body[3:] - body[:3]).mean(axis=0)
    if not size or not down.any():
        return False
    back = unit(backwards(body))
    in_order = (np.diff(body.reshape(2, 3, -1) @ back, axis=1) > 0).all()
    upright = ((body[3:] - body[:3]) @ unit(down) > -CROSSED * size).all() and abs(unit(down) @ back) < 0.8
    return bool(in_order and upright and heights(body).max() < TALLEST * size)
