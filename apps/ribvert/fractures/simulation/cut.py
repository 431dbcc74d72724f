"""The surface on which a rib gives way, and the fragments on either side of it."""

import math

import numpy as np
import torch
from torch import Tensor

from ribvert.fractures.simulation.fields import bell, coin, ramp, waves
from ribvert.fractures.simulation.kinds import Break
from ribvert.fractures.simulation.section import OUT
from ribvert.fractures.simulation.site import Site


class Cut:
    """Transverse or oblique, and ragged."""

    def __init__(self, site: Site, plan: Break, random: np.random.Generator) -> None:
        self.site, self.plan, self.seed = site, plan, int(random.integers(2**62))
        oblique = random.random() < 0.45 and not plan.dent_mm
        tilt = math.radians(random.uniform(25, 55) if oblique else random.uniform(0, 25))
        turn = random.uniform(0, 2 * np.pi)
        self.normal = torch.tensor([math.cos(tilt), math.sin(tilt) * math.cos(turn), math.sin(tilt) * math.sin(turn)])
        self.ragged_mm, self.hinge = random.uniform(0.1, 0.8), random.uniform(-0.5, 0.2)
        radius_mm = math.hypot(site.half_thickness * math.cos(turn), site.half_width * math.sin(turn))
        self.extent_mm = (
            math.tan(tilt) * radius_mm + 2 + 5 * plan.splinter + plan.gap_mm / 2
        )  # either way along the rib
        self.splinter_face = coin(random)
        self.splinter_shift = random.normal(0, 0.7, 3) + np.eye(3)[OUT] * self.splinter_face * random.uniform(0.8, 2.5)

    def height(self, local: Tensor) -> Tensor:
        """The distance in front of the surface."""
        return self.normal @ local + self.ragged_mm * waves(np.random.default_rng(self.seed), local[OUT:], (9, 9))

    def splaying(self, local: Tensor, random: np.random.Generator) -> Tensor:
        """The shift that bends the broken edges of the cortex this way and that."""
        weight = self.plan.splay_mm * bell(self.normal @ local, random.uniform(1.2, 2.5)) * self.on_face(local)
        return torch.stack([waves(random, local, (9, 8, 8), count=3) for _ in range(3)]) * weight

    def on_face(self, local: Tensor) -> Tensor:
        """1 in the part of the cross-section that gives way."""
        if not self.plan.face:
            return torch.ones_like(local[OUT])
        return ramp(self.plan.face * local[OUT] / self.site.half_thickness, self.hinge - 0.3, self.hinge + 0.3)

    def share(self, local: Tensor, side: int) -> Tensor:
        """How much of each voxel belongs to the back fragment (-1), the front one (1) or the splinter (0)."""
        height, voxel_mm = self.height(local), self.site.voxel_mm
        half_gap = self.plan.gap_mm / 2 * self.on_face(local)
        if self.plan.splinter:  # a wedge whose base is one cortex
            wedge = 1.3 * (self.splinter_face * local[OUT]).clamp(min=0)
            if not side:
                return (0.5 + (wedge - height.abs() - 0.3) / voxel_mm).clamp_(0, 1)
            half_gap = half_gap + wedge
        return (0.5 + (side * height - half_gap) / voxel_mm).clamp_(0, 1)
