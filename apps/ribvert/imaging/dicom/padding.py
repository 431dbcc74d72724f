"""Making air of what a CT's header marks as lying outside its field of view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.imaging.dicom.slices import Slice
from ribvert.imaging.hounsfield import AIR_HU, WRAPPED_FROM

AIR_BELOW_HU = -900
CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def without_padding(voxels: NDArray[Any], slices: Sequence[Slice]) -> NDArray[Any]:
    """Takes rescaled voxels, and may change them in place. Padding that reads as air stays, and so does the scan's id.

    Only what joins a corner counts, as metal or tissue may have the same value.
    """
    offset = None
    for k, one in enumerate(slices):
        if one.padding is None:
            continue
        low, high = sorted(value * one.slope + one.intercept for value in one.padding)
        if high <= AIR_BELOW_HU:
            continue
        if offset is None:  # what `as_hounsfield` adds to a scan with air at 0
            offset = AIR_HU if voxels.min() > AIR_HU / 2 else 0
        plane, margin = voxels[:, :, k].astype(np.float32), abs(one.slope) / 2
        read_as = np.where(plane >= WRAPPED_FROM, plane - (1 << 16), plane) + offset
        padded = (plane > low - margin) & (plane < high + margin) & (read_as > AIR_BELOW_HU)
        if padded[CORNERS].any():
            regions = ndimage.label(padded)[0]
            voxels = voxels.astype(np.result_type(voxels, np.int16), copy=False)
            voxels[:, :, k][padded & np.isin(regions, regions[CORNERS])] = AIR_HU + offset
    return voxels
