"""What patients have and the few training scans lack, painted into a patch.

Every edit is a function of position in the example, so it looks alike at all three resolutions.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from ribvert.imaging.geometry import Points, X, Y, Z
from ribvert.imaging.polyline import unit
from ribvert.imaging.resample import lookup
from ribvert.ribs.examples import AROUND_BODY, CENTRALITY, LUNG, NEAR, OWNER, Example
from ribvert.ribs.names import LABELS, SIDES, UNKNOWN


@dataclass(kw_only=True)
class Cloud:
    """A patch as a list of points. Edits change it in place."""

    points: Tensor
    hu: Tensor
    rib: Tensor
    value: Tensor
    core: Tensor
    air: Tensor

    def paint(self, share: Tensor, hu: Tensor | float) -> None:
        self.hu = self.hu + share * (hu - self.hu)

    def remove_ribs(self, where: Tensor, hu: float) -> None:
        self.hu = torch.where(where, self.hu.clamp(max=hu), self.hu)
        self.rib, self.core = self.rib * ~where, self.core * ~where


def apply_all(cloud: Cloud, example: Example, centre: Points, random: Generator) -> None:
    for chance, edit in (
        (0.25, _cervical_rib),
        (0.5, _cartilage),
        (0.3, _fatty_marrow),
        (0.85, _bone_density),
        (0.3, _soft_tissue),
        (0.4, _fluid_in_lung),
        (0.07, _air_around_lung),
        (0.1, _air_under_skin),
        (0.1, _missing_rib),
        (0.12, _cut_ribs),
        (0.25, _arm),
        (0.12, _tube),
        (0.55, _vessel),
        (0.1, _spinal_rods),
    ):
        if random.random() < chance:
            edit(cloud, example, centre, random)


def displace(points: Tensor, centre: Points, random: Generator) -> Tensor:
    """Now and then, shift what lies on one side of a plane near the centre, as a displaced fracture does."""
    if random.random() > 0.1:
        return points
    relative = points - _tensor(centre)
    moved = (relative @ _direction(random) > 0) * torch.exp(-relative.square().sum(dim=1) / 35**2)
    return points + moved[:, None] * _direction(random) * random.uniform(2, 9)


def squeeze(points: Tensor, example: Example, centre: Points, random: Generator) -> Tensor:
    """Now and then, draw the two nearest ribs together until they touch, as after surgery or inside a spinal curve."""
    lines = sorted(example.centrelines.values(), key=lambda line: np.linalg.norm(line - centre, axis=1).min())
    if len(lines) < 2 or random.random() > 0.22:
        return points
    own = lines[0][np.linalg.norm(lines[0] - centre, axis=1).argmin()]
    other = lines[1][np.linalg.norm(lines[1] - own, axis=1).argmin()]
    space = float(np.linalg.norm(other - own))
    if not 14 < space < 36:
        return points
    middle, length = _tensor(own + other) / 2, random.uniform(25, 70)
    near = ((points - middle).norm(dim=1) < 1.8 * length).nonzero()[:, 0]
    relative = points[near] - middle
    a, b = (torch.cdist(relative, _tensor(line[::4]) - middle).amin(dim=1) for line in lines[:2])
    fading = torch.exp(-((relative.norm(dim=1) / length) ** 4) - ((a + b - space).clamp(min=0) / 40) ** 2)
    # Points either side of the middle of the space read from further out, so the space is skipped.
    skipped = (space - random.uniform(7, 13)) / 2 * (a - b).sign() * fading
    return points.index_add(0, near, skipped[:, None] * _tensor(other - own) / space)


def from_spine(spine: Points, points: Tensor) -> Tensor:
    """Each point's (x, y) offset from the spine at its own height."""
    heights = np.arange(spine[0, Z], spine[-1, Z] + 1)
    table = _tensor(np.stack([np.interp(heights, spine[:, Z], spine[:, axis]) for axis in (X, Y)], axis=1))
    return points[:, :Z] - table[(points[:, Z] - heights[0]).clamp(0, len(heights) - 1).long()]


