"""Things that a careless reader would call a fracture. Rib heads and junctions need no help: every rib has them."""

from dataclasses import replace

import numpy as np
import torch

from ribvert.fractures.simulation.fields import bell, coin, log_uniform, mottle, ramp, waves
from ribvert.fractures.simulation.section import ALONG, OUT, UP
from ribvert.fractures.simulation.site import Site, bone
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Z
from ribvert.imaging.polyline import points_at, unit
from ribvert.imaging.resample import centres_mm
from ribvert.imaging.separable import filtered, lanczos

NECK_MM = 55.0  # from the head to beyond the tubercle


def breathing_step(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    """The patient moved between two slices, or during a few: skin, pleura and bone all step together."""
    level = points_at(subject.ribs[index].centerline, along_mm)[Z]
    shift = unit(random.normal(0, (0.7, 1, 0.4))) * log_uniform(random, 0.8, 4)
    in_voxels = subject.grid.lps_to_index[:3, :3] @ shift
    still = subject.voxels.astype(np.float32)
    moved = filtered(
        torch.from_numpy(still), (lanczos(n, 1, 1.0, by) for n, by in zip(still.shape, in_voxels, strict=True))
    ).numpy()
    blend_mm, band_mm = log_uniform(random, 0.2, 3), random.uniform(3, 12) if random.random() < 0.3 else 1e6

    def share(heights: torch.Tensor) -> torch.Tensor:
        return ramp(heights - level, -blend_mm, blend_mm) * ramp(heights - level - band_mm, blend_mm, -blend_mm)

    subject.voxels[:] = np.rint(still + (moved - still) * share(centres_mm(subject.grid)[..., Z]).numpy())
    subject.ribs[:] = [
        replace(rib, centerline=rib.centerline + np.outer(share(torch.from_numpy(rib.centerline[:, Z])), shift))
        for rib in subject.ribs
    ]


def vessel_groove(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    """A nutrient canal that slants through one cortex, or a vessel's shallow bed with the cortex whole beneath it."""
    site = Site(subject, index, along_mm, 12)
    face, local = coin(random, 0.35), site.local
    if random.random() < 0.6:
        entry = torch.tensor([0, face * 0.8 * site.half_thickness, random.uniform(-0.6, 0.6) * site.half_width])
        heading = torch.from_numpy(
            unit(np.array([coin(random), random.uniform(0.2, 1.2), random.normal(0, 0.3)]))
        ).float()
        offset = local - entry.float()[:, None]
        run = heading @ offset
        radial = (offset.square().sum(dim=0) - run.square()).clamp_(min=0).sqrt()
        canal = bell(radial, random.uniform(0.25, 0.55)) * ramp(face * local[OUT], -0.5, 0.5)
        hu = site.hu - bone(site.hu, site.owned) * canal
    else:
        slant = random.uniform(-2, 2)
        bed = bell(local[ALONG] + slant * local[UP], random.uniform(2, 3.5) * np.hypot(1, slant))
        shift = torch.zeros_like(local)
        shift[OUT] = -face * random.uniform(0.2, 0.6) * bed * ramp(face * local[OUT], 0, 1.5) * site.fade
        hu, _ = site.moved(shift * ramp(local[ALONG].abs(), site.reach_mm, site.reach_mm / 2))
    site.finish(hu, random, smooth=torch.zeros_like(hu))


def lumps(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    """The crests, tubercles and spurs where ligaments and muscles pull. They are largest at the neck and on rib 1."""
    site = Site(subject, index, along_mm, 20, spread_mm=1)
    rugged = along_mm < NECK_MM or subject.ribs[index].number == 1
    local, radius = site.local, torch.hypot(site.local[OUT], site.local[UP])
    outwards = local / (radius + 1)
    outwards[ALONG] = 0
    growth = random.uniform(0.1, 0.6 if rugged else 0.25) * waves(random, local, (26, 13, 13))
    for _ in range(random.integers(1, 4)):
        turn = random.uniform(0, 2 * np.pi) if rugged else coin(random) * np.pi / 2 + random.normal(0, 0.3)
        facing = (local[OUT] * np.cos(turn) + local[UP] * np.sin(turn)) / radius.clamp(min=0.5)
        length_mm = random.uniform(1.5, 5) if rugged else random.uniform(2.5, 7)
        height_mm = random.uniform(0.5, 3.2 if rugged else 1.5)
        growth += (
            height_mm * bell(local[ALONG] - random.normal(0, 4), length_mm) * ramp(facing, random.uniform(0, 0.8), 1)
        )
    collar = bell(local[ALONG], random.uniform(2.5, 6)) * (rugged and random.random() < 0.4)
    growth += random.uniform(0.3, 1.5) * collar
    weight = site.fade * ramp(local[ALONG].abs(), site.reach_mm, site.reach_mm - 7)
    hu, owned = site.moved(
        outwards * growth.clamp_(max=3.5) * weight * ramp(site.distance, -2.5, 1.5) ** random.random()
    )
    hu += collar * ramp(owned, 0.4, 0.7) * (random.uniform(200, 900) - hu).clamp_(min=0) * random.uniform(0.3, 0.8)
    site.finish(hu, random, smooth=torch.zeros_like(hu), owned=owned)


def bone_island(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    site = Site(subject, index, along_mm, 10)
    radius_mm = random.uniform(1, 3)
    offset = site.local - torch.tensor([0, 0, random.uniform(-0.5, 0.5) * site.half_width]).float()[:, None]
    offset[ALONG] /= random.uniform(1, 2.2)
    inside = ramp(
        offset.square().sum(dim=0).sqrt() + 0.3 * waves(random, offset, (5, 5, 5)), radius_mm + 0.4, radius_mm - 0.4
    )
    inside *= ramp(site.owned, 0.5, 0.7)
    site.finish(site.hu + inside * (random.uniform(500, 1300) - site.hu).clamp_(min=0), random, smooth=inside / 2)


def dense_neighbour(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    """A drain, a lead, a vessel full of contrast or a calcified plaque, lying against a whole rib."""
    site = Site(subject, index, along_mm, 24, spread_mm=2)
    radius_mm, turn = log_uniform(random, 0.6, 3), random.uniform(0, np.pi)
    along, out, up = site.local
    height = coin(random, 0.3) * out - site.half_thickness - radius_mm - random.uniform(0.3, 2)
    sideways, run = along * np.sin(turn) - up * np.cos(turn), along * np.cos(turn) + up * np.sin(turn)
    plaque = random.random() < 0.4
    radial = torch.hypot(height, sideways / (3 if plaque else 1)) + plaque * 0.5 * mottle(random, site.local, (2, 2, 2))
    inside = ramp(radial, radius_mm + 0.3, radius_mm - 0.3) * ramp(site.owned, 0.5, 0.3) * site.fade
    inside *= ramp(run.abs(), random.uniform(4, 30), 3) * ramp(along.abs(), site.reach_mm, site.reach_mm - 3)
    site.finish(site.hu + inside * (log_uniform(random, 300, 3000) - site.hu).clamp_(min=0), random, smooth=inside)


def edge_of_view(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    """The reconstruction circle cuts through the rib, and all beyond it is stored as air."""
    turn = random.uniform(0, 2 * np.pi)
    normal = torch.tensor([np.cos(turn), np.sin(turn), 0]).float()
    start = torch.from_numpy(points_at(subject.ribs[index].centerline, along_mm)).float()
    subject.voxels[((centres_mm(subject.grid) - start) @ normal > random.uniform(-1, 5)).numpy()] = -1024


LOOKALIKES = {
    breathing_step: 0.27,
    vessel_groove: 0.26,
    lumps: 0.2,
    bone_island: 0.1,
    dense_neighbour: 0.12,
    edge_of_view: 0.05,
}
