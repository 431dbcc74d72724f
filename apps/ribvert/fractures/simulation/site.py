"""A stretch of one rib on a fine grid, where every edit is made."""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ribvert.fractures.finding import FractureType, MarkedBox
from ribvert.fractures.simulation.fields import ramp
from ribvert.fractures.simulation.section import ALONG, CORTEX_HU, OUT, UP, NoRibError, section_at
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import as_box
from ribvert.imaging.polyline import distances_mm, points_at
from ribvert.imaging.resample import centres_mm, sample
from ribvert.imaging.separable import box_around, filtered, gaussian

FINE_MM = 0.5
BLOOD_HU = 50.0
SOFT_RIM_MM = 5.0  # tissue this far from the bone goes along with it


class Site:
    """The fine voxels within `reach_mm` along a rib from one place on it, and `spread_mm` beyond its surroundings.

    `local` is (3, N): how far each is along the rib, and off its middle through its thickness and across its width.
    An edit works out new values for these voxels and hands them to `finish`.
    """

    def __init__(self, subject: Subject, index: int, along_mm: float, reach_mm: float, spread_mm: float = 0) -> None:
        self.subject, self.index, self.section = subject, index, section_at(subject, index, along_mm)
        self.axes = torch.from_numpy(self.section.axes).float()
        self.half_thickness, self.half_width = self.section.radii_mm
        grid, self._along_mm = subject.grid, along_mm
        line = points_at(subject.ribs[index].centerline, along_mm + np.arange(-reach_mm - 9, reach_mm + 9))
        course = (line - line[len(line) // 2]) @ self.section.axes.T
        # A first rib turns so tightly that its far parts no longer advance along this site's axis.
        turned = np.diff(course[:, ALONG], prepend=-np.inf) < 0.35 * np.linalg.norm(
            np.diff(course, axis=0, prepend=0), axis=1
        )
        self.reach_mm = float(np.abs(course[turned, ALONG]).min(initial=reach_mm).clip(min=8))
        self._steps = torch.arange(-self.reach_mm - 9, self.reach_mm + 9, 0.05)
        self._bend = torch.from_numpy(
            np.stack([np.interp(self._steps, course[~turned, ALONG], course[~turned, axis]) for axis in (OUT, UP)])
        ).float()
        self._bend = torch.nn.functional.avg_pool1d(self._bend, 121, 1, 60, count_include_pad=False)

        self.rim_mm = SOFT_RIM_MM + spread_mm + 1.5
        inner = line[np.abs(course[:, ALONG]) < self.reach_mm + 2]
        around = box_around(grid, inner, (self.half_width + self.rim_mm) / grid.spacing_mm)
        coarse = self._local(centres_mm(grid.cropped(around)).flatten(0, 2).T.contiguous())
        slack = float(grid.spacing_mm.max()) / 2
        near = (coarse[ALONG].abs() < self.reach_mm + slack) & (self.depth(coarse) < self.rim_mm + slack)
        chosen = near.view(grid.cropped(around).shape).nonzero().T + torch.tensor([[part.start] for part in around])
        start = (chosen.amin(dim=1) - 1).clamp(min=0)
        self._box = as_box(start, np.minimum(chosen.amax(dim=1).numpy() + 2, grid.shape))
        self._chosen = chosen - start[:, None]

        self._factors = tuple(np.ceil(grid.spacing_mm / FINE_MM - 0.01).astype(int).tolist())
        self._fine = grid.cropped(self._box).coarsened(1 / np.array(self._factors))
        self.voxel_mm = float(self._fine.spacing_mm.mean())
        block = torch.from_numpy(subject.voxels[self._box].astype(np.float32))
        self._mask = torch.from_numpy(subject.labels[self._box] == subject.ribs[index].value).float()
        sigmas = np.maximum(1.0 / grid.spacing_mm, 0.6).round(2).tolist()
        spreads = (gaussian(*axis).T * axis[2] for axis in zip(block.shape, sigmas, self._factors, strict=True))
        self._image = torch.stack([subject.scanner.sharpen(block, self._factors), filtered(self._mask, spreads)])

        parts = torch.ones(self._factors).nonzero().T
        ijk = (parts[:, :, None] + (self._chosen * torch.tensor(self._factors)[:, None])[:, None]).flatten(1)
        _, rows, columns = self._image[0].shape
        self._at = (ijk[0] * rows + ijk[1]) * columns + ijk[2]
        to_mm = torch.from_numpy(self._fine.index_to_lps[:3]).float()
        self._points = torch.addmm(to_mm[:, 3:], to_mm[:, :3], ijk.float())
        self.local = self._local(self._points)
        self.distance = self.depth(self.local)  # outside the rib's surface; negative within
        self.hu, self.owned = self._image.flatten(1).gather(1, self._at.expand(2, -1))
        if not (self.owned > 0.5).any():  # a mask too thin to hold a cortex
            raise NoRibError
        self.fade = ramp(self.distance, self.rim_mm, self.rim_mm - SOFT_RIM_MM)

    def _local(self, points: Tensor) -> Tensor:
        local = self.axes @ (points - torch.from_numpy(self.section.centre).float()[:, None])
        at = ((local[ALONG] - self._steps[0]) / 0.05).long().clamp_(0, len(self._steps) - 1)
        local[OUT:] -= self._bend.gather(1, at.expand(2, -1))
        return local

    def depth(self, local: Tensor) -> Tensor:
        """Nearly the distance of each point outside the section's ellipse; negative within."""
        thin, wide = (local[OUT] / self.half_thickness).square() + 1e-6, (local[UP] / self.half_width).square()
        ratio = (thin + wide).sqrt()
        return ratio * (ratio - 1) / (thin / self.half_thickness**2 + wide / self.half_width**2).sqrt()

    def moved(self, shift: Tensor, where: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """`hu` and `owned` at the chosen voxels, once what lands on each has moved by its (3, n) local shift."""
        hu, owned = sample(self._image, self._fine, (self._points[:, where] - self.axes.T @ shift).T)
        return hu, owned

    def held(self) -> Tensor:
        """Near 1 in and beside the other bones, which do not give way as soft tissue does."""
        labels = self.subject.labels[self._box]
        own = labels == self.subject.ribs[self.index].value
        bones = (labels > 0) | (self.subject.voxels[self._box] > CORTEX_HU)
        others = torch.from_numpy(bones & ~ndimage.binary_dilation(own, iterations=2)).float()
        spread = filtered(
            others, map(gaussian, others.shape, (2.5 / self.subject.grid.spacing_mm).round(2).tolist(), strict=True)
        )
        return ramp(spread[tuple(self._chosen)], 0.02, 0.3).repeat(math.prod(self._factors))

    def finish(self, hu: Tensor, random: np.random.Generator, *, smooth: Tensor, owned: Tensor | None = None) -> None:
        """Scan the change and add it to the subject. `smooth` is the share of each voxel that has lost its noise."""
        scanner, subject = self.subject.scanner, self.subject
        fine = torch.zeros_like(self._image[0])
        fine.view(-1).index_copy_(0, self._at, hu - self.hu)
        change, lost = scanner.scan(fine, self._factors), self._averaged(smooth).clamp_(0, 1)
        change += scanner.noise(change.shape, random) * (1 - (1 - lost).square()).sqrt()
        subject.voxels[self._box] = np.rint(subject.voxels[self._box] + change.numpy()).clip(-1024, 3071)
        if owned is not None:
            gained = self._averaged(owned - self.owned)
            labels, value = subject.labels[self._box], subject.ribs[self.index].value
            labels[((gained < -0.3) & (self._mask > 0)).numpy()] = 0
            labels[(gained > 0.3).numpy() & (labels == 0)] = value

    def _averaged(self, values: Tensor) -> Tensor:
        """On the subject's own voxels."""
        return torch.zeros_like(self._mask).index_put_(
            tuple(self._chosen), values.view(-1, self._chosen.shape[1]).mean(dim=0)
        )

    def along_line(self) -> Tensor:
        """The local position along the rib of each point of its centreline."""
        return torch.from_numpy(distances_mm(self.subject.ribs[self.index].centerline) - self._along_mm).float()

    def move_line(self, shift: Tensor) -> None:
        rib = self.subject.ribs[self.index]
        self.subject.ribs[self.index] = replace(rib, centerline=rib.centerline + (shift.T @ self.axes).numpy())

    def box(self, owned: Tensor, span_mm: float, kind: FractureType) -> MarkedBox:
        """The box around this much of the rib, as readers draw it."""
        points = self._points[:, (owned > 0.45) & (self.local[ALONG].abs() < span_mm / 2)].numpy()
        points = np.column_stack([points, self.section.centre])
        low, high = points.min(axis=1), points.max(axis=1)
        return MarkedBox(center=(low + high) / 2, size=high - low + 1, type=kind)


def bone(hu: Tensor, owned: Tensor) -> Tensor:
    """What this rib adds to the density of blood. Its blur reaches beyond its mask."""
    return (hu - BLOOD_HU).clamp_(min=0) * ramp(owned, 0.02, 0.14)
