"""From a CT and its ribs to fractures, each named by its rib. The ribs are only read, so no number can change."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from ribvert.fractures.detect import FractureModel, merged
from ribvert.fractures.finding import Candidate, Fracture
from ribvert.fractures.plan import FracturePlan
from ribvert.fractures.search import nearest_rib
from ribvert.fractures.sectors import sector_at
from ribvert.imaging.padding import unpadded
from ribvert.imaging.scan import Scan
from ribvert.learning.inference import side_by_side
from ribvert.learning.store import SHIPPED, read_plan
from ribvert.ribs.cage import Rib, RibCage
from ribvert.ribs.spine import Spine

APART_MM = 15.0  # two boxes on one rib that are closer are one break, and must not count as a segment


@functools.lru_cache(2)
def stored_model(folder: Path) -> FractureModel:
    """For a folder whose weights never change."""
    return FractureModel(folder)


def shipped_model() -> FractureModel:
    return stored_model(SHIPPED / "fractures")


def default_threshold() -> float:
    return FracturePlan.from_json(read_plan(SHIPPED / "fractures")).threshold


def find_fractures(
    scan: Scan,
    cage: RibCage,
    progress: Callable[[float], None] | None = None,
    model: FractureModel | None = None,
    threshold: float | None = None,
) -> tuple[Fracture, ...]:
    """In the order of the ribs, and along each from the spine. With no `threshold`, the model's own holds."""
    model = model or shipped_model()
    lowest = model.plan.threshold if threshold is None else threshold
    return tuple(one for one in with_near_misses(scan, cage, progress, model, lowest) if one.score >= lowest)


def with_near_misses(
    scan: Scan, cage: RibCage, progress: Callable[[float], None] | None, model: FractureModel, threshold: float
) -> tuple[Fracture, ...]:
    """The same, among those that fell a little short of `threshold`."""
    if not cage.ribs:
        return ()
    if cage.spine is None:
        raise ValueError("sectors are measured from the spine, and this cage has none")
    scan, candidates = unpadded(scan), []
    for done, found in enumerate(side_by_side(lambda rib: model.search(scan, rib, threshold), cage.ribs), start=1):
        candidates += found
        if progress:
            progress(done / len(cage.ribs))
    fractures: list[Fracture] = []
    for one in (_placed(candidate, cage.ribs, cage.spine) for candidate in merged(candidates)):
        if not any(one.rib is kept.rib and abs(one.distance_mm - kept.distance_mm) < APART_MM for kept in fractures):
            fractures.append(one)
    return tuple(sorted(fractures, key=lambda one: (cage.ribs.index(one.rib), one.distance_mm)))


def _placed(candidate: Candidate, ribs: Sequence[Rib], spine: Spine) -> Fracture:
    rib, distance_mm = nearest_rib(ribs, candidate.center)
    return Fracture(**vars(candidate), rib=rib, distance_mm=distance_mm, sector=sector_at(candidate.center, spine))
