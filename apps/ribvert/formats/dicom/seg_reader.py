"""Reading anyone's DICOM SEG onto its scan's own grid, with each frame placed by its position."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from ribvert.errors import InputError
from ribvert.formats.box_masks import Voxels
from ribvert.formats.dicom.seg_pixels import set_pixels
from ribvert.imaging.dicom.files import DAMAGE
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.dicom.slices import Slice, placed_slices
from ribvert.imaging.dicom.volume import MAX_OFF_LINE_MM, distinct_slices
from ribvert.imaging.geometry import Grid

MAX_VOXELS = 50_000_000  # of all segments; the ribs in a thin-slice CT have about two million
OFF_CENTRE = 0.3  # voxels; positions are often rounded to a tenth of a millimetre
NOT_ON_GRID = "The segmentation is not on the grid of its scan."


@dataclass(frozen=True, eq=False, kw_only=True)
class Segment:
    name: str
    algorithm_type: str  # AUTOMATIC, SEMIAUTOMATIC, MANUAL or, if it is not stated, blank
    algorithm_name: str
    voxels: Voxels


def referenced_series(dataset: Dataset) -> str | None:
    """The UID of the series that was segmented, if the SEG names one."""
    try:
        uids = (one.get("SeriesInstanceUID") for one in dataset.get("ReferencedSeriesSequence") or ())
        return next((str(uid) for uid in uids if uid), None)
    except DAMAGE:
        return None


def read_seg(dataset: Dataset, grid: Grid, source: Series | None = None) -> list[Segment]:
    """Every listed segment, in the file's order.

    A frame goes to the grid's nearest plane. With the `source`, it must lie on one of its slices, and also fills the
    planes that were interpolated beside that slice.
    """
    try:
        if "SegmentSequence" not in dataset:
            raise InputError("The DICOM object is not a segmentation.")
        found = _flat_indices(dataset, grid, source)
        return [
            Segment(
                name=_text(one, "SegmentLabel"),
                algorithm_type=_text(one, "SegmentAlgorithmType").upper(),
                algorithm_name=_text(one, "SegmentAlgorithmName"),
                voxels=_voxels(found.pop(int(one.SegmentNumber)), grid),
            )
            for one in dataset.SegmentSequence
        ]
    except InputError:
        raise
    except (*DAMAGE, OverflowError) as error:
        raise InputError("The segmentation is cut short or damaged.") from error


def _flat_indices(dataset: Dataset, grid: Grid, source: Series | None) -> dict[int, list[NDArray[np.intp]]]:
    """By segment number, those of each frame."""
    found: dict[int, list[NDArray[np.intp]]] = {int(one.SegmentNumber): [] for one in dataset.SegmentSequence}
    if len(found) < len(dataset.SegmentSequence):
        raise InputError("The segmentation gives two segments the same number.")
    groups = dataset.get("PerFrameFunctionalGroupsSequence") or ()
    if not groups and not int(dataset.get("NumberOfFrames") or 0):
        return found
    # Under its own modality, a SEG counts as no image.
    frames = placed_slices(Path(), Dataset({tag: one for tag, one in dataset.items() if tag != Tag("Modality")}))
    if not len(frames) == len(groups) == int(dataset.get("NumberOfFrames") or len(groups)):
        raise InputError("The segmentation does not give a position for each of its frames.")
    places = grid.to_index([one.position for one in distinct_slices(source)])[:, 2] if source else None
    total = 0
    for frame, own, pixels in zip(frames, groups, set_pixels(dataset, len(frames)), strict=True):
        holder = own if "SegmentIdentificationSequence" in own else dataset.SharedFunctionalGroupsSequence[0]
        if (number := int(holder.SegmentIdentificationSequence[0].ReferencedSegmentNumber)) not in found:
            raise InputError(f"The segmentation has a frame of segment {number}, which it does not list.")
        if len(pixels):
            found[number].append(_placed(pixels, frame, grid, places))
            if (total := total + len(found[number][-1])) > MAX_VOXELS:
                raise InputError(f"The segmentation marks more than the limit of {MAX_VOXELS:,} voxels.")
    return found


def _placed(pixels: NDArray[np.intp], frame: Slice, grid: Grid, places: NDArray[np.float64] | None) -> NDArray[np.intp]:
    exact, origin = grid.lps_to_index[:3, :3] @ frame.axes[:, :2], grid.to_index(frame.position)
    steps, start = np.rint(exact).astype(np.intp), np.rint(origin).astype(np.intp)
    drift = np.abs(exact - steps) @ frame.size
    if (np.abs(steps).sum(axis=0) != 1).any() or (drift * grid.spacing_mm).max() > MAX_OFF_LINE_MM:
        raise InputError(NOT_ON_GRID)
    span = steps @ np.subtract(frame.size, 1)
    corner = np.maximum(-span, 0)[:2]
    # The scan stacks whole slices that are shifted a little against each other as if they were not.
    is_whole = np.array_equal(np.abs(span)[:2] + 1, grid.shape[:2])
    if is_whole and (np.abs(origin[:2] - corner) * grid.spacing_mm[:2]).max() <= MAX_OFF_LINE_MM:
        start[:2] = corner
    elif np.abs(origin - start)[: 3 if span[2] else 2].max() > OFF_CENTRE:
        raise InputError(NOT_ON_GRID)
    rows, columns = np.divmod(pixels, frame.size[0])
    i, j, k = start[:, None] + steps[:, :1] * columns + steps[:, 1:] * rows
    if places is not None and not span[2]:
        k = _planes_of(origin[2], places, grid.shape[2])[:, None]
    try:
        return np.ravel(np.ravel_multi_index((i, j, k), grid.shape, order="F"))
    except ValueError as error:
        raise InputError("The segmentation reaches beyond its scan.") from error


def _planes_of(place: float, places: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The plane nearest to the slice at this place, and those to which that slice is the nearest."""
    at = int(np.abs(places - place).argmin())
    if abs(places[at] - place) > OFF_CENTRE:
        raise InputError("The segmentation has a frame that lies on none of its scan's slices.")
    owners = np.searchsorted((places[1:] + places[:-1]) / 2, np.arange(count))
    return np.union1d(np.flatnonzero(owners == at), [round(places[at])])


def _voxels(frames: list[NDArray[np.intp]], grid: Grid) -> Voxels:
    flat = np.unique(np.concatenate([np.empty(0, np.intp), *frames]))
    i, j, k = (one.astype(np.int32) for one in np.unravel_index(flat, grid.shape, order="F"))
    return i, j, k


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()
