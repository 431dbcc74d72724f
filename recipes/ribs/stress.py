"""Simulated changes to a labelled scan that must not change any rib's number.

They are written apart from the edits used in training, on the scan's own voxels. Scans are axial, in any direction.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ribvert.imaging.geometry import X, Z, as_box
from ribvert.ribs.names import LABELS, PAIRS, UNKNOWN
from scans import Case

SOFT_HU = 30
CUT_MM = 10.0


def _with_voxels(case: Case, voxels: NDArray[np.int16], removed: NDArray[np.bool_] | bool = False) -> Case:
    return Case(replace(case.scan, voxels=voxels.astype(np.int16)), case.labels * ~np.asarray(removed))


def _without(case: Case, ribs: NDArray[np.bool_]) -> Case:
    """Soft tissue in place of these rib voxels and their blurred rim."""
    rim = 2 * np.ceil(2 / case.scan.grid.spacing_mm).astype(int) + 1
    gone = ndimage.maximum_filter(ribs, rim) & (case.scan.voxels > SOFT_HU) & (ribs | (case.labels == 0)) | ribs
    return _with_voxels(case, np.where(gone, SOFT_HU, case.scan.voxels), ribs)


def _rib_points(case: Case) -> NDArray[np.float64]:
    return case.scan.grid.to_mm(np.argwhere((case.labels > 0) & (case.labels != UNKNOWN)))


def lung_full_of_fluid(case: Case) -> Case:
    """The whole left lung."""
    hu, grid = case.scan.voxels, case.scan.grid
    body = np.stack([ndimage.binary_fill_holes(hu[..., k] > -400) for k in range(hu.shape[2])], axis=-1)
    at = np.argwhere(ndimage.maximum_filter(body & (hu < -400), (3, 3, 1)) & body & (hu < 15))
    filled = hu.copy(order="K")
    at = at[grid.to_mm(at)[:, X] > _rib_points(case)[:, X].mean()]
    filled[tuple(at.T)] = np.random.default_rng(0).normal(15, 12, len(at))
    return _with_voxels(case, filled)


def three_ribs_cut(case: Case) -> Case:
    """A 10 mm gap in right ribs 5, 6 and 7, where each is furthest out."""
    gaps = np.zeros_like(case.labels, dtype=bool)
    for number in (5, 6, 7):
        at = np.argwhere(case.labels == LABELS[f"rib_right_{number}"])
        points = case.scan.grid.to_mm(at)
        offsets = points - points[points[:, X].argmin()]
        near = np.linalg.norm(offsets, axis=1) < 30
        along = np.linalg.svd(offsets[near] - offsets[near].mean(axis=0), full_matrices=False)[2][0]
        gaps[tuple(at[near & (np.abs(offsets @ along) < CUT_MM / 2)].T)] = True
    return _without(case, gaps)


def erased(name: str) -> Callable[[Case], Case]:
    return lambda case: _without(case, case.labels == LABELS[name])


def half_bone_density(case: Case) -> Case:
    hu = case.scan.voxels
    return _with_voxels(case, np.where(hu > SOFT_HU, SOFT_HU + (hu - SOFT_HU) // 2, hu))


def between(low: float, high: float) -> Callable[[Case], Case]:
    """The slices between two shares of the ribs' height, from below. 0 and 1 keep the scan's own ends."""

    def crop(case: Case) -> Case:
        grid, heights = case.scan.grid, _rib_points(case)[:, Z]
        levels = grid.to_mm([(0, 0, k) for k in range(grid.shape[2])])[:, Z]
        share = ((levels - heights.min()) / np.ptp(heights)).clip(0, 1)
        kept = np.flatnonzero((share >= low) & (share <= high))
        box = as_box((0, 0, kept[0]), (*grid.shape[:2], kept[-1] + 1))
        return Case(replace(case.scan, voxels=case.scan.voxels[box], grid=grid.cropped(box)), case.labels[box])

    return crop


def mirrored(case: Case) -> Case:
    swapped = np.arange(256, dtype=np.uint8)
    swapped[1 : 2 * PAIRS + 1] = np.roll(swapped[1 : 2 * PAIRS + 1], PAIRS)
    return Case(replace(case.scan, grid=case.scan.grid.mirrored(X)), swapped[case.labels])


STRESSES: dict[str, Callable[[Case], Case]] = {
    "as scanned": lambda case: case,
    "left lung full of fluid": lung_full_of_fluid,
    "three ribs cut through": three_ribs_cut,
    "left rib 6 erased": erased("rib_left_6"),
    "right rib 1 erased": erased("rib_right_1"),
    "half the bone density": half_bone_density,
    "upper half": between(0.5, 1),
    "lower half": between(0, 0.5),
    "top of the chest cut off": between(0, 0.88),
    "mirrored": mirrored,
}
