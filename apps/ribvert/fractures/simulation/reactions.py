"""What the body makes of a fracture: swelling, callus and remodelling. `hu`, `owned` and `smooth` change in place."""

import numpy as np
import torch
from torch import Tensor

from ribvert.fractures.simulation.cut import Cut
from ribvert.fractures.simulation.fields import bell, coin, log_uniform, mottle, ramp, waves
from ribvert.fractures.simulation.kinds import GAP_MM, Break
from ribvert.fractures.simulation.section import ALONG, OUT, UP
from ribvert.fractures.simulation.site import Site, bone
from ribvert.fractures.simulation.subject import Subject


def bulging(site: Site, plan: Break, random: np.random.Generator) -> Tensor:
    """Remodelling leaves the cortex itself swollen."""
    growth = random.random() ** 2 * plan.callus_mm * 0.6 * bell(site.local[ALONG], random.uniform(3, 6)) * site.fade
    outwards = site.local / (torch.hypot(site.local[OUT], site.local[UP]) + 1.5)
    outwards[ALONG] = 0
    return outwards * growth * (1 + 0.5 * waves(random, site.local, (20, 15, 20))).clamp_(min=0)


def swell(site: Site, hu: Tensor, owned: Tensor, smooth: Tensor, shift: Tensor, random: np.random.Generator) -> None:
    """A lens of blood that lifts the pleura, or that fills the fat outside the rib."""
    along, out, up = site.local - shift
    span = (1 - (along / site.reach_mm).square() - (up / (site.half_width + site.rim_mm)).square()).clamp_(min=0)
    height = coin(random, 0.15) * out
    uneven = 1 + 0.35 * waves(random, site.local, (22, 40, 18))
    beyond = height - (site.half_thickness + 0.5 + log_uniform(random, 1, 3.5) * uneven) * span
    blood = ramp(beyond, 0.4, -0.4) * ramp(height, -2, 0) * site.fade * ramp(span, 0, 0.3)
    blood *= ramp(owned, 0.6, 0.3) * ramp(hu, 30, -70)
    hu.lerp_(random.uniform(-10, 55) + 15 * waves(random, site.local, (8, 8, 8)), blood)
    torch.maximum(smooth, blood, out=smooth)


def heal(
    site: Site,
    plan: Break,
    cut: Cut,
    hu: Tensor,
    owned: Tensor,
    smooth: Tensor,
    shift: Tensor,
    random: np.random.Generator,
) -> None:
    """A spindle of callus, from a faint cloud to new bone with its own cortex, which a lucent line may still cross."""
    local = site.local - shift
    uneven = (1 + 0.45 * waves(random, local, (30, 18, 28)) + 0.22 * mottle(random, local, (1.3, 1.1, 1.1))).clamp_(
        0, 1.8
    )
    spindle = bell(local[ALONG], random.uniform(3, 5) + 0.6 * plan.callus_mm) * ramp(
        local[ALONG].abs(), site.reach_mm, 0.7 * site.reach_mm
    )
    below_surface = (plan.callus_mm + 1) * spindle * uneven - 1 - site.depth(local)
    inside = ramp(below_surface, -0.4, 0.4) * ramp(spindle, 0.05, 0.4) * site.fade
    cortex_hu = float(site.hu[site.owned > 0.5].quantile(0.85))
    maturity = random.random()
    density = 110 + cortex_hu * random.uniform(0.15, 0.5) * (1 + 0.5 * mottle(random, local, (0.9, 0.7, 0.7)))
    density += cortex_hu * 0.6 * maturity**2 * bell(below_surface - 0.4, 0.45)
    density *= 1 - ramp(owned, 0.6, 0.9) * (1 - bell(cut.height(local), random.uniform(1.5, 4)))
    if plan.gap_mm:
        density *= 1 - (1 - maturity) * bell(cut.height(local), 0.3 + plan.gap_mm / 2)
        hu -= bone(hu, owned) * bell(cut.height(local), 1.5) * random.uniform(0, 0.4)  # the broken ends are resorbed
    if plan.gap_mm > GAP_MM[1] + 0.3:  # it never knitted, and each end has closed with a cortex of its own
        beyond = cut.height(local).abs() - plan.gap_mm / 2
        density = (density + cortex_hu * maturity * bell(beyond - 0.4, 0.45)) * ramp(beyond, -0.3, 0.3)
    gained = inside * (density - hu).clamp_(min=0)
    hu += gained
    torch.maximum(smooth, inside * (gained > 0) / 2, out=smooth)
    torch.maximum(owned, inside, out=owned)


def emphysema(subject: Subject, index: int, along_mm: float, random: np.random.Generator) -> None:
    """Streaks of air in the chest wall. After trauma they lie beside whole ribs as well as broken ones."""
    site = Site(subject, index, along_mm, 26, spread_mm=3)
    streaks = mottle(random, site.local, (random.uniform(2, 7), random.uniform(0.8, 2), random.uniform(2, 5)))
    air = ramp(streaks - random.uniform(0.3, 1.4), 0, 0.15) * ramp(site.owned, 0.2, 0.08) * ramp(site.hu, 160, 100)
    site.finish(site.hu + (-980 - site.hu) * air * (site.fade > 0.3), random, smooth=air)
