"""Where the volume rendering looks for bone: about the ribs, the spine and the sternum.

That leaves out the table, the shoulder blades and vessels full of contrast, all of which would hide ribs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.imaging.geometry import Grid, Points, X, Y, Z
from ribvert.imaging.polyline import evenly
from ribvert.imaging.scan import Scan
from ribvert.review.reading import Reading
from ribvert.ribs.painted import Painted
from ribvert.vertebrae.landmarks import centre, depth

CELL_MM = 3.0
BORDER_MM = 15.0
BEYOND_RIBS_MM = 25.0  # how far the spine is shown above and below them
USUAL_DEPTH_MM, HEADS_BEHIND_MM = 25.0, 9.0  # of a thoracic body, and from its middle to the ribs' heads
STERNUM_HALF_WIDTH_MM, STERNUM_THICKNESS_MM, MIDLINE_MM = 33.0, 11.0, 10.0
MARROW_HU, CORTEX_HU = 130, 180
NOTCH_MM = 35.0  # the most that the manubrium rises above the first ribs' ends
LOWEST_STERNAL_RIB = 5  # its front end lies about as low as the sternum's body goes
MOST_VOXELS = 400_000
NOISE_STRIDE, SOFT_HU = 9, 150


@dataclass(frozen=True, eq=False)
class Skeleton:
    grid: Grid
    distance_mm: NDArray[np.float64]  # from each cell to the nearest that is part of it
    bone_hu: float  # what is typical of this patient's
    noise_hu: float


def skeleton_of(scan: Scan, reading: Reading, painted: Painted | None) -> Skeleton | None:
    """For a CT in Hounsfield units. None if nothing was found in it."""
    if not reading.ribs and len(reading.bodies) < 2:
        return None
    parts, bone_hu = [*_spine(reading), *_sternum(scan, reading), *_gaps(reading)], 300.0
    if painted and len(painted.at):
        at = painted.at[:: len(painted.at) // MOST_VOXELS + 1]
        bone_hu = float(np.median(scan.voxels[tuple(at.T)].astype(float)))
        # A thick slice is filled out, or the ribs would be striped.
        thick = scan.grid.axes[:, scan.grid.spacing_mm.argmax()] / 3
        shifts = (-thick, thick) if scan.grid.spacing_mm.max() > CELL_MM else (np.zeros(3),)
        parts += [scan.grid.to_mm(at) + shift for shift in shifts]
    points = np.concatenate(parts)
    corners = scan.grid.corners()
    low = np.maximum(points.min(axis=0), corners.min(axis=0)) - BORDER_MM
    high = np.minimum(points.max(axis=0), corners.max(axis=0)) + BORDER_MM
    grid = Grid.upright(np.ceil((high - low) / CELL_MM), CELL_MM, (low + high) / 2)
    outside = np.ones(grid.shape, dtype=bool)
    outside.flat[np.ravel_multi_index(tuple(np.rint(grid.to_index(points)).astype(int).T), grid.shape, "clip")] = False
    return Skeleton(grid, ndimage.distance_transform_edt(outside, CELL_MM), bone_hu, _noise_hu(scan))


def _noise_hu(scan: Scan) -> float:
    """The standard deviation in soft tissue, from voxels that lie two apart along the finest axis."""
    lines = np.moveaxis(scan.voxels, scan.grid.spacing_mm.argmin(), 0)[::2, ::NOISE_STRIDE, ::NOISE_STRIDE].astype(
        float
    )
    sums = lines[1:] + lines[:-1]  # on a line of its own, or mypy takes half a minute over it
    soft = np.abs(sums) < 2 * SOFT_HU
    return float(1.05 * np.median(np.abs(np.diff(lines, axis=0))[soft])) if soft.any() else 0


def _gaps(reading: Reading) -> Iterator[Points]:
    """A mask can stop short of a break, or miss a fragment."""
    around = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 9)] * 3), axis=-1).reshape(-1, 3)
    ball = around[np.linalg.norm(around, axis=1) <= 0.5]
    yield from (evenly(rib.centerline, CELL_MM / 2) for rib in reading.ribs)
    yield from (mark.box.center + ball * mark.box.extent for mark in reading.marks)


def _spine(reading: Reading) -> Iterator[Points]:
    """At each height, an oval about the body, which just misses the aorta, and the arch behind it."""
    if len(reading.bodies) > 1:
        bodies = np.array([one.landmarks for one in reading.bodies])
        line = np.column_stack([centre(bodies), depth(bodies)])
    else:
        assert reading.spine
        line = np.pad(reading.spine.line - (0, HEADS_BEHIND_MM, 0), ((0, 0), (0, 1)), constant_values=USUAL_DEPTH_MM)
    line = line[line[:, Z].argsort()]
    deformed = (one.landmarks for one in reading.bodies if one.genant_grade)
    heights = np.concatenate([*(rib.centerline for rib in reading.ribs), *deformed] if reading.ribs else [line])[:, Z]
    x, y = np.mgrid[-48:48:2, -30:90:2].reshape(2, -1)
    for z in np.arange(heights.min() - BEYOND_RIBS_MM, heights.max() + BEYOND_RIBS_MM, CELL_MM - 0.5):
        across, back, _, size = (np.interp(z, line[:, Z], values) for values in line.T)
        body = np.hypot(x / max(0.58 * size, 14), y / (0.46 * size)) < 1
        arch = (y > 0.4 * size) & (np.hypot(x / 44, (y - size) / (0.7 * size + 22)) < 1)
        yield np.column_stack([x + across, y + back, np.full(len(x), z)])[body | arch]


def _sternum(scan: Scan, reading: Reading) -> Iterator[Points]:
    """The first bone behind the skin, between the front ends of the upper ribs."""
    upper = [rib for rib in reading.ribs if rib.number and rib.number <= LOWEST_STERNAL_RIB]
    if len({rib.side for rib in upper}) < 2:
        return
    points = np.concatenate([rib.centerline for rib in upper])
    tips = np.array([rib.centerline[-1] for rib in upper])
    middle = np.mean([np.median(tips[[rib.side == side for rib in upper], X]) for side in ("left", "right")])
    front, back = points[:, Y].min() - 35, points[:, Y].mean()
    heights = np.arange(tips[:, Z].min(), tips[:, Z].max() + NOTCH_MM, 2.0)
    x, y = np.arange(-STERNUM_HALF_WIDTH_MM, STERNUM_HALF_WIDTH_MM, 2) + middle, np.arange(front, back, 1.5)
    if not len(heights) or not len(y):
        return
    places = np.stack(np.meshgrid(x, y, heights, indexing="ij"), axis=-1)
    hu = ndimage.map_coordinates(scan.voxels, np.moveaxis(scan.grid.to_index(places), -1, 0), order=0, cval=-1000)
    # Skin can be as bright as bone under a sharp kernel, and so can a lead on it, but both have air beside them.
    hu[ndimage.minimum_filter1d(hu, 5, axis=1) < -400] = -1000
    cortex = (hu[np.abs(x - middle) < MIDLINE_MM] > CORTEX_HU).mean(axis=0) > 0.3
    wall = ndimage.median_filter(np.where(cortex.any(axis=0), y[cortex.argmax(axis=0)], np.inf), 9, mode="nearest")
    # The sternum comes forward as it goes down, so what lies far behind it further down is heart or liver.
    wall[wall > np.minimum.accumulate(wall[::-1])[::-1] + MIDLINE_MM / 2] = np.inf
    behind = places[..., Y] - wall
    bone = (hu > MARROW_HU) & (behind > -4) & (behind < STERNUM_THICKNESS_MM)
    pieces, _ = ndimage.label(bone, np.ones((3, 3, 3)))
    yield places[bone & (pieces == np.bincount(pieces[bone], minlength=1).argmax())]
