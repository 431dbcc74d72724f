"""The chest wall as a whole: fractures on each rib, series, flail segments and RibScore."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ribvert.fractures.finding import SECTORS, Fracture
from ribvert.ribs.cage import Rib
from ribvert.ribs.names import PAIRS, SIDES, Side

SHORTEST_SERIES, SHORTEST_FLAIL = 2, 3  # ribs


@dataclass(frozen=True)
class Run:
    """Neighbouring ribs of one side."""

    side: Side
    ribs: tuple[int, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"side": self.side, "ribs": list(self.ribs)}


@dataclass(frozen=True, kw_only=True)
class ChestWall:
    """Flail segments and RibScore leave out healing fractures, and are `provisional` until a reader accepts them.

    They are a `lower_bound` if some of the 24 ribs are out of view, were not found or have no number.
    """

    fractures_per_rib: dict[Rib, int]
    series: tuple[Run, ...]
    flail_segments: tuple[Run, ...]
    ribscore_criteria: dict[str, bool]
    provisional: bool
    lower_bound: bool

    @property
    def ribscore(self) -> int:
        return sum(self.ribscore_criteria.values())

    def to_dict(self) -> dict[str, Any]:
        doubts = {"provisional": self.provisional, "lower_bound": self.lower_bound}
        return {
            "fractures_per_rib": [{"rib": rib.name, "count": count} for rib, count in self.fractures_per_rib.items()],
            "series": [run.to_dict() for run in self.series],
            "flail": {"segments": [run.to_dict() for run in self.flail_segments], **doubts},
            "ribscore": {"score": self.ribscore, "criteria": self.ribscore_criteria, **doubts},
        }


def summarise(fractures: Sequence[Fracture], ribs: Sequence[Rib], *, accepted: bool = False) -> ChestWall:
    """`ribs` are all that were searched. `accepted` says that a reader has accepted these fractures."""
    fresh = [one for one in fractures if one.fresh]
    counts, flail = Counter(one.rib for one in fractures), _runs(segmental_ribs(fractures), SHORTEST_FLAIL)
    return ChestWall(
        fractures_per_rib=dict(counts),
        series=_runs(counts, SHORTEST_SERIES),
        flail_segments=flail,
        ribscore_criteria={
            "six_or_more_fractures": len(fresh) >= 6,
            "both_sides": {one.rib.side for one in fresh} == set(SIDES),
            "flail_segment": bool(flail),
            "three_or_more_displaced": sum(one.type == "displaced" for one in fresh) >= 3,
            "first_rib": any(one.rib.number == 1 for one in fresh),
            "all_three_sectors": {one.sector for one in fresh} == set(SECTORS),
        },
        provisional=not accepted,
        lower_bound=sum(rib.number is not None for rib in ribs) < len(SIDES) * PAIRS,
    )


def segmental_ribs(fractures: Sequence[Fracture]) -> list[Rib]:
    """The ribs that are freshly broken in two places or more."""
    return [rib for rib, count in Counter(one.rib for one in fractures if one.fresh).items() if count > 1]


def _runs(ribs: Iterable[Rib], shortest: int) -> tuple[Run, ...]:
    runs: list[Run] = []
    for side, number in sorted((rib.side, rib.number) for rib in ribs if rib.number):
        follows = runs and (runs[-1].side, runs[-1].ribs[-1]) == (side, number - 1)
        runs.append(Run(side, (*(runs.pop().ribs if follows else ()), number)))
    return tuple(run for run in runs if len(run.ribs) >= shortest)
