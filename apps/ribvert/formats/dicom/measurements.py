"""Fractures, vertebrae and lordosis as the measurement groups of a structured report."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from highdicom import sr
from pydicom.sr.coding import Code

from ribvert.formats.dicom import codes
from ribvert.formats.dicom.codes import own
from ribvert.formats.dicom.instance import MAKER, VERSION, new_uid
from ribvert.formats.dicom.segments import Tracked
from ribvert.formats.dicom.sources import Sources
from ribvert.imaging.geometry import Grid, Points
from ribvert.review.reading import Reading
from ribvert.vertebrae.finding import Vertebra
from ribvert.vertebrae.landmarks import PLACES
from ribvert.vertebrae.morphometry import Deformity

SIZES = (
    own("size_x", "Box size from right to left"),
    own("size_y", "Box size from front to back"),
    own("size_z", "Box size from foot to head"),
)
SCORE = own("score", "Model score")
LORDOSES = {
    "L1_S1": own("L1_S1", "Lordosis from the top of L1 to the top of S1"),
    "L1_L5": own("L1_L5", "Lordosis from the top of L1 to the bottom of L5"),
}


@dataclass(frozen=True, eq=False)
class Groups:
    sources: Sources
    reading: Reading
    grid: Grid  # the scan's own
    automatic: bool

    def fracture(self, fracture: Tracked) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
        mark, placed = fracture.mark, self.reading.placed.get(fracture.mark)
        image = min(self.sources.images, key=lambda one: abs(one.grid.to_index(mark.box.center)[2]))
        seen_on = [sr.SourceImageForMeasurement(image.sop_class, image.uid, [image.frame] if image.frame else None)]
        numbers = [
            sr.Measurement(name, round(size, 2), codes.UNITS["mm"], referenced_images=seen_on)
            for name, size in zip(SIZES, mark.box.extent.tolist(), strict=True)
        ]
        sites, qualities = [], [_quality(own("verdict", "Review status"), mark.verdict)]
        if placed:
            sites.append(sr.FindingSite(*codes.rib(placed.rib.name), codes.SECTORS[placed.sector]))
            numbers.append(_number(own("along_rib", "Distance along the rib from the spine"), placed.distance_mm, "mm"))
        if mark.score:
            numbers.append(_number(SCORE, mark.score, "", 3))
        if mark.type:
            qualities.append(_quality(own("fracture_type", "Rib fracture type"), mark.type))
        return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(fracture.uid, fracture.name),
            referenced_region=sr.ImageRegion3D("POINT", mark.box.center[None], self.sources.frame_of_reference),
            geometric_purpose=codes.DCM.Center,
            finding_category=codes.ABNORMALITY,
            finding_type=codes.RIB_FRACTURE,
            finding_sites=sites,
            algorithm_id=self._algorithm("fractures"),
            measurements=numbers,
            qualitative_evaluations=qualities,
        )

    def vertebra(self, body: Vertebra, name: str) -> sr.MeasurementsAndQualitativeEvaluations:
        numbers = []
        for at, (place, height) in enumerate(zip(PLACES, body.heights.tolist(), strict=True)):
            one = _number(own(f"{place}_height", f"{place.capitalize()} body height"), height, self.reading.units)
            one[0].ContentSequence = [self._line(body.landmarks[at :: len(PLACES)])]
            numbers.append(one)
        numbers += _losses(body.deformity) if body.deformity else ()
        if self.automatic:
            numbers.append(_number(SCORE, body.score, "", 3))
        return sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(new_uid(), name),
            finding_sites=[sr.FindingSite(codes.vertebra(body.level))],
            algorithm_id=self._algorithm("vertebrae"),
            measurements=numbers,
            qualitative_evaluations=list(_grading(body.deformity)) if body.deformity else None,
        )

    def lordosis(self, name: str, degrees: float) -> sr.MeasurementsAndQualitativeEvaluations:
        angle = sr.Measurement(codes.COBB_ANGLE, round(degrees, 1), codes.UNITS["deg"], method=LORDOSES[name])
        return sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(new_uid(), f"lordosis_{name}"),
            finding_sites=[sr.FindingSite(codes.LUMBAR_SPINE)],
            algorithm_id=self._algorithm("vertebrae"),
            measurements=[angle],
        )

    def _algorithm(self, task: str) -> sr.AlgorithmIdentification | None:
        weights = self.reading.weights.get(task)
        parameters = [f"weights={weights}"] if weights else None
        return sr.AlgorithmIdentification(MAKER, VERSION, parameters) if self.automatic else None

    def _line(self, ends: Points) -> sr.ContentItem:
        """In the patient for a volume, and on the stored pixels for a picture."""
        name, (image, *others) = codes.DCM.SourceOfMeasurement, self.sources.images
        if others:
            return sr.Scoord3DContentItem(
                name, "POLYLINE", ends, self.sources.frame_of_reference, None, "INFERRED FROM"
            )
        pixels = image.grid.to_index(self.grid.to_mm(self.reading.grid.to_index(ends)))[:, :2]
        from_corner = np.clip(pixels + 0.5, 0, image.grid.shape[:2])
        line = sr.ScoordContentItem(name, "POLYLINE", from_corner, relationship_type="INFERRED FROM")
        line.ContentSequence = sr.ContentSequence([sr.SourceImageForRegion(image.sop_class, image.uid)])
        return line


def _losses(lost: Deformity) -> Iterator[sr.Measurement]:
    for name, share in {**lost.losses, "graded": lost.loss}.items():
        if share is not None:
            yield _number(own(f"{name}_loss", f"{name.capitalize()} height loss"), 100 * share, "%", 1)
    yield _number(own("loss_error", "Standard deviation of the height loss"), 100 * lost.error, "%", 1)


def _grading(lost: Deformity) -> Iterator[sr.QualitativeEvaluation]:
    yield _quality(own("genant_grade", "Genant grade"), f"grade_{lost.grade}")
    if lost.shape:
        yield _quality(own("shape", "Vertebral deformity shape"), lost.shape)
    if lost.borderline:
        yield _quality(own("grade_certainty", "Certainty of the grade"), "borderline")


def _number(name: Code, value: float, unit: str, decimals: int = 2) -> sr.Measurement:
    return sr.Measurement(name, round(float(value), decimals), codes.UNITS[unit])


def _quality(name: Code, value: str) -> sr.QualitativeEvaluation:
    return sr.QualitativeEvaluation(name, own(value, value.replace("_", " ").capitalize()))
