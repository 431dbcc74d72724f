"""A drawn rib in a real chest wall, scanned thin. Real thin-slice ribs are too few to show all that is normal."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ribvert.fractures.simulation.fields import bell, log_uniform, mottle, ramp, waves
from ribvert.fractures.simulation.scanner import Scanner
from ribvert.fractures.simulation.section import ALONG, OUT, UP
from ribvert.fractures.simulation.site import BLOOD_HU, Site
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Grid
from ribvert.imaging.resample import resample

REACH_MM = 38.0


def regrown(
    subject: Subject, index: int, along_mm: float, random: np.random.Generator, junction_mm: float = 1e3
) -> Subject:
    """The subject on a thin-slice grid, with a stretch of one rib drawn anew. Cartilage starts at `junction_mm`."""
    pixel_mm, slice_mm = random.uniform(0.65, 0.95), random.uniform(0.7, 1.5)
    corners = subject.grid.corners()
    spacing_mm = np.array([pixel_mm, pixel_mm, slice_mm])
    grid = Grid.upright(np.ptp(corners, axis=0) // spacing_mm, spacing_mm, corners.mean(axis=0))
    blur = round(random.uniform(0.42, 0.85), 1)
    scanner = Scanner((blur, blur, round(random.uniform(0.42, 0.75), 1)), log_uniform(random, 8, 45) * 0.6 / blur)
    hu = resample(subject.voxels, subject.grid, grid, limits=(-1024, 3071)) + scanner.noise(grid.shape, random)
    value = subject.ribs[index].value
    mask = resample(subject.labels == value, subject.grid, grid, limits=(0, 1)).numpy() > 0.5
    thin = replace(
        subject,
        voxels=hu.numpy().astype(np.int16),
        labels=mask * np.uint8(value),
        grid=grid,
        ribs=list(subject.ribs),
        scanner=scanner,
    )
    site = Site(thin, index, along_mm, REACH_MM)
    _draw(site, junction_mm, random)
    return thin


def _draw(site: Site, junction_mm: float, random: np.random.Generator) -> None:
    near = ((site.distance < 3.5) | (site.owned > 0.01)).nonzero()[:, 0]
    local, old = site.local[:, near], site.hu[near]
    beyond = local[ALONG] - junction_mm + random.uniform(-0.3, 0.3) * local[UP] + 0.4 * waves(random, local, (9, 9, 9))
    flare = random.uniform(0, 1.5) * bell(beyond.clamp(max=0), 9)
    depth = flare - _outside(site, local, random)

    def deeper_than(level: Tensor | float) -> Tensor:
        return (0.5 + (depth - level) / site.voxel_mm).clamp_(0, 1)

    rough = random.random() ** 2
    margins = (local[UP] / site.half_width).square().clamp_(max=1)
    texture = 0.2 * waves(random, local, (70, 14, 14)) + (0.04 + 0.2 * rough) * mottle(
        random, local, (log_uniform(random, 1, 4), 1, 1)
    )
    cortex_mm = log_uniform(random, 0.35, 1.7) * torch.exp(texture - random.uniform(-0.2, 0.7) * margins)
    cortex_mm *= 1 - 0.5 * bell(beyond.clamp(max=0), 15)
    grain_mm = log_uniform(random, 0.4, 1.1)
    grain = mottle(random, local, (grain_mm * random.uniform(1, 3), grain_mm, grain_mm))
    marrow_hu = (
        random.uniform(0, 280)
        + log_uniform(random, 15, 110) * (grain + 0.3 * grain.square())
        + 25 * waves(random, local, (30, 20, 20))
    )
    inside, marrow = deeper_than(0), deeper_than(cortex_mm)
    rib_hu = (inside - marrow) * random.uniform(900, 1800) + marrow * marrow_hu
    if junction_mm < REACH_MM:
        rib_hu += inside * random.uniform(0, 600) * bell(beyond + 0.5, random.uniform(0.4, 1))
        rib_hu = rib_hu.lerp(inside * _cartilage(local, depth, beyond, random), ramp(beyond, -0.4, 0.4))

    emptied = ramp(site.owned[near], 0.01, 0.1)
    soft = old.lerp(
        torch.tensor(BLOOD_HU - random.uniform(0, 30)).float(),
        torch.maximum(emptied * ramp(old, 0, 80), ramp(site.owned[near], 0.4, 0.7)),
    )
    blend = ramp(local[ALONG].abs(), site.reach_mm, site.reach_mm - 8)
    hu, owned, smooth = site.hu.clone(), site.owned.clone(), torch.zeros_like(site.hu)
    hu[near] = old.lerp(soft * (1 - inside) + rib_hu, blend)
    owned[near] = owned[near].lerp(ramp(depth, -2.2, 1.2), blend)
    smooth[near] = blend * torch.maximum(inside, ramp(site.owned[near], 0.1, 0.4))
    site.finish(hu, random, smooth=smooth, owned=owned)


def _outside(site: Site, local: Tensor, random: np.random.Generator) -> Tensor:
    """The distance outside a rib that tapers, twists, and carries ridges and a costal groove."""
    along = local[ALONG]
    twist = along * random.normal(0, 0.006)
    out, up = local[OUT] - twist * local[UP], local[UP] + twist * local[OUT]
    low = up / site.half_width
    thickness = random.uniform(0.7, 1.0) * torch.exp(
        along * random.normal(0, 0.003) + random.uniform(-0.1, 0.35) * low.clamp(-1, 1)
    )
    width = random.uniform(0.8, 1.05) * torch.exp(along * random.normal(0, 0.003))
    outside = site.depth(torch.stack([along, out / thickness, up / width])) * thickness.lerp(
        width, low.square().clamp(max=1)
    )
    groove = (
        bell(low + random.uniform(0.4, 0.7), 0.25) * ramp(out, 0.5, -1) * (1 + 0.3 * waves(random, local[:1], (90,)))
    )
    ridges = random.uniform(0.1, 0.4) * waves(random, local, (100, 15, 15))
    return (
        outside
        + random.uniform(0, 1.5) * groove
        + ridges
        + 0.14 * random.random() * mottle(random, local, (3, 1.5, 1.5))
    )


def _cartilage(local: Tensor, depth: Tensor, beyond: Tensor, random: np.random.Generator) -> Tensor:
    """Soft, or calcified in clumps or along its rim."""
    grain_mm = random.uniform(0.9, 2)
    clumps = mottle(random, local, (grain_mm * random.uniform(1, 3), grain_mm, grain_mm))
    clumps += random.uniform(-1, 2) * bell(depth - 0.6, 0.7) + random.uniform(-2.5, 0.5)
    calcified = ramp(clumps, -0.3, 0.5) * ramp(beyond, 0, random.uniform(0.5, 4))
    return random.uniform(60, 150) + random.uniform(300, 1100) * calcified
