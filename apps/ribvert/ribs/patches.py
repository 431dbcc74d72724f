"""Random training patches: three concentric views of one place, warped, edited and labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points, X, Y, Z
from ribvert.imaging.resample import centres_mm, covered, lookup, sample
from ribvert.ribs import edits
from ribvert.ribs.examples import AIR, CENTRALITY, NEAR, OWNER, Example
from ribvert.ribs.names import LABELS, PAIRS, UNKNOWN
from ribvert.ribs.network import HU_LIMITS, OUTSIDE_HU, centre_crop
from ribvert.ribs.plan import RibPlan

SPINE_RADIUS_MM = 11.0
# The end pairs and their neighbours decide the count, so more patches are centred on them.
SHARE_BY_NUMBER = (4.0, 2.0, 1, 1, 1, 1, 1, 1, 1, 1.5, 2.5, 4.0)


@dataclass(frozen=True, kw_only=True)
class Patch:
    """One level's input and, on its smaller output grid, the truth."""

    hu: Tensor
    rib: Tensor  # share of the voxel
    value: Tensor  # label value of the rib there
    core: Tensor
    known: Tensor
    spine: Tensor
    spine_known: Tensor


class PatchSampler:
    def __init__(self, plan: RibPlan) -> None:
        self.plan = plan
        self.shapes = [(level.patch + 2 * level.margin,) * 3 for level in plan.levels]
        grids = [Grid.upright(*level) for level in zip(self.shapes, plan.spacings_mm, strict=True)]
        # All three levels are one list of points, so that each edit is made once and alike in all.
        self.offsets = torch.cat([centres_mm(grid).flatten(0, 2) for grid in grids])
        self.counts = [int(np.prod(shape)) for shape in self.shapes]

    def draw(self, example: Example, random: np.random.Generator) -> list[Patch]:
        """The coarse, middle and fine patch around a random place."""
        centre = _centre(example, random)
        points = self._warp(random) + torch.from_numpy(centre).float()
        points = edits.squeeze(edits.displace(points, centre, random), example, centre, random)
        coarse, middle, fine = points.split(self.counts)
        marks = lookup(example.marks, example.grid, points)
        # Interpolating a grid twice as fine blurs about as much as the averaging that makes a level from a scan.
        hu = torch.cat(
            [
                sample(example.half_hu, example.grid.coarsened(2), coarse)[0],
                example.read(example.hu, torch.cat([middle, fine])),
            ]
        )
        # Coarser levels get thicker ribs, so that they miss nothing that the fine level should see.
        rib = torch.cat(
            [
                marks[: len(coarse), OWNER] > 0,
                marks[len(coarse) : -len(fine), NEAR],
                example.read(example.rib, fine),
            ]
        )
        cloud = edits.Cloud(
            points=points,
            hu=hu,
            rib=rib,
            value=marks[:, OWNER].clone(),
            air=marks[:, AIR],
            core=marks[:, CENTRALITY] / 255,
        )
        edits.apply_all(cloud, example, centre, random)

        inside = self._in_view(example, points, random)
        spine, spine_known = _spine_truth(example.spine, points)
        images = _rescan(self._levels(cloud.hu), random)
        truth = {
            "rib": cloud.rib,
            "value": cloud.value,
            "core": cloud.core,
            "known": inside & (cloud.value != UNKNOWN),
            "spine": spine,
            "spine_known": inside & spine_known,
        }
        return [
            Patch(
                hu=torch.where(self._levels(inside)[index], images[index].clamp(*HU_LIMITS), OUTSIDE_HU),
                **{name: centre_crop(self._levels(flat)[index], (level.patch,) * 3) for name, flat in truth.items()},
            )
            for index, level in enumerate(self.plan.levels)
        ]

    def _levels(self, flat: Tensor) -> list[Tensor]:
        return [part.view(shape) for part, shape in zip(flat.split(self.counts), self.shapes, strict=True)]

    def _warp(self, random: np.random.Generator) -> Tensor:
        """Turn, scale, shear, mirror and bend the patch: other builds, postures and spinal curves."""
        angles = random.normal(0, (9, 7, 11)) * (1.8 if random.random() < 0.15 else 1)
        scale = np.exp(random.normal(0.02, 0.09) + random.normal(0, 0.07, 3)) * (random.choice((-1, 1)), 1, 1)
        linear = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * scale + random.normal(0, 0.04, (3, 3))
        waves = torch.from_numpy(random.normal(0, 1 / 55, (3, 4))).float()
        phases = torch.from_numpy(random.uniform(0, 2 * np.pi, 4)).float()
        heights = torch.from_numpy(random.normal(0, 2.8, (4, 3))).float()
        bend = (torch.sin(self.offsets @ waves + phases) - torch.sin(phases)) @ heights
        return self.offsets @ torch.from_numpy(linear.T).float() + bend

    def _in_view(self, example: Example, points: Tensor, random: np.random.Generator) -> Tensor:
        """The scan's own field, cut further at the top, at the bottom or by a round field of view."""
        inside = covered(example.field, points)
        if random.random() < 0.35:
            inside &= self.offsets[:, Z] > -random.uniform(-5, 45)
        if random.random() < 0.2:
            inside &= self.offsets[:, Z] < random.uniform(0, 50)
        if random.random() < 0.08:
            direction = random.uniform(0, 2 * np.pi)
            axis = random.uniform(110, 155) * torch.tensor([np.cos(direction), np.sin(direction)]).float()
            inside &= (self.offsets[:, :Z] - axis).square().sum(dim=1) < 160**2
        return inside


