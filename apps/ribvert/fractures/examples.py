"""Training examples: short strips of rib with their boxes, from a reader's labels or from the simulator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ribvert.fractures.finding import TYPES, MarkedBox
from ribvert.fractures.network import HU_LIMITS
from ribvert.fractures.plan import FracturePlan
from ribvert.fractures.search import PAST_ENDS_MM, nearest_rib, straightened, upright_patch
from ribvert.imaging.polyline import extended, length_mm, points_at
from ribvert.imaging.scan import Scan
from ribvert.imaging.strip import Strip
from ribvert.ribs.cage import Rib

SPARE = (8, 4, 4)  # voxels by which an example exceeds a patch, so that each use crops it differently
UNKNOWN_TYPE = -1
VIEWS_OF_A_BOX = 8


@dataclass(frozen=True, eq=False)
class Example:
    hu: NDArray[np.int16]
    boxes: NDArray[np.float32]  # rows of centre and size in the strip's millimetres, then the index in TYPES


def labelled_examples(
    scan: Scan, ribs: Sequence[Rib], boxes: Sequence[MarkedBox], plan: FracturePlan, random: np.random.Generator
) -> Iterator[Example]:
    """Every rib from end to end, and each box several times. `boxes` must hold all of the scan's fractures."""
    for rib in ribs:
        for along_mm in np.arange(0, length_mm(rib.centerline) + PAST_ENDS_MM, plan.length * plan.voxel_mm / 2):
            yield cut_example(scan, rib, along_mm, boxes, plan, random)
    for box in boxes if ribs else ():
        rib, along_mm = nearest_rib(ribs, box.center)
        for _ in range(VIEWS_OF_A_BOX):
            yield cut_example(scan, rib, along_mm, boxes, plan, random)


def cut_example(
    scan: Scan, rib: Rib, along_mm: float, boxes: Sequence[MarkedBox], plan: FracturePlan, random: np.random.Generator
) -> Example:
    """A strip near this place on the rib, turned, stretched and as far off its middle as a traced line may be."""
    length, width = plan.length + SPARE[0], plan.width + SPARE[1]
    step_mm = plan.voxel_mm * np.exp(random.normal(0, 0.08))
    along_mm += random.uniform(-0.22, 0.22) * plan.length * plan.voxel_mm
    if plan.straighten:
        reach_mm = length * step_mm / 2 + 15
        whole = extended(rib.centerline, 2 * reach_mm + PAST_ENDS_MM)
        line = points_at(whole, along_mm + 2 * reach_mm + PAST_ENDS_MM + np.arange(-reach_mm, reach_mm, 3))
        wobble = ndimage.gaussian_filter1d(random.normal(0, 2 * random.random(), line.shape), 2, axis=0)
        strip = straightened(line + wobble, rib.side, step_mm, past_ends_mm=6)
        first = max(len(strip.centres) - length, 0) // 2
        at = np.arange(first, first + length).clip(max=len(strip.centres) - 1)
        centres, axes = strip.centres[at], strip.axes[at]
    else:
        strip = upright_patch(points_at(rib.centerline, along_mm), length, step_mm)
        centres, axes = strip.centres, strip.axes
    turn = random.normal(0, 0.25 if random.random() < 0.85 else 1.2)
    stretch = np.exp(random.normal(0, (0, 0.1, 0.1))) * (1, step_mm / plan.voxel_mm, step_mm / plan.voxel_mm)
    axes = stretch[:, None] * (Rotation.from_rotvec([turn, 0, 0]).as_matrix() @ axes)
    strip = Strip(centres, axes, plan.voxel_mm)  # it takes its steps for the usual ones, which scales the rib

    rows = np.zeros((len(boxes), 7), np.float32)
    if boxes:
        places, sizes = strip.boxes_from_mm(
            np.array([box.center for box in boxes]), np.array([box.size for box in boxes])
        )
        rows[:] = np.column_stack(
            [places, sizes, [TYPES.index(box.type) if box.type else UNKNOWN_TYPE for box in boxes]]
        )
    middle = np.array([length * plan.voxel_mm / 2, 0, 0])
    in_view = (
        np.abs(rows[:, :3] - middle) < (np.array([length, width, width]) * plan.voxel_mm + rows[:, 3:6]) / 2
    ).all(axis=1)
    return Example(strip.read(scan.voxels, scan.grid, width, HU_LIMITS).round().numpy().astype(np.int16), rows[in_view])
