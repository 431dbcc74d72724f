"""Making one fracture, or the sham that goes through the same steps without breaking anything."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ribvert.fractures.finding import FractureType, MarkedBox
from ribvert.fractures.simulation.cut import Cut
from ribvert.fractures.simulation.fields import bell, coin, ramp
from ribvert.fractures.simulation.kinds import Break, draw_break
from ribvert.fractures.simulation.reactions import bulging, heal, swell
from ribvert.fractures.simulation.section import ALONG, OUT, UP, NoRibError, is_bone, section_at
from ribvert.fractures.simulation.site import BLOOD_HU, Site, bone
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Points

BOX_LENGTH_MM = 16.0  # gives the boxes of RibFrac's readers, about 17 x 22 x 18 mm, once the break's extent is added


def fracture(
    subject: Subject, index: int, along_mm: float, kind: FractureType, random: np.random.Generator
) -> MarkedBox:
    """Break `subject.ribs[index]` this far along its centreline."""
    if not is_bone(subject, index, along_mm):
        raise NoRibError
    return apply(subject, index, along_mm, draw_break(kind, section_at(subject, index, along_mm), random), random)


def sham(subject: Subject, index: int, along_mm: float, kind: FractureType, random: np.random.Generator) -> MarkedBox:
    """Cut, move, swell and re-noise the rib as that type of fracture would, but move both parts as one."""
    drawn = draw_break(kind, section_at(subject, index, along_mm), random)
    bent = Break(type=kind, shift=drawn.shift, kink=drawn.kink / 2, swelling=drawn.swelling)
    return apply(subject, index, along_mm, bent, random, whole=True)


@dataclass(frozen=True)
class _Motion:
    """How the rib moves along its length. It is at rest again `reach_mm` from the break."""

    plan: Break
    reach_mm: float
    whole: bool

    def of_fragment(self, along: Tensor, front: Tensor | float) -> Tensor:
        """The back fragment's shift where `front` is 0, and the front one's where it is 1."""
        far, plan = along.abs() / self.reach_mm, self.plan
        fade, kink = ramp(far, 1, 0), _column(plan.kink) * self.reach_mm / 4
        if self.whole:
            return (_column(plan.shift) + kink) * fade / 2
        return _column(plan.shift) * (fade * (front - 1 + plan.front_share)) + kink * (1 - far).clamp_(min=0).square()

    @property
    def blend_mm(self) -> float:
        return 2 + self.plan.travel_mm

    def of_tissue(self, along: Tensor) -> Tensor:
        """Soft tissue does not tear: it goes over from one fragment to the other."""
        return self.of_fragment(along, ramp(along, -self.blend_mm, self.blend_mm))


def apply(
    subject: Subject, index: int, along_mm: float, plan: Break, random: np.random.Generator, *, whole: bool = False
) -> MarkedBox:
    reach_mm = min(random.uniform(16, 22) + 4 * plan.travel_mm, 44)
    site = Site(subject, index, along_mm, reach_mm, spread_mm=max(plan.travel_mm + plan.splinter, plan.callus_mm - 3))
    motion, cut = _Motion(plan, site.reach_mm, whole), Cut(site, plan, random)
    shift = motion.of_tissue(site.local[ALONG]) * site.fade
    if plan.travel_mm > 1:
        shift *= 1 - site.held() * ramp(site.depth(site.local - shift), 0.5, 3)
    reshaping = _buckling(site, plan, cut, random) if plan.dent_mm else torch.zeros_like(shift)
    if plan.callus_mm:
        reshaping += bulging(site, plan, random)
    shift += reshaping
    hu, owned = site.moved(shift)
    smooth = torch.zeros_like(hu)
    if plan.dent_mm:  # crushed trabeculae
        band = bell(cut.height(site.local), 1.2) * cut.on_face(site.local)
        hu += random.uniform(0, 130) * band * ramp(owned, 0.4, 0.8)
    else:
        _part(cut, motion, reshaping, hu, owned, smooth, random)
    if whole:  # blood takes the place of muscle, as it takes that of a fragment
        muscle = ramp((hu - BLOOD_HU).abs(), 90, 50) * ramp(owned, 0.3, 0.1)
        smooth = muscle * bell(site.local[ALONG], 1.5 + plan.travel_mm) * site.fade
        hu += (BLOOD_HU - hu) * smooth
    if plan.swelling:
        swell(site, hu, owned, smooth, shift, random)
    if plan.callus_mm:
        heal(site, plan, cut, hu, owned, smooth, shift, random)
    site.finish(hu, random, smooth=smooth, owned=owned if plan.travel_mm > 1 else None)
    site.move_line(motion.of_tissue(site.along_line()))
    extent_mm = 0.6 * cut.extent_mm + abs(plan.shift[ALONG]) / 2 + 1.5 * plan.callus_mm
    return site.box(owned, BOX_LENGTH_MM + extent_mm, plan.type)


def _part(
    cut: Cut, motion: _Motion, reshaping: Tensor, hu: Tensor, owned: Tensor, smooth: Tensor, random: np.random.Generator
) -> None:
    """Near the cut, lift the bone out of the moved tissue and put each fragment down in its own place."""
    site, plan = cut.site, cut.plan
    within_mm = motion.blend_mm + cut.extent_mm + plan.travel_mm
    near = ((site.local[ALONG].abs() < within_mm) & (site.fade > 0.9)).nonzero()[:, 0]
    local = site.local[:, near]
    pieces = [(motion.of_fragment(local[ALONG], front), side) for front, side in ((0.0, -1), (1.0, 1))]
    if plan.splinter:
        pieces.append((motion.of_tissue(local[ALONG]) + _column(cut.splinter_shift), 0))
    dense, solid = torch.zeros(2, len(near))
    for travel, side in pieces:
        shift = travel + reshaping[:, near] + cut.splaying(local - travel, random)
        piece_hu, piece_owned = site.moved(shift, near)
        share = cut.share(local - shift, side)
        dense, solid = dense + share * bone(piece_hu, piece_owned), solid + share * piece_owned
    # Where bone has left, blood fills in. Where it has arrived, it has pushed lung and fat aside.
    soft = hu[near] - bone(hu[near], owned[near])
    soft += (BLOOD_HU - soft).clamp_(min=0) * ramp(solid - owned[near], 0.03, 0.3)
    smooth[near] = (owned[near] - solid).clamp_(0, 1)
    hu[near], owned[near] = soft + dense.clamp_(max=float(site.hu.max())), solid.clamp_(max=1)


def _column(vector: Points) -> Tensor:
    return torch.from_numpy(vector).float()[:, None]


def _buckling(site: Site, plan: Break, cut: Cut, random: np.random.Generator) -> Tensor:
    """One cortex folds in or out at a sharp crease, or one side of it slips under the other."""
    height = cut.height(site.local) * coin(random)
    before_mm = random.uniform(0.25, 0.6) if random.random() < 0.4 else random.uniform(1, 3)
    crease = torch.exp(-height.abs() / torch.where(height < 0, before_mm, random.uniform(1.2, 4.5)))
    crease *= ramp(site.local[ALONG].abs(), site.reach_mm, site.reach_mm / 2)
    through = plan.face * site.local[OUT] / site.half_thickness
    across = bell(
        site.local[UP] - random.uniform(-0.4, 0.4) * site.half_width, random.uniform(0.7, 2) * site.half_width
    )
    weight = ramp(through, -0.5, 0.5) * across * site.fade
    shift = torch.zeros_like(site.local)
    shift[OUT] = -plan.face * plan.dent_mm * crease * weight
    return shift
