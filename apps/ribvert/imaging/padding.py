"""Cutting off the blank planes with which a scan was padded, so that its edge is where its anatomy ends."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import as_box
from ribvert.imaging.hounsfield import AIR_BELOW_HU, AIR_HU
from ribvert.imaging.scan import Scan

SAMPLES_PER_AXIS = 48
USUAL_AIR_HU = -1000
BLANK = 0.97  # the share of a plane that has one value
BLANK_SPREAD = 0.004  # of the scan's range: JPEG and interpolation leave a border nearly even


def trimmed(scan: Scan) -> Scan:
    """The part between the first and last planes that show anything. A scan with none stays whole."""
    spans = [_span(np.moveaxis(scan.voxels, axis, 0), may_have_air=not scan.is_picture) for axis in range(3)]
    box = as_box(*zip(*spans, strict=True))
    return replace(scan, voxels=scan.voxels[box], grid=scan.grid.cropped(box))


def unpadded(ct: Scan) -> Scan:
    """Without only the outer planes that are all padding, so it keeps its air. One with no others stays whole."""
    voxels, start = ct.voxels, np.zeros(3, int)
    for axis in np.argsort(np.abs(voxels.strides))[::-1].tolist():
        planes = np.moveaxis(voxels, axis, 0)
        before, after = (
            next((at for at, plane in enumerate(own) if plane.max() > AIR_HU), 0) for own in (planes, planes[::-1])
        )
        voxels, start[axis] = np.moveaxis(planes[before : len(planes) - after], 0, axis), before
    return replace(ct, voxels=voxels, grid=ct.grid.cropped(as_box(start, start + voxels.shape)))


def _span(planes: NDArray[Any], may_have_air: bool) -> tuple[int, int]:
    first, second = (
        np.linspace(0, size - 1, min(size, SAMPLES_PER_AXIS)).round().astype(int) for size in planes.shape[1:]
    )
    values = planes[:, first[:, None], second].reshape(len(planes), -1).astype(np.float32)
    if may_have_air:
        np.maximum(values, USUAL_AIR_HU, out=values)
    low, high = values.min(), values.max()
    even = np.abs(values - np.median(values, axis=1, keepdims=True)) <= BLANK_SPREAD * (high - low)
    shown = np.flatnonzero(even.mean(axis=1) < BLANK)
    if len(shown) < 2:
        return 0, len(planes)
    # Padding that borders on air, as outside a round field of view, cuts through no anatomy.
    in_air = may_have_air & ((values[shown[[0, -1]]] < AIR_BELOW_HU).mean(axis=1) >= BLANK)
    return 0 if in_air[0] else int(shown[0]), len(planes) if in_air[1] else int(shown[-1]) + 1
