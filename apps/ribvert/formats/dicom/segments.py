"""Ribs and fractures as described segments."""

from dataclasses import dataclass

import numpy as np
from highdicom import AlgorithmIdentificationSequence
from highdicom.color import CIELabColor
from highdicom.seg import SegmentDescription
from highdicom.sr import CodedConcept
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code
from skimage.color import rgb2lab

from ribvert.formats.box_masks import Voxels, box_voxels
from ribvert.formats.colours import COLOURS, FRACTURE, Colour
from ribvert.formats.dicom import codes
from ribvert.formats.dicom.instance import MAKER, VERSION, new_uid
from ribvert.imaging.geometry import Grid
from ribvert.review.reading import Mark, Reading
from ribvert.ribs.names import LABELS
from ribvert.ribs.painted import Painted

Described = tuple[Dataset, Voxels]


@dataclass(frozen=True, kw_only=True)
class Tracked:
    """A fracture, under the name and UID that tie its segment to its measurements."""

    mark: Mark
    name: str
    uid: str


def tracked_fractures(reading: Reading) -> list[Tracked]:
    standing = (mark for mark in reading.marks if mark.verdict != "rejected")
    return [Tracked(mark=mark, name=f"fracture_{count}", uid=new_uid()) for count, mark in enumerate(standing, start=1)]


def rib_segments(label_map: NDArray[np.uint8], grid: Grid, weights: str | None, by: str | None) -> list[Described]:
    """The ribs that are present, numbered from 1 as DICOM demands: only a segment's label and codes name its rib."""
    painted = Painted.of(label_map, grid)
    segments: list[Described] = []
    for name, value in LABELS.items():
        i, j, k = painted.at[np.flatnonzero(painted.values == value)].T
        if len(i):
            bone, side = codes.rib(name)
            one = _description(len(segments) + 1, name, codes.ANATOMY, bone, COLOURS[name], weights, by)
            one.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = _coded(side)
            segments.append((one, (i, j, k)))
    return segments


def fracture_segments(fractures: list[Tracked], reading: Reading, grid: Grid, by: str | None) -> list[Described]:
    segments = []
    for number, fracture in enumerate(fractures, start=1):
        mark, placed = fracture.mark, reading.placed.get(fracture.mark)
        weights = reading.weights.get("fractures") if mark.score else None
        one = _description(number, fracture.name, codes.ABNORMALITY, codes.RIB_FRACTURE, FRACTURE, weights, by)
        one.TrackingID, one.TrackingUID = fracture.name, fracture.uid
        where = (placed.rib.name, placed.sector) if placed else ("on no traced rib",)
        score = f"score {mark.score:.2f}" if mark.score else None
        one.SegmentDescription = ", ".join(filter(None, (*where, mark.type, mark.verdict, score)))
        if placed:
            bone, side = codes.rib(placed.rib.name)
            one.AnatomicRegionSequence = _coded(bone)
            one.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = _coded(side)
        segments.append((one, box_voxels(mark.box, grid)))
    return segments


def _description(
    number: int, name: str, category: Code, kind: Code, colour: Colour, weights: str | None, by: str | None
) -> Dataset:
    """`weights` are those of the model that had a part in it."""
    how = "AUTOMATIC" if by is None else "SEMIAUTOMATIC" if weights else "MANUAL"
    algorithm = AlgorithmIdentificationSequence(
        MAKER, codes.DCM.ArtificialIntelligence, VERSION, parameters={"weights": weights} if weights else None
    )
    one = SegmentDescription(number, name, category, kind, how, None if how == "MANUAL" else algorithm)
    one.RecommendedDisplayCIELabValue = list(CIELabColor(*rgb2lab(np.array(colour, np.uint8)).clip(max=100)).value)
    return one


def _coded(code: Code) -> list[CodedConcept]:
    return [CodedConcept.from_code(code)]
