"""Held-out patients with simulated fractures, run through the whole product from ribs to candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ribvert.evaluation.fractures import ScanScore, score_fractures
from ribvert.fractures.detect import FractureModel
from ribvert.fractures.finding import Fracture, FractureType
from ribvert.fractures.pipeline import find_fractures
from ribvert.fractures.simulation.injury import Injury, injure
from ribvert.fractures.simulation.lessons import thickened
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.scan import Scan
from ribvert.ribs.cage import RibCage
from ribvert.ribs.pipeline import find_ribs

LOWEST_SCORE = 0.3
# Half are the subtle two, in the proportion that they have among real fractures.
MIX: list[FractureType] = ["non_displaced"] * 5 + ["buckle"] * 3 + ["offset"] * 3 + ["displaced"] * 2 + ["healing"] * 3


@dataclass(frozen=True, eq=False)
class Trial:
    injuries: Sequence[Injury]
    score: ScanScore
    numbers_kept: bool


class Patient:
    def __init__(self, scan: Scan, model: FractureModel) -> None:
        self.scan, self.model = scan, model
        self.cage = find_ribs(scan)
        self._subject = Subject.of(scan, self.cage)

    def trials(
        self, count: int, seed: int, slices_mm: Sequence[float | None], *, sham: bool = False
    ) -> Iterator[list[Trial]]:
        """Each set of edits is read at each slice thickness; None stands for the scan's own."""
        for number in range(count):
            random, subject = np.random.default_rng([seed, number]), self._subject.copy()
            injuries = injure(
                subject, self.cage.spine, [MIX[at] for at in random.permutation(len(MIX))], random, sham=sham
            )
            yield [self.read(thickened(subject.scan, mm) if mm else subject.scan, injuries) for mm in slices_mm]

    def six_displaced(self, seed: int) -> Trial:
        """Six displaced fractures on one side, in a series or not."""
        random, subject = np.random.default_rng(seed), self._subject.copy()
        subject.ribs = [rib for rib in subject.ribs if rib.side == ("left", "right")[seed % 2]]
        injuries = injure(subject, self.cage.spine, ["displaced"] * 6, random)
        return self.read(subject.scan, injuries)

    def untouched(self, injuries: Sequence[Injury]) -> Trial:
        """What the scan as it is gives at these places."""
        return Trial(injuries, score_fractures([one.box for one in injuries], self._candidates), numbers_kept=True)

    @cached_property
    def _candidates(self) -> Sequence[Fracture]:
        return find_fractures(self.scan, self.cage, model=self.model, threshold=LOWEST_SCORE)

    def read(self, scan: Scan, injuries: Sequence[Injury]) -> Trial:
        cage = find_ribs(scan)
        found = find_fractures(scan, cage, model=self.model, threshold=LOWEST_SCORE)
        return Trial(injuries, score_fractures([one.box for one in injuries], found), same_numbers(self.cage, cage))


def same_numbers(before: RibCage, after: RibCage) -> bool:
    """Whether the same ribs are found, and most of each one's voxels still carry its name."""
    if [rib.name for rib in before.ribs] != [rib.name for rib in after.ribs]:
        return False
    for rib in before.ribs:
        at = np.rint(after.grid.to_index(rib.centerline)).astype(int).clip(0, np.array(after.grid.shape) - 1)
        values = after.label_map[tuple(at.T)]
        if np.sum(values == rib.value) <= 0.9 * np.sum(values > 0):
            return False
    return True
