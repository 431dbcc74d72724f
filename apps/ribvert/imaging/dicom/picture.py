"""DICOM files that hold one picture: radiographs, digitised films and lone CT or MR slices."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.pixels.processing import apply_color_lut

from ribvert.errors import InputError
from ribvert.imaging.colour import grey
from ribvert.imaging.dicom.containers import File
from ribvert.imaging.dicom.files import DAMAGE, read_header, read_pixels
from ribvert.imaging.dicom.slices import ANATOMICAL, Origin, Slice, numbers, origin_of, placed_slices
from ribvert.imaging.geometry import Grid, slice_axes
from ribvert.imaging.picture import head_up
from ribvert.imaging.rescale import rescaled
from ribvert.imaging.scan import Scan, picture_shape

X_RAY = ("CR", "DX", "RF", "RG", "XA")
UNSTATED = ("", "OT", "SC")
VIEWS = ("AP", "PA", "LL", "RL", "LLD", "RLD", "RLO", "LLO", "LATERAL")
UNORIENTED = (1, 0, 0, 0, 1, 0)
AT_THE_DETECTOR = "The pixel size is measured at the detector, so lengths are magnified."
CALIBRATED = (
    "Lengths follow the calibrated pixel size, but ITK and 3D Slicer use the detector's, "
    "so set the picture's spacing there before you open markups on it."
)


class Kind(IntEnum):
    """What a picture shows, from the most to the least likely to be the scan that a folder was given for."""

    RADIOGRAPH = 0
    SLICE = 1
    CAPTURE = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Picture:
    """One DICOM file with one picture."""

    number: int  # of its series
    instance: int
    kind: Kind
    file: File
    warnings: tuple[str, ...] = ()


def picture_kind(file: File, header: Dataset) -> Kind | None:
    """None for what is no picture of a patient. A CT or MR image with no position is a report or a screen capture."""
    modality = header.get("Modality") or ""
    if not header.get("Rows"):
        return None
    if modality in X_RAY:
        return Kind.RADIOGRAPH
    if modality in ANATOMICAL:
        return Kind.SLICE if len(placed_slices(file, header)) == 1 else None
    return Kind.CAPTURE if modality in UNSTATED and origin_of(header) == Origin.CAPTURED else None


def read_picture(picture: Picture) -> Scan:
    try:
        return head_up(_read(picture, read_header(picture.file) or Dataset()))
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError("The DICOM file has a damaged header.") from error


def _read(picture: Picture, header: Dataset) -> Scan:
    if (frames := int(header.get("NumberOfFrames") or 1)) != 1:
        raise InputError(f"The DICOM file is a run of {frames} frames, where one picture is needed.")
    shape = picture_shape(int(header.Columns), int(header.Rows))
    place = place_of(picture, header)
    spacing, warnings = (place.axes, []) if picture.kind == Kind.SLICE else _spacing(header)
    view = str(header.get("ViewPosition") or "").strip().upper()
    return Scan(
        voxels=rescaled(_brightness(picture.file, header).T, place.slope, place.intercept),
        grid=Grid.from_axes(shape, place.axes, place.position),
        modality=header.get("Modality") or None,
        units="px" if spacing is None else "mm",
        view=view if view in VIEWS else None,
        warnings=(*picture.warnings, *warnings),
    )


def _spacing(header: Dataset) -> tuple[NDArray[np.float64] | None, list[str]]:
    """A radiograph's pixel size in the header's order, and what to know about it."""
    stated = _sizes(header, "PixelSpacing")
    detector = _sizes(header, "ImagerPixelSpacing")
    uncorrected = _sizes(header, "NominalScannedPixelSpacing") if detector is None else detector
    if uncorrected is None:
        return stated, []
    if stated is None:
        return uncorrected, [AT_THE_DETECTOR]
    if np.allclose(stated, uncorrected, rtol=1e-3):  # a copy, which is how DICOM says "not corrected"
        return stated, [] if header.get("PixelSpacingCalibrationType") else [AT_THE_DETECTOR]
    return stated, [] if detector is None else [CALIBRATED]


def _sizes(header: Dataset, keyword: str) -> NDArray[np.float64] | None:
    """Some systems write zeros for a size that they do not know."""
    sizes = numbers(header.get(keyword) or (0, 0), 2)
    return sizes if (sizes > 0).all() else None


def place_of(picture: Picture, header: Dataset) -> Slice:
    """A radiograph seldom has a position or an orientation, and ITK then lays it at the origin."""
    if picture.kind == Kind.SLICE:
        return placed_slices(picture.file, header)[0]
    spacing, _ = _spacing(header)
    cosines = numbers(header.get("ImageOrientationPatient") or UNORIENTED, 6)
    return Slice(
        file=picture.file,
        frame=0,
        size=(int(header.Columns), int(header.Rows)),
        axes=slice_axes(cosines if cosines.any() else UNORIENTED, (1, 1) if spacing is None else spacing),
        position=numbers(header.get("ImagePositionPatient") or (0, 0, 0), 3),
        slope=float(header.get("RescaleSlope") or 1),
        intercept=float(header.get("RescaleIntercept") or 0),
    )


def _brightness(file: File, header: Dataset) -> NDArray[Any]:
    """Stored values with white highest, indexed [frame, row, column]."""
    pixels = read_pixels(file)
    photometric = header.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        return grey(apply_color_lut(pixels, header))
    # MONOCHROME1 comes with INVERSE as a rule: the two state one inversion.
    if photometric != "MONOCHROME1" and header.get("PresentationLUTShape") != "INVERSE":
        return pixels
    return np.asarray(~pixels if pixels.dtype.kind == "i" else ~pixels & (2 ** _bits(pixels, header.BitsStored) - 1))


def _bits(pixels: NDArray[Any], stated: int) -> int:
    """Bits above the stated ones are an overlay, unless the lower ones wrap round where they change."""
    if (used := int(pixels.max()).bit_length()) <= stated:
        return stated
    lower, upper = pixels & (2**stated - 1), pixels >> stated
    changes = upper[..., 1:] != upper[..., :-1]
    jumps = np.abs(lower[..., 1:][changes].astype(np.float32) - lower[..., :-1][changes])
    return used if not lower.any() or (jumps.size and jumps.mean() > 2**stated / 4) else stated
