"""A copy of a scan and its ribs that the simulator may change."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ribvert.fractures.simulation.scanner import Scanner
from ribvert.imaging.geometry import Grid, Points
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.ribs.cage import Rib, RibCage


@dataclass(eq=False, kw_only=True)
class Subject:
    """Edits keep the masks and centrelines in step with the voxels, so that one edit can follow another."""

    voxels: NDArray[np.int16]
    labels: NDArray[np.uint8]
    grid: Grid
    ribs: list[Rib]
    scanner: Scanner

    @classmethod
    def of(cls, scan: Scan, cage: RibCage) -> Subject:
        return cls(
            voxels=scan.voxels.clip(min=-1024).astype(np.int16, order="C"),
            labels=cage.label_map.copy(order="C"),
            grid=scan.grid,
            ribs=list(cage.ribs),
            scanner=Scanner.measure(scan.voxels),
        )

    @property
    def scan(self) -> Scan:
        return Scan(voxels=self.voxels, grid=self.grid)

    def copy(self, around: Points | None = None, margin_mm: float = 0) -> Subject:
        """All of this subject, or the part around some points."""
        box = box_around(self.grid, self.grid.corners() if around is None else around, margin_mm / self.grid.spacing_mm)
        voxels, labels = self.voxels[box].copy(), self.labels[box].copy()
        return replace(self, voxels=voxels, labels=labels, grid=self.grid.cropped(box), ribs=list(self.ribs))
