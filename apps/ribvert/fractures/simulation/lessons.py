"""Simulated training examples: one place on one rib at a time, broken or not, and seen as other scanners would."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from ribvert.fractures.examples import Example, cut_example
from ribvert.fractures.finding import THICKEST_SLICE_MM, TYPES, FractureType, MarkedBox
from ribvert.fractures.plan import FracturePlan
from ribvert.fractures.simulation import breaks
from ribvert.fractures.simulation.fields import coin, log_uniform
from ribvert.fractures.simulation.injury import FROM_ENDS_MM
from ribvert.fractures.simulation.lookalikes import LOOKALIKES, NECK_MM, lumps
from ribvert.fractures.simulation.reactions import emphysema
from ribvert.fractures.simulation.regrown import regrown
from ribvert.fractures.simulation.section import NoRibError
from ribvert.fractures.simulation.subject import Subject
from ribvert.imaging.geometry import Grid, Z
from ribvert.imaging.polyline import distances_mm, length_mm, points_at
from ribvert.imaging.resample import centres_mm, resample, sample
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import filtered, gaussian
from ribvert.ribs.cage import Rib

# In the order of TYPES. Thick slices hide most cracks, and a label on nothing would teach the network to guess.
THIN_SHARES, THICK_SHARES = (0.36, 0.11, 0.12, 0.26, 0.15), (0.14, 0.25, 0.23, 0.15, 0.23)
AT_THE_NECK = (1, 1, 1, 0.25, 0.5)  # the thick posterior rib seldom buckles
BROKEN, SHAM, LOOKALIKE, UNTOUCHED = range(4)
EDIT_SHARES = (0.42, 0.07, 0.17, 0.34)
EDITS_OF_A_REGROWN_RIB = 4
EMPHYSEMA_SHARE = 0.05
VIEWS = 2
COARSE_VOXEL_MM = (1.5, 3.6)
COARSE_TYPES: tuple[FractureType, ...] = ("displaced", "displaced", "offset", "healing")


def lessons(
    subject: Subject, plan: FracturePlan, random: np.random.Generator, *, regrow: bool = False
) -> Iterator[Example]:
    """A few examples from one random place; none if there is no usable rib there."""
    lengths = np.array([length_mm(rib.centerline) for rib in subject.ribs])
    index = int(random.choice(len(lengths), p=(lengths + 200) / (lengths + 200).sum()))
    edit = random.choice(len(EDIT_SHARES), p=EDIT_SHARES)
    along_mm = random.uniform(FROM_ENDS_MM, max(lengths[index] - FROM_ENDS_MM, FROM_ENDS_MM))
    if regrow:
        along_mm = random.uniform(min(50, lengths[index] / 2), max(lengths[index] - 30, lengths[index] / 2))
    elif edit == UNTOUCHED and random.random() < 0.55:  # the head, the tubercle and the junction fool a reader most
        along_mm = random.uniform(0, 45) if random.random() < 0.5 else lengths[index] - random.uniform(-5, 25)
    elif edit == BROKEN and random.random() < 0.3:  # where real ribs break most, and where a break is hardest to see
        along_mm = max(
            FROM_ENDS_MM,
            random.choice(
                [lengths[index] - random.uniform(FROM_ENDS_MM, 70), random.uniform(0, NECK_MM)], p=(0.7, 0.3)
            ),
        )
    piece = _piece(subject, index, along_mm, plan)
    with suppress(NoRibError):
        if not regrow:
            if (FROM_ENDS_MM / 2 < along_mm < NECK_MM or piece.ribs[0].number == 1) and random.random() < 0.55:
                lumps(piece, 0, along_mm, random)
            yield from _edited(piece, along_mm, edit, plan, random)
            return
        junction_mm = random.uniform(FROM_ENDS_MM, 22) if random.random() < 0.25 else 1e3
        piece = regrown(piece, 0, along_mm, random, junction_mm)
        for edit in random.choice(len(EDIT_SHARES), EDITS_OF_A_REGROWN_RIB, p=EDIT_SHARES).tolist():
            nearby_mm = random.uniform(-6, 0) + (10 if junction_mm < 1e3 and edit == UNTOUCHED else 0)
            yield from _edited(piece.copy(), along_mm + nearby_mm, edit, plan, random)


def _edited(
    piece: Subject, along_mm: float, edit: int, plan: FracturePlan, random: np.random.Generator
) -> Iterator[Example]:
    thin = piece.grid.spacing_mm.max() <= THICKEST_SLICE_MM

    def any_type() -> FractureType:
        shares = np.multiply(THIN_SHARES if thin else THICK_SHARES, AT_THE_NECK if along_mm < NECK_MM else 1)
        return TYPES[random.choice(len(TYPES), p=shares / shares.sum())]

    boxes: list[MarkedBox] = []
    if edit == SHAM:
        breaks.sham(piece, 0, along_mm, any_type(), random)
    if edit == BROKEN:
        boxes.append(breaks.fracture(piece, 0, along_mm, any_type(), random))
        second_mm = along_mm + coin(random) * random.uniform(20, 35)
        if random.random() < 0.05 and FROM_ENDS_MM < second_mm < length_mm(piece.ribs[0].centerline) - FROM_ENDS_MM:
            boxes.append(breaks.fracture(piece, 0, second_mm, any_type(), random))
    if edit == LOOKALIKE:
        list(LOOKALIKES)[random.choice(len(LOOKALIKES), p=list(LOOKALIKES.values()))](piece, 0, along_mm, random)
    if random.random() < EMPHYSEMA_SHARE:
        emphysema(piece, 0, along_mm, random)
    subtle = any(box.type in ("non_displaced", "buckle") for box in boxes)
    for _ in range(VIEWS):
        scan = _rescanned(piece.scan, (THICKEST_SLICE_MM if subtle else 3) if thin else 0, random)
        rib, at_mm = piece.ribs[0], along_mm
        if len(boxes) == 1 and boxes[0].type == "displaced" and random.random() < 0.3:
            rib, at_mm = _traced_up_to(rib, along_mm)
        yield cut_example(scan, rib, at_mm, boxes, plan, random)


def _traced_up_to(rib: Rib, along_mm: float) -> tuple[Rib, float]:
    """The rib as it is found when its trace loses the shorter fragment, and where the break then is."""
    back = distances_mm(rib.centerline) < along_mm
    if back.mean() > 0.5:
        return replace(rib, centerline=rib.centerline[back]), along_mm
    return replace(rib, centerline=rib.centerline[~back]), 0


def _rescanned(scan: Scan, thickest_mm: float, random: np.random.Generator) -> Scan:
    """With a softer or sharper kernel, and sometimes thicker slices."""
    hu = torch.from_numpy(scan.voxels.astype(np.float32))
    in_plane = np.abs(scan.grid.directions[Z]) < 0.7
    if random.random() < 0.6:
        blurred = filtered(hu, map(gaussian, hu.shape, np.where(in_plane, 0.7, 0.3).tolist(), strict=True))
        hu += (blurred - hu) * random.uniform(-1.2, 1)
    scan = replace(scan, voxels=hu.numpy())
    slice_mm = float(scan.grid.spacing_mm[~in_plane].max())
    return (
        thickened(scan, log_uniform(random, slice_mm, thickest_mm))
        if slice_mm < thickest_mm and random.random() < 0.3
        else scan
    )


def coarse_lessons(subject: Subject, plan: FracturePlan, random: np.random.Generator) -> Iterator[Example]:
    """From a scan that was shrunk without smoothing, as research copies often are. Its ribs look like staircases."""
    index = int(random.integers(len(subject.ribs)))
    along_mm = random.uniform(0, length_mm(subject.ribs[index].centerline))
    piece, boxes = _piece(subject, index, along_mm, plan), []
    with suppress(NoRibError):
        if random.random() < 0.25 and along_mm > FROM_ENDS_MM:
            kind = COARSE_TYPES[random.integers(len(COARSE_TYPES))]
            boxes.append(breaks.fracture(piece, 0, along_mm, kind, random))
        hu = torch.from_numpy(piece.voxels.astype(np.float32))[None]
        for _ in range(2 * VIEWS):
            grid = piece.grid.upright_cover(random.uniform(*COARSE_VOXEL_MM))
            scan = Scan(voxels=sample(hu, piece.grid, centres_mm(grid))[0].numpy(), grid=grid)
            yield cut_example(scan, piece.ribs[0], along_mm, boxes, plan, random)


def _piece(subject: Subject, index: int, along_mm: float, plan: FracturePlan) -> Subject:
    """A copy of what one example can see, with that rib alone in its list."""
    reach_mm = plan.length * plan.voxel_mm
    piece = subject.copy(points_at(subject.ribs[index].centerline, along_mm + np.linspace(-reach_mm, reach_mm, 9)), 17)
    piece.ribs = [piece.ribs[index]]
    return piece


def thickened(scan: Scan, slice_mm: float) -> Scan:
    """The scan with its axial slices averaged into thicker ones."""
    axial = np.arange(3) == np.abs(scan.grid.directions[Z]).argmax()
    grid: Grid = scan.grid.coarsened(np.where(axial, slice_mm / scan.grid.spacing_mm, 1))
    voxels = resample(scan.voxels, scan.grid, grid, limits=(-1024, 3071)).round().numpy().astype(np.int16)
    return replace(scan, voxels=voxels, grid=grid)