def _cervical_rib(cloud: Cloud, example: Example, centre: Points, random: Generator) -> None:
    """Copy the back of a first rib to the vertebra above it."""
    if len(example.spine) < 2 or LABELS["rib_left_extra"] in example.centrelines:
        return
    top = example.spine[-1]
    if np.linalg.norm(centre - top) > 110:
        return
    step = unit(top - example.spine[-2]) * random.uniform(15, 20)
    near = ((cloud.points - _tensor(top + step)).norm(dim=1) < random.uniform(40, 75)).nonzero()[:, 0]
    source = _tensor(top) + (cloud.points[near] - _tensor(top + step)) * random.uniform(1.05, 1.25)
    marks = lookup(example.marks, example.grid, source)
    for side in random.permutation(SIDES)[: random.integers(1, 3)]:
        copied = (marks[:, OWNER] == LABELS[f"rib_{side}_1"]) & (marks[:, NEAR] > 0) & (cloud.rib[near] == 0)
        at, origin = near[copied], source[copied]
        cloud.hu[at] = torch.maximum(cloud.hu[at], example.read(example.hu, origin))
        cloud.rib[at] = example.read(example.rib, origin)
        cloud.core[at] = marks[copied, CENTRALITY] / 255
        cloud.value[at] = LABELS[f"rib_{side}_extra"]


def _cartilage(cloud: Cloud, example: Example, centre: Points, random: Generator) -> None:
    """Dense cartilage, or patchy calcium in it, that carries on from the front end of the nearest rib."""
    ends = [end for line in example.centrelines.values() if len(line) > 150 for end in (line[-15:], line[14::-1])]
    end = min(ends, key=lambda end: float(np.linalg.norm(end[-1] - centre)), default=None)
    if end is None or not len(example.spine) or np.linalg.norm(end[-1] - centre) > 50:
        return
    inwards = -from_spine(example.spine, _tensor(end[-1:]))[0]
    if inwards[Y] < 60:
        return
    along = torch.arange(random.uniform(2, 10), random.uniform(20, 70), 3)[:, None]
    heading = torch.nn.functional.normalize(_tensor(end[-1] - end[0]), dim=0)
    bend = _tensor((float(inwards[X].sign()), 0.3, random.uniform(0, 1.3))) / 130
    near = ((cloud.points - _tensor(end[-1])).norm(dim=1) < 85).nonzero()[:, 0]
    relative = cloud.points[near] - _tensor(end[-1])
    distance = torch.cdist(relative, along * heading + along**2 * bend).amin(dim=1)
    patches = (_blobs(relative, random.uniform(2, 6), random) + random.uniform(-0.5, 1)).clamp(0, 1)
    tissue = (cloud.rib[near] < 0.3) * (cloud.hu[near] > -200)
    hu = cloud.hu[near].lerp(torch.tensor(random.uniform(70, 170)), _inside(distance, random.uniform(4, 7)) * tissue)
    calcium = _inside(distance, random.uniform(3, 7)) * patches * tissue * (random.random() < 0.5)
    cloud.hu[near] = hu.lerp(torch.tensor(random.uniform(180, 650)), calcium)


def _fatty_marrow(cloud: Cloud, _example: Example, _centre: Points, random: Generator) -> None:
    """Old ribs are hollow, with a thin cortex."""
    cloud.paint(cloud.core * cloud.rib * random.uniform(0.3, 0.9), random.uniform(-40, 90))


def _bone_density(cloud: Cloud, _example: Example, _centre: Points, random: Generator) -> None:
    factor = np.exp(random.uniform(np.log(0.33), np.log(1.7)))
    cloud.hu = cloud.hu + (factor - 1) * (cloud.hu - random.uniform(0, 110)).clamp(min=0)


