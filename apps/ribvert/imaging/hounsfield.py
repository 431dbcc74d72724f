"""Telling CT from other images, and bringing it to Hounsfield units."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import ndimage

from ribvert.errors import InputError
from ribvert.imaging.rescale import INT16
from ribvert.imaging.scan import Scan, planes

AIR_HU = -1024
PADDING_BELOW_HU, AIR_BELOW_HU = -1500, -900
CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]
WRAPPED_FROM = 30_000  # negative numbers that were stored in, or read as, 16 unsigned bits
MIDDLE = 1 << 15  # where some collections put water, in 16 unsigned bits
SAMPLES_PER_AXIS = 48
FEW_VALUES = 10
RARE = 0.002  # a share of the voxels


class NotHounsfieldError(InputError):
    """The scan is no CT volume in Hounsfield units. `windowed` is true if its values were windowed or rescaled."""

    def __init__(self, message: str, windowed: bool = False) -> None:
        super().__init__(message)
        self.windowed = windowed


def as_hounsfield(scan: Scan) -> Scan:
    """The scan as int16 Hounsfield units, or `NotHounsfieldError`. Voxels that already are so are not copied.

    Padding outside the field of view stays at or below the value of air.
    """
    if scan.is_picture:
        raise NotHounsfieldError("The scan is a single picture, and ribs are found only in CT volumes.")
    if scan.modality not in (None, "CT"):
        kind = {"MR": "MR", "PT": "PET"}.get(str(scan.modality), "not CT")
        raise NotHounsfieldError(f"The scan is {kind}, and ribs are found only in CT.")
    scan = _without_bright_padding(scan)
    wrapped, offset = _storage(scan)
    if scan.voxels.dtype == np.int16 and not wrapped and not offset:
        return scan

    voxels = np.empty_like(scan.voxels, dtype=np.int16)
    for stored, plane in planes(scan.voxels, voxels):
        plane[:] = np.rint(_as_numbers(stored, wrapped) + offset).clip(AIR_HU, INT16.max)
    scan = replace(scan, voxels=voxels)
    zero = "air at 0" if offset == AIR_HU else f"water at {-offset}"
    return scan.warned(f"The scan has {zero}, so {-offset} was subtracted to get Hounsfield units.") if offset else scan


def is_ct_slice(picture: Scan) -> bool:
    """Whether a picture's values are Hounsfield units as they stand."""
    try:
        return picture.modality in (None, "CT") and _storage(picture) == (False, 0)
    except NotHounsfieldError:
        return False


def _without_bright_padding(scan: Scan) -> Scan:
    """Only what joins a corner of its slice counts, as metal or tissue may have the value that the header names."""
    if not scan.padding or scan.padding[1] <= AIR_BELOW_HU:
        return scan
    (low, high), voxels = scan.padding, scan.voxels.astype(np.result_type(scan.voxels, np.int16))
    for plane in np.moveaxis(voxels, 2, 0):
        if (padded := (plane > low) & (plane < high))[CORNERS].any():
            regions = ndimage.label(padded)[0]
            plane[padded & np.isin(regions, regions[CORNERS])] = 2 * AIR_HU
    return replace(scan, voxels=voxels, padding=None)


def _storage(scan: Scan) -> tuple[bool, int]:
    """Whether negative values have wrapped round, and the offset."""
    steps = tuple(slice(None, None, max(size // SAMPLES_PER_AXIS, 1)) for size in scan.voxels.shape)
    sample: NDArray[Any] = scan.voxels[steps].ravel(order="K")
    shift = -MIDDLE if _share(sample, MIDDLE - 1100, MIDDLE - 1) > 0.1 else 0
    wrapped = bool(not shift and np.mean(sample >= WRAPPED_FROM) > RARE)
    values = _as_numbers(sample, wrapped) + shift
    if values.max() <= PADDING_BELOW_HU and len(np.unique(values)) > FEW_VALUES:
        raise NotHounsfieldError("The values all lie far below air, so the scan is not in Hounsfield units.")
    return wrapped, shift + _offset(values[values > PADDING_BELOW_HU], stated_ct=scan.modality == "CT")


def _as_numbers(stored: NDArray[Any], wrapped: bool) -> NDArray[np.float32]:
    """Floats in which everything that stands for "no value" is far below air."""
    values = np.where(np.isfinite(stored), stored, INT16.min) if stored.dtype.kind == "f" else stored
    numbers = values.astype(np.float32)
    if wrapped:
        numbers[numbers >= WRAPPED_FROM] -= 1 << 16
    return numbers


def _offset(values: NDArray[np.float32], stated_ct: bool) -> int:
    """What to add to `values` to get Hounsfield units."""
    if not values.size:
        return 0
    low, high = float(values.min()), float(values.max())
    if low == high == 0:
        return AIR_HU
    air = _share(values, -1100, -700)
    if air > 0.95:
        return 0
    floor_cut = -700 < low < -20 and np.mean(values == low) > 0.05
    ceiling_cut = high < 400 and np.sum(values == high) > max(RARE * values.size, 10)
    if high - low <= 255 or floor_cut or ceiling_cut:
        raise NotHounsfieldError(
            f"The values run only from {low:.4g} to {high:.4g}, so the scan is windowed or rescaled, "
            "not in Hounsfield units.",
            windowed=True,
        )
    is_floor = air > RARE and not _share(values, low + 1, -100)
    if is_floor and _share(values, 800, 1200) > 0.1 and _has_air_at_zero(values[values > low], stated_ct):
        return AIR_HU  # what looks like air is padding, raised with the rest
    if air > RARE:
        # A tight field can be mostly bone and contrast. MR that is scaled to start at -1000 has no gap below fat.
        gap = _share(values, -175, 125) > max(3 * _share(values, -600, -300), 0.14 * _share(values, -500, np.inf))
        if stated_ct or (gap and _soft_share(values[values < 200]) > 0.6):
            return 0
    elif _share(values, -200, -40) > 0.03 and _soft_share(values) > 0.5:  # cropped to the inside of the body
        return 0
    elif _has_air_at_zero(values, stated_ct):
        return AIR_HU
    raise NotHounsfieldError(
        f"The values ({low:.0f} to {high:.0f}) show no air at -1000 with soft tissue near 0, so the scan is MR "
        "or otherwise not in Hounsfield units."
    )


def _has_air_at_zero(values: NDArray[np.float32], stated_ct: bool) -> bool:
    return _soft_share(values + AIR_HU) > 0.5 and (stated_ct or _has_water_peak(values + AIR_HU))


def _share(values: NDArray[np.float32], low: float, high: float) -> float:
    return float(np.mean((values >= low) & (values < high)))


def _soft_share(hu: NDArray[np.float32]) -> float:
    """How much of the body is fat, fluid, muscle or organ."""
    return _share(hu, -200, 200) / max(_share(hu, -500, np.inf), RARE)


def _has_water_peak(hu: NDArray[np.float32]) -> bool:
    """CT has little between lung and fat, or just above muscle. MR spreads over both, at any scale."""
    return _share(hu, -175, 125) > 2 * max(_share(hu, -600, -300), _share(hu, 150, 450))
