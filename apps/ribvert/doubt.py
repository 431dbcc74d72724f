"""How unsure a model is of its own findings, and why. It needs no truth, so it can rank scans that have no label."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ribvert.findings import Findings
from ribvert.ribs.names import SIDES

ANCHOR_DOUBTS = {
    "first_pair": (0.1, "the ribs are counted from the first pair alone"),
    "twelfth_pair": (0.25, "the ribs are counted from the twelfth pair alone"),
    "unanchored": (0.5, "the ribs could not be numbered"),
}
WARNING = 0.15
BORDERLINE = 0.15  # a score this far from the threshold counts a third as much as one on it
FLAT_SPREAD = 0.15  # of a body's depth
NO_BODIES = 0.7
Parts = Iterator[tuple[float, str]]


@dataclass(frozen=True)
class Doubt:
    """From 0 to 1. It orders scans, and is not the chance of an error."""

    score: float
    reason: str


def doubt_in(findings: Findings, task: str) -> Doubt:
    """The causes add up as independent chances would. The reason names the largest."""
    parts = sorted({"ribs": _ribs, "fractures": _fractures, "vertebrae": _vertebrae}[task](findings), reverse=True)
    reason = "; ".join(why for share, why in parts[:3] if share >= parts[0][0] / 4)
    return Doubt(round(1 - math.prod(1 - share for share, _ in parts), 4), reason or "nothing is in doubt")


def _ribs(findings: Findings) -> Parts:
    cage = findings.cage
    if not cage or not cage.ribs:
        yield WARNING, "no ribs were found"
        return
    yield cage.entropy / 2, f"the masks have an entropy of {cage.entropy:.2f} bits a voxel"
    if cage.numbering in ANCHOR_DOUBTS:
        yield ANCHOR_DOUBTS[cage.numbering]
    left, right = ({rib.number for rib in cage.ribs if rib.side == side and rib.number} for side in SIDES)
    if lone := sorted(left ^ right):
        yield 1 - 0.8 ** len(lone), f"only one side has rib {', '.join(map(str, lone))}"
    yield from _warned(cage.warnings)


def _fractures(findings: Findings) -> Parts:
    for one in (*findings.fractures, *findings.near_misses):
        nearness = math.exp(-(((one.score - (findings.fracture_threshold or 0)) / BORDERLINE) ** 2))
        kind = "a borderline box" if nearness > 0.1 else "a box"
        yield 0.02 + 0.3 * nearness, f"{kind} on {one.rib.name} scores {one.score:.2f}"


def _vertebrae(findings: Findings) -> Parts:
    bodies = findings.vertebrae
    if not bodies:
        yield NO_BODIES, "no vertebral bodies were found"
        return
    spread, score = float(np.mean([one.spread for one in bodies])), min(one.score for one in bodies)
    yield 1 - math.exp(-spread / FLAT_SPREAD), f"the landmarks' heatmaps spread over {spread:.1%} of a body"
    yield (1 - score) / 2, f"the faintest body scores {score:.2f}"
    if unnamed := sum(one.level is None for one in bodies):
        yield 0.4 * unnamed / len(bodies), f"{unnamed} of {len(bodies)} bodies have no level"
    yield from _warned(findings.spine.warnings)


def _warned(warnings: tuple[str, ...]) -> Parts:
    return ((WARNING, f"{one[0].lower()}{one[1:]}".rstrip(".")) for one in warnings)