def _soft_tissue(cloud: Cloud, _example: Example, _centre: Points, random: Generator) -> None:
    """Less fat, swelling, or contrast in muscles and organs."""
    if random.random() < 0.6:
        cloud.paint((cloud.air == 0) * (cloud.hu < 30) * random.uniform(0.2, 0.9), 30)
    else:
        enhancing = (1 - (cloud.hu - 70).abs() / 70).clamp(min=0) * (cloud.value == 0)
        cloud.hu = cloud.hu + enhancing * _blobs(cloud.points, 25, random).clamp(0, 1) * random.uniform(40, 160)


def _fluid_in_lung(cloud: Cloud, _example: Example, centre: Points, random: Generator) -> None:
    depth = (cloud.points - _tensor(centre)) @ _direction(random) + random.uniform(-20, 110)
    fluid = random.uniform(0, 55)
    cloud.paint((cloud.air == LUNG) * (cloud.hu < fluid) * (depth / 3).clamp(0, 1), fluid)


def _air_around_lung(cloud: Cloud, _example: Example, _centre: Points, _random: Generator) -> None:
    cloud.paint(((cloud.air == LUNG) & (cloud.hu < -450)).float(), -1000)


def _air_under_skin(cloud: Cloud, _example: Example, _centre: Points, random: Generator) -> None:
    pockets = (_blobs(cloud.points, 4, random) + _blobs(cloud.points, 25, random) - 0.7).clamp(0, 1)
    cloud.paint(pockets * (cloud.hu < 60) * (cloud.rib < 0.3), -900)


def _missing_rib(cloud: Cloud, _example: Example, centre: Points, random: Generator) -> None:
    """Take out all or part of a rib that is in view."""
    present = cloud.value[(cloud.value > 0) & (cloud.value != UNKNOWN)]
    if len(present):
        where = cloud.value == present[random.integers(len(present))]
        if random.random() < 0.4:
            where &= (cloud.points - _tensor(centre)) @ _direction(random) > 0
        cloud.remove_ribs(where, random.uniform(-20, 60))


def _cut_ribs(cloud: Cloud, _example: Example, centre: Points, random: Generator) -> None:
    across = (cloud.points - _tensor(centre)) @ _direction(random, (1, 1, 0.2))
    cloud.remove_ribs((across.abs() < random.uniform(1, 7)) & (cloud.value > 0), random.uniform(-20, 60))


def _arm(cloud: Cloud, _example: Example, _centre: Points, random: Generator) -> None:
    """An upper arm or forearm, lying against the body."""
    around = cloud.air == AROUND_BODY
    skin = cloud.points[around & (cloud.hu > -600)]
    if not len(skin):
        return
    # The finest level comes last, so this favours skin that it sees.
    touch = skin[int(random.beta(2, 1) * (len(skin) - 1))]
    outwards = torch.nn.functional.normalize(cloud.points[around].mean(dim=0) - cloud.points.mean(dim=0), dim=0)
    radius = random.uniform(25, 50)
    axis = _direction(random, (0.25, 0.35, 1.5) if random.random() < 0.7 else (1, 1, 0.7))
    middle = touch + outwards * radius * random.uniform(0.4, 0.9)
    distance = _from_line(cloud.points, middle, axis)
    cloud.paint(around * _inside(distance, radius) * (cloud.hu < -100), 45 - 140 * _inside(-distance, 7 - radius))
    bones = random.integers(1, 3)
    for _ in range(bones):
        distance = _from_line(cloud.points, middle + _direction(random) * 11 * int(bones - 1), axis)
        outer = random.uniform(8, 13) / bones**0.7
        cloud.paint(around * _inside(distance, outer), random.uniform(450, 1500))
        cloud.paint(around * _inside(distance, outer * random.uniform(0.4, 0.8)), random.uniform(-40, 150))


def _tube(cloud: Cloud, _example: Example, centre: Points, random: Generator) -> None:
    """A drain or a wire."""
    distance = _from_arc(cloud.points, centre + random.normal(0, 14, 3), _direction(random), random)
    cloud.paint(_inside(distance, random.uniform(1, 5)) * (cloud.rib < 0.2), np.exp(random.uniform(5.5, 8)))