def _centre(example: Example, random: np.random.Generator) -> Points:
    kind = random.random()
    if example.centrelines and kind < 0.7:
        numbered = LABELS[f"rib_right_{PAIRS}"]
        shares = np.array([SHARE_BY_NUMBER[(v - 1) % PAIRS] if v <= numbered else 3 for v in example.centrelines])
        line = example.centrelines[int(random.choice(list(example.centrelines), p=shares / shares.sum()))]
        # Both ends are harder than the shaft.
        along = (random.beta(0.65, 0.65), random.integers(2))[random.random() < 0.2]
        return np.asarray(line[int(along * (len(line) - 1))] + random.normal(0, 7 if 0 < along < 1 else 13, 3))
    if len(example.other_bone) and kind < 0.95:
        return np.asarray(random.choice(example.other_bone) + random.normal(0, 7, 3))
    return example.field.to_mm(random.uniform(0, example.field.shape))


def _spine_truth(spine: Points, points: Tensor) -> tuple[Tensor, Tensor]:
    """Where the spine is, and where that is known: beyond the labelled pairs, only well away from it."""
    if not len(spine):
        return torch.zeros(len(points)), torch.zeros(len(points), dtype=torch.bool)
    distance = edits.from_spine(spine, points).norm(dim=1)
    between = (points[:, Z] > spine[0, Z] - 10) & (points[:, Z] < spine[-1, Z] + 5)
    return ((distance < SPINE_RADIUS_MM) & between).float(), between | (distance > 60)


def _rescan(images: Sequence[Tensor], random: np.random.Generator) -> list[Tensor]:
    """Another slice thickness, kernel and dose."""
    blurred = ((), (Z,), (X, Y, Z))[random.choice(3, p=(0.64, 0.26, 0.1))]
    sharp = random.uniform(-0.4, 1.3)
    noise = random.choice((0, 12, 25, 55), p=(0.3, 0.35, 0.25, 0.1))
    offset = random.normal(0, 12)
    result = []
    for image, share in zip(images, (0.05, 0.3, 1.0), strict=True):
        edited = image
        for axis in blurred:
            wide = _neighbours(_neighbours(edited, axis).lerp(edited, 1 / 3), axis)
            edited = edited.lerp(wide, share * (0.7 if len(blurred) == 1 else 0.4))
        edited = edited + share * sharp * (edited - (_neighbours(edited, X) + _neighbours(edited, Y)) / 2)
        result.append(edited + offset + noise * share**0.7 * torch.randn(image.shape))
    return result


def _neighbours(image: Tensor, axis: int) -> Tensor:
    """The mean of the two voxels beside each one."""
    size = image.shape[axis]
    padded = torch.cat([image.narrow(axis, 0, 1), image, image.narrow(axis, size - 1, 1)], dim=axis)
    return (padded.narrow(axis, 0, size) + padded.narrow(axis, 2, size)) / 2
