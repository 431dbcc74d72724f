"""From a CT in Hounsfield units to named ribs."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.special import entr

from ribvert.imaging.geometry import Grid, Y, Z, as_box, reversed_header
from ribvert.imaging.padding import unpadded
from ribvert.imaging.polyline import evenly, length_mm
from ribvert.imaging.scan import Scan
from ribvert.learning.store import SHIPPED
from ribvert.ribs.assembly import NO_RIBS, Assembly, assemble
from ribvert.ribs.cage import Rib, RibCage
from ribvert.ribs.counting import LONGEST_CERVICAL_MM
from ribvert.ribs.ends import with_steady_ends
from ribvert.ribs.joining import join
from ribvert.ribs.masks import paint
from ribvert.ribs.names import SIDES
from ribvert.ribs.pieces import Evidence, Piece, describe
from ribvert.ribs.predict import REACH_BESIDE_MM, RibMap, RibModel, Survey
from ribvert.ribs.tracing import trace

REVERSALS = {"front and back": (Y,), "head and feet": (Z,), "front and back, and head and feet, both": (Y, Z)}
CLEARLY_SURER = 1.5
FEWEST_TO_JUDGE = 2  # ribs on each side
RISING = 0.1
ROOTS_MM = 80.0


@functools.lru_cache(2)
def stored_model(folder: Path) -> RibModel:
    """For a folder whose weights never change."""
    return RibModel(folder)


def shipped_model() -> RibModel:
    return stored_model(SHIPPED / "ribs")


def find_ribs(scan: Scan, progress: Callable[[float], None] | None = None, model: RibModel | None = None) -> RibCage:
    """Segment, trace and count. `progress` is told the fraction done.

    Raises `InputError` if the anatomy lies the other way round from what the header says.
    """
    report, model = progress or (lambda _: None), model or shipped_model()
    grid, scan = scan.grid, unpadded(scan)
    survey = model.survey(scan)
    report(0.15)
    found, cage = _trace_and_count(scan, survey, model, lambda done: report(0.15 + 0.6 * done))
    # Twelve pairs in the right order are proof enough of the header.
    if cage.numbering != "both" and (what := _reversal(scan, survey, cage, model)):
        raise reversed_header(what)
    report(0.85)
    ribs, label_map = tuple(cage.ribs), np.zeros(grid.shape, np.uint8, order="F")  # takes memory only where painted
    if found and ribs:
        start = np.rint(scan.grid.index_to_index(grid)[:3, 3])
        paint(label_map[as_box(start, start + scan.grid.shape)], scan.grid, found, cage.ribs)
        ribs = tuple(with_steady_ends(ribs, found.points, found.rib * found.core))
    report(1.0)
    return RibCage(
        ribs=ribs,
        numbering=cage.numbering,
        label_map=label_map,
        grid=grid,
        spine=found.spine if found else None,
        entropy=float((entr(found.rib) + entr(1 - found.rib)).mean() / np.log(2)) if found and cage.ribs else 0,
        warnings=cage.warnings,
    )


def find_rib_roots(scan: Scan, model: RibModel | None = None) -> tuple[Rib, ...]:
    """The ribs' numbered beginnings alone. They name vertebrae in half the time that whole ribs take."""
    model, scan = model or shipped_model(), unpadded(scan)
    _, cage = _trace_and_count(scan, model.survey(scan), model, lambda _: None, ROOTS_MM)
    # Only whole lengths tell a cervical rib from a first one.
    first_mm = max((length_mm(rib.centerline) for rib in cage.ribs if rib.number == 1), default=np.inf)
    doubtful = first_mm <= LONGEST_CERVICAL_MM or any(rib.extra for rib in cage.ribs)
    return find_ribs(scan, model=model).ribs if doubtful and cage.numbering != "both" else tuple(cage.ribs)


def _trace_and_count(
    scan: Scan, survey: Survey, model: RibModel, progress: Callable[[float], None], reach_mm: float = REACH_BESIDE_MM
) -> tuple[RibMap | None, Assembly]:
    found = model.predict(scan, survey, progress, reach_mm)
    return found, assemble(trace_pieces(found, scan.grid), found.spine) if found else NO_RIBS


def _reversal(scan: Scan, survey: Survey, cage: Assembly, model: RibModel) -> str | None:
    """Which of REVERSALS the header has, if any.

    The network knows chests only the right way up, so it is much surer of a wrongly headed scan once that is turned.
    """

    def sureness(of: Survey) -> float:
        return float((of.rib > 0.9).sum() * (of.spine > 0.5).sum())

    turned = {what: replace(scan, grid=scan.grid.mirrored(*axes)) for what, axes in REVERSALS.items()}
    surveys = {what: model.survey(one) for what, one in turned.items()}
    what = max(surveys, key=lambda key: sureness(surveys[key]))
    if sureness(surveys[what]) > CLEARLY_SURER * sureness(survey):
        _, other = _trace_and_count(turned[what], surveys[what], model, lambda _: None)
        sides = [rib.side for rib, parts in other.ribs.items() if parts[0].rooted]
        if min(map(sides.count, SIDES)) >= FEWEST_TO_JUDGE and _slope(other) < 0:
            return what
    return "head and feet" if _slope(cage) > RISING else None


def _slope(cage: Assembly) -> float:
    """How steeply the long ribs rise from the spine outwards. Real ones fall."""
    lines = [rib.centerline for rib in cage.ribs if length_mm(rib.centerline) > 100]
    slopes = [(line[-1, Z] - line[0, Z]) / length_mm(line) for line in lines]
    return float(np.median(slopes)) if len(slopes) >= 2 * FEWEST_TO_JUDGE else 0.0


def trace_pieces(found: RibMap, field: Grid) -> list[Piece]:
    tree = KDTree(found.points, balanced_tree=False)
    pieces = []
    for line in join(trace(found.points, found.rib * found.core), found.spine):
        _, at = tree.query(line)
        evidence = Evidence(**{name: float(getattr(found, name)[at].mean()) for name in vars(Evidence())})
        pieces.append(describe(evenly(line), evidence, found.spine, field))
    return pieces
