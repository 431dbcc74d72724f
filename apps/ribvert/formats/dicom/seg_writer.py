"""A binary DICOM SEG on the source images' own slices.

A cage has thousands of frames, which are packed and described here: highdicom's `Segmentation` is too slow for them.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from highdicom.sr import CodedConcept
from numpy.typing import NDArray
from pydicom.charset import convert_encodings
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import ItemTag, Tag
from pydicom.uid import SegmentationStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from ribvert.formats.box_masks import Voxels
from ribvert.formats.dicom import codes
from ribvert.formats.dicom.instance import UTF_8, item, new_instance, person_name, reference
from ribvert.formats.dicom.segments import Described
from ribvert.formats.dicom.sources import Image, Sources
from ribvert.imaging.dicom.order import EVEN_STEPS
from ribvert.imaging.geometry import Grid

Frame = tuple[int, int]  # a segment's number and a source image's index
PER_FRAME = Tag("PerFrameFunctionalGroupsSequence")
DIMENSIONS = (
    ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
    ("ImagePositionPatient", "PlanePositionSequence"),
)
PURPOSE = CodedConcept.from_code(codes.DCM.SourceImageForImageProcessingOperation)
DERIVATION = CodedConcept("113076", "DCM", "Segmentation")


def segmentation(
    sources: Sources, grid: Grid, content: str, segments: Sequence[Described], by: str | None
) -> Dataset | None:
    """None if no segment has a voxel, since a SEG needs a frame."""
    places = grid.to_index([one.grid.to_mm((0, 0, 0)) for one in sources.images])[:, 2]
    frames, pixels = _packed([voxels for _, voxels in segments], places, grid)
    if not frames:
        return None
    order = {"DimensionOrganizationUID": generate_uid(None)}
    dimensions = [
        item(**order, DimensionIndexPointer=Tag(index), FunctionalGroupPointer=Tag(group))
        for index, group in DIMENSIONS
    ]
    dataset = new_instance(sources, SegmentationStorage, "SEG", content, by)
    dataset.update(
        item(
            FrameOfReferenceUID=sources.frame_of_reference,
            PositionReferenceIndicator="",
            ImageType=["DERIVED", "PRIMARY"],
            ContentLabel=content.upper(),
            ContentDescription=dataset.SeriesDescription,
            ContentCreatorName="" if by is None else person_name(by),
            LossyImageCompression="01" if sources.lossy else "00",
            SegmentationType="BINARY",
            SegmentSequence=[description for description, _ in segments],
            ReferencedSeriesSequence=[
                item(
                    SeriesInstanceUID=sources.series,
                    ReferencedInstanceSequence=[reference(one) for one in sources.instances],
                )
            ],
            DimensionOrganizationSequence=[item(**order)],
            DimensionIndexSequence=dimensions,
            SharedFunctionalGroupsSequence=[_shared_groups(sources.images[0].grid, grid, places)],
            NumberOfFrames=len(frames),
            Columns=grid.shape[0],
            Rows=grid.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            PixelRepresentation=0,
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
        )
    )
    dataset.add_new("PixelData", "OB", pixels)
    groups = _per_frame_groups(frames, sources.images)
    dataset[PER_FRAME] = RawDataElement(PER_FRAME, "SQ", len(groups), groups, 0, False, True)
    dataset.set_original_encoding(False, True, convert_encodings(UTF_8))  # or pydicom parses them to write them
    return dataset


def _packed(segments: Sequence[Voxels], places: NDArray[np.float64], grid: Grid) -> tuple[list[Frame], bytes]:
    """Each slice, at its place among the grid's planes, shows the nearest one. Bits run on from frame to frame."""
    columns, rows, _ = grid.shape
    frames: list[Frame] = []
    bits = [np.empty(0, np.int64)]
    for number, (i, j, k) in enumerate(segments, start=1):
        order = np.argsort(k, kind="stable")
        planes, starts = np.unique(k[order], return_index=True)
        in_plane = dict(zip(planes.tolist(), np.split((j * np.int64(columns) + i)[order], starts[1:]), strict=False))
        shown = {at: plane for at, plane in enumerate(np.rint(places).astype(int).tolist()) if plane in in_plane}
        # What lies wholly in a gap between slices goes to the nearest.
        for at, plane in (shown or {int(np.abs(places - plane).argmin()): plane for plane in in_plane}).items():
            bits.append(in_plane[plane].astype(np.int64) + len(frames) * rows * columns)
            frames.append((number, at))
    on = np.concatenate(bits)
    pixels = np.zeros(-(-len(frames) * rows * columns // 16) * 2, np.uint8)
    np.add.at(pixels, on >> 3, np.left_shift(1, on & 7).astype(np.uint8))
    return frames, pixels.tobytes()


def _shared_groups(first: Grid, grid: Grid, places: NDArray[np.float64]) -> Dataset:
    (step,) = _decimals([abs(grid.axes[:, 2] @ first.directions[:, 2])])
    measures = item(PixelSpacing=_decimals(first.spacing_mm[1::-1]), SliceThickness=step)
    if np.abs(places - np.arange(len(places))).max() <= EVEN_STEPS:
        measures.SpacingBetweenSlices = step
    orientation = item(ImageOrientationPatient=_decimals(first.directions[:, :2].T.ravel()))
    return item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _per_frame_groups(frames: Sequence[Frame], images: Sequence[Image]) -> bytes:
    """The encoded items. What belongs to a slice or to a segment is encoded once, and joined in the order of tags."""
    used = sorted({at for _, at in frames})
    ranks = {at: rank for rank, at in enumerate(used, start=1)}
    derivations = {at: _encoded(DerivationImageSequence=[_derivation(images[at])]) for at in used}
    positions = {
        at: _encoded(PlanePositionSequence=[item(ImagePositionPatient=_decimals(images[at].grid.to_mm((0, 0, 0))))])
        for at in used
    }
    owners = {
        number: _encoded(SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)])
        for number in {number for number, _ in frames}
    }
    index = struct.Struct("<II")
    before_index = _encoded(FrameContentSequence=[item(DimensionIndexValues=[0, 0])])[: -index.size]
    items = (
        derivations[at] + before_index + index.pack(number, ranks[at]) + positions[at] + owners[number]
        for number, at in frames
    )
    return b"".join(struct.pack("<HHI", ItemTag.group, ItemTag.element, len(one)) + one for one in items)


def _derivation(image: Image) -> Dataset:
    source = reference(image, SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=[PURPOSE])
    if image.frame:
        source.ReferencedFrameNumber = image.frame
    return item(SourceImageSequence=[source], DerivationCodeSequence=[DERIVATION])


def _encoded(**values: Any) -> bytes:
    stream = DicomBytesIO()
    stream.is_little_endian, stream.is_implicit_VR = True, False
    write_dataset(stream, item(**values))
    return stream.getvalue()


def _decimals(values: Any) -> list[str]:
    return [format_number_as_ds(round(float(one), 10) + 0.0) for one in values]