def _vessel(cloud: Cloud, example: Example, centre: Points, random: Generator) -> None:
    """Contrast in a vessel that lies across a top rib: an artery's, or undiluted in a vein that throws streaks."""
    values = (LABELS[f"rib_{side}_{number}"] for side in SIDES for number in (1, 2))
    top = np.concatenate([example.centrelines.get(value, np.empty((0, 3))) for value in values])
    distances = np.linalg.norm(top - centre, axis=1)
    if distances.min(initial=np.inf) > 25:
        return
    through = top[distances.argmin()] + random.normal((0, -4, 6), 3.5)
    distance = _from_arc(cloud.points, through, _direction(random, (1, 0.5, 0.3)), random)
    hu = random.choice((random.uniform(150, 400), random.uniform(400, 1500), random.uniform(1500, 3500)))
    x, y, z = (cloud.points - _tensor(through)).T
    streaks = torch.sin(2 * int(random.integers(2, 7)) * torch.atan2(y, x) + z / 5) * torch.exp(-((z / 14) ** 2))
    cloud.hu = cloud.hu + streaks * hu * random.uniform(0, 1.5) / (distance + 6)
    filling = (1 + random.uniform(0, 0.4) * _blobs(cloud.points, 7, random)) * random.uniform(2.5, 8)
    share = ((filling - distance) / random.uniform(2, 5) + 0.5).clamp(0, 1) * (cloud.hu > -400)
    if hu > 1500:  # it outshines the edge of the rib, which then cannot be labelled
        cloud.rib, cloud.core = cloud.rib * (share < 0.6), cloud.core * (share < 0.6)
        cloud.paint(share, hu)
    else:
        cloud.paint(share * (cloud.rib < 0.3), hu)


def _spinal_rods(cloud: Cloud, example: Example, _centre: Points, random: Generator) -> None:
    """Two rods behind the spine, with streaks that fan out from them."""
    if not len(example.spine):
        return
    offset = from_spine(example.spine, cloud.points)
    for sign in (-1, 1):
        x, y = (offset - _tensor((sign * random.uniform(10, 24), random.uniform(22, 36)))).T
        distance, angle = torch.hypot(x, y), torch.atan2(y, x)
        phase = cloud.points[:, Z] / random.uniform(4, 15)
        streaks = torch.sin(2 * int(random.integers(3, 9)) * angle + phase) + torch.sin(
            4 * angle + random.uniform(0, 6)
        )
        cloud.hu = cloud.hu + streaks * random.uniform(800, 3500) / (distance + 8)
        cloud.paint(_inside(distance, random.uniform(3, 5)), 3000)


def _tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.asarray(values, dtype=np.float32))


def _direction(random: Generator, spread: ArrayLike = 1.0) -> Tensor:
    return torch.nn.functional.normalize(_tensor(random.normal(0, np.asarray(spread), 3)), dim=0)


def _from_line(points: Tensor, through: Tensor, direction: Tensor) -> Tensor:
    relative = points - through
    return (relative.square().sum(dim=1) - (relative @ direction) ** 2).clamp(min=0).sqrt()


def _from_arc(points: Tensor, through: Points, heading: Tensor, random: Generator) -> Tensor:
    """Distance from a random circle that passes `through` along `heading`."""
    outwards = torch.nn.functional.normalize(torch.linalg.cross(heading, _direction(random)), dim=0)
    radius = random.uniform(30, 150)
    relative = points - _tensor(through) + radius * outwards
    height = relative @ torch.linalg.cross(heading, outwards)
    return torch.hypot(height, (relative.square().sum(dim=1) - height**2).clamp(min=0).sqrt() - radius)


def _inside(distance: Tensor, radius: float) -> Tensor:
    return ((radius - distance) / 2 + 0.5).clamp(0, 1)


def _blobs(points: Tensor, size_mm: float, random: Generator) -> Tensor:
    """A smooth random field with a spread of about one."""
    waves = _tensor(random.normal(0, 1 / size_mm, (3, 8)))
    return torch.sin(points @ waves + _tensor(random.uniform(0, 2 * np.pi, 8))).sum(dim=1) / 2
