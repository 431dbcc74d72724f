"""Refusing scans whose header shows that they cannot give vertebral heights."""

import numpy as np

from ribvert.errors import InputError
from ribvert.imaging.geometry import X
from ribvert.imaging.picture import is_placed
from ribvert.imaging.scan import Scan

SLICED, UNSTATED = ("CT", "MR"), (None, "OT", "SC")
MODALITIES = (*SLICED, *UNSTATED, "CR", "DX", "RF", "RG", "XA")
NOT_LATERAL = ("AP", "PA", "RLD", "LLD", "RLO", "LLO")
PLANES = ("sagittal", "coronal", "axial")
THICK_MM, THICKER = 2.0, 1.5  # a volume has slices if one spacing passes this, and is this many times the finest


def check_suitable(scan: Scan, is_ct: bool) -> None:
    """A CT may have been taken in any plane, as its slices join up. Those of MR seldom do."""
    if scan.modality not in MODALITIES:
        raise InputError("The scan is not MR, CT or a radiograph, so its vertebrae cannot be measured.")
    if scan.view in NOT_LATERAL:
        raise InputError(f"The radiograph's view is {scan.view}, and vertebral heights need a lateral one.")
    spacing = scan.grid.spacing_mm
    if scan.is_picture:
        is_slice = is_placed(scan) if scan.modality in UNSTATED else scan.modality in SLICED and scan.units == "mm"
        across = 2 if is_slice else None
    else:
        across = int(spacing.argmax()) if not is_ct and spacing.max() > max(THICK_MM, THICKER * spacing.min()) else None
    if across is not None and (plane := int(np.abs(scan.grid.lps_to_index[across, :3]).argmax())) != X:
        raise InputError(f"The scan is {PLANES[plane]}, and vertebral heights need a sagittal one or a 3D volume.")
