"""Stacking a series into a volume, with each slice at its own position."""

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.imaging.dicom.containers import File
from ribvert.imaging.dicom.files import read_pixels
from ribvert.imaging.dicom.order import EVEN_STEPS, FAIR_PART, MIN_SLICES, in_order
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.dicom.slices import Slice
from ribvert.imaging.geometry import Grid
from ribvert.imaging.rescale import rescaled
from ribvert.imaging.scan import Scan, volume_shape

MAX_GAP_MM = 15.0
MAX_GAP_STEPS = 2.5  # so that one thick slice may be missing
MAX_OFF_LINE_MM = 1.0
MAX_OVERLAP = 0.1  # the share of positions at which two runs of the table may both have a slice


def read_series(series: Series) -> Scan:
    """Slices run along their own normal, as ITK stacks them. A tilted gantry gives a sheared grid."""
    if series.excess:
        raise InputError(series.excess)
    ordered, heights, is_first = in_order(series.slices)
    kept, heights = list(itertools.compress(ordered, is_first)), heights[is_first]
    if len(kept) < MIN_SLICES:
        raise InputError("The slices of the DICOM series all lie in one plane.")

    grid = _grid(kept, heights)
    places = grid.to_index([one.position for one in kept])[:, 2]
    even = grid.shape[2] == len(kept) and np.abs(places - np.arange(len(kept))).max() <= EVEN_STEPS
    stored, clashes = _stacked(ordered, np.cumsum(is_first) - 1)
    if clashes > MAX_OVERLAP * len(kept):
        raise InputError(
            "The DICOM series has different images at the same positions, as several phases or time points do."
        )

    voxels = rescaled(stored, [one.slope for one in kept], [one.intercept for one in kept])
    scan = Scan(
        voxels=voxels, grid=grid, modality=series.modality, padding=kept[0].rescaled_padding, warnings=series.warnings
    )
    if clashes:
        scan = scan.warned(f"{clashes} slice positions have two different images, and one of each was used.")
    if even:
        return scan
    gaps = np.diff(heights)
    coarsest = -float(np.quantile(-gaps, FAIR_PART, method="inverted_cdf", weights=gaps))
    return replace(scan, voxels=_interpolated(voxels, places, grid.shape[2]), slice_gap_mm=coarsest).warned(
        f"The slices are {gaps.min():.3g} to {gaps.max():.3g} mm apart, "
        f"so they were interpolated to {grid.shape[2]} evenly spaced ones."
    )


def distinct_slices(series: Series) -> list[Slice]:
    """Those that the scan is stacked from, in its order."""
    ordered, _, is_first = in_order(series.slices)
    return list(itertools.compress(ordered, is_first))


def _grid(slices: list[Slice], heights: NDArray[np.float64]) -> Grid:
    """The even grid from the first slice to the last, at the finest spacing that a fair part of the series has."""
    gaps, span = np.diff(heights), heights[-1] - heights[0]
    if gaps.max() > max(MAX_GAP_MM, MAX_GAP_STEPS * float(np.median(gaps))):
        after = gaps.argmax() + 1
        raise InputError(f"The DICOM series has a gap of {gaps.max():.0f} mm after slice {after} of {len(slices)}.")
    positions = np.array([one.position for one in slices])
    travel = positions[-1] - positions[0]
    off_line = np.linalg.norm(positions[0] + np.outer((heights - heights[0]) / span, travel) - positions, axis=1).max()
    if off_line > MAX_OFF_LINE_MM:
        raise InputError(
            f"The slices of the DICOM series are shifted sideways against each other by {off_line:.0f} mm."
        )
    fine = np.quantile(gaps, FAIR_PART, method="higher")
    steps = round(span / gaps[np.abs(gaps / fine - 1) <= 2 * EVEN_STEPS].mean())
    axes = np.column_stack([slices[0].axes[:, :2], travel / steps])
    return Grid.from_axes(volume_shape((*slices[0].size, steps + 1)), axes, positions[0])


def _stacked(slices: list[Slice], places: NDArray[np.int_]) -> tuple[NDArray[Any], int]:
    """The stored values of the first slice at each place, and the number of places where another slice differs."""
    shape = volume_shape((*slices[0].size, places[-1] + 1))
    is_first = np.diff(places, prepend=-1) > 0
    stored = np.empty(0, np.uint8)
    clashes = set()
    for repeats in (False, True):
        by_file: dict[File, list[tuple[int, int]]] = defaultdict(list)
        for index in np.flatnonzero(is_first != repeats):
            by_file[slices[index].file].append((slices[index].frame, places[index]))
        for file, frames in by_file.items():
            pixels = read_pixels(file)
            if max(frames)[0] >= len(pixels):
                raise InputError("A multi-frame DICOM file has fewer frames than its header describes.")
            dtype = np.result_type(stored, pixels)
            stored = stored.astype(dtype, copy=False) if stored.size else np.empty(shape[::-1], dtype)
            for frame, place in frames:
                if not repeats:
                    stored[place] = pixels[frame]
                elif not np.array_equal(stored[place], pixels[frame]):
                    clashes.add(place)
    return stored.T, len(clashes)


def _interpolated(voxels: NDArray[Any], places: NDArray[np.float64], count: int) -> NDArray[Any]:
    result = np.empty((*voxels.shape[:2], count), voxels.dtype, order="F")
    for k, source in enumerate(np.interp(np.arange(count), places, np.arange(len(places)))):
        below = min(int(source), len(places) - 2)
        share = np.float32(source - below)
        plane = (1 - share) * voxels[:, :, below].astype(np.float32) + share * voxels[:, :, below + 1].astype(
            np.float32
        )
        result[:, :, k] = plane if voxels.dtype.kind == "f" else np.rint(plane)
    return result
