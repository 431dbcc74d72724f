"""Held-out patients with simulated fractures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ribvert.formats.rois import Roi
from ribvert.fractures.finding import FractureType
from ribvert.fractures.simulation.injury import Injury, injure
from ribvert.fractures.simulation.lessons import thickened
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.scan import Scan
from ribvert.ribs.pipeline import find_ribs

# Half are the subtle two, in the proportion that they have among real fractures.
MIX: list[FractureType] = ["non_displaced"] * 5 + ["buckle"] * 3 + ["offset"] * 3 + ["displaced"] * 2 + ["healing"] * 3


@dataclass(frozen=True, eq=False)
class Trial:
    scan: Scan
    ribs: NDArray[np.uint8]  # the model's labels of the unedited scan, moved with the bone
    injuries: Sequence[Injury]

    @property
    def boxes(self) -> list[Roi]:
        return [
            Roi(
                label=f"fracture:{one.rib.name}:{one.box.type}{':segmental' * one.segmental}",
                center=one.box.center,
                size=one.box.size,
            )
            for one in self.injuries
        ]

    def in_slices_of(self, slice_mm: float) -> Trial:
        scan = thickened(self.scan, slice_mm)
        to_own = scan.grid.index_to_index(self.scan.grid)
        nearest = (np.rint(np.arange(size) * to_own[at, at] + to_own[at, 3]) for at, size in enumerate(scan.grid.shape))
        at = (own.astype(int).clip(0, size - 1) for own, size in zip(nearest, self.ribs.shape, strict=True))
        return replace(self, scan=scan, ribs=self.ribs[np.ix_(*at)])


class Patient:
    def __init__(self, scan: Scan) -> None:
        self.scan, self.cage = scan, find_ribs(scan)
        self._subject = Subject.of(scan, self.cage)

    def mixed(self, seed: Sequence[int], *, sham: bool = False, repeats: int = 1) -> Trial:
        random, subject, kinds = np.random.default_rng(seed), self._subject.copy(), MIX * repeats
        injuries = injure(
            subject, self.cage.spine, [kinds[at] for at in random.permutation(len(kinds))], random, sham=sham
        )
        return Trial(subject.scan, subject.labels, injuries)

    def six_displaced(self, seed: int) -> Trial:
        """Six displaced fractures on one side, in a series or not."""
        random, subject = np.random.default_rng(seed), self._subject.copy()
        subject.ribs = [rib for rib in subject.ribs if rib.side == ("left", "right")[seed % 2]]
        injuries = injure(subject, self.cage.spine, ["displaced"] * 6, random)
        return Trial(subject.scan, subject.labels, injuries)
