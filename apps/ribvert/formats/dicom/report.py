"""The structured report: TID 1500, with its observer, its images and its caveats."""

from collections.abc import Iterator, Sequence

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import Comprehensive3DSRStorage, ComprehensiveSRStorage

from ribvert.formats.dicom import codes
from ribvert.formats.dicom.instance import MAKER, item, new_instance, person_name, plain, reference
from ribvert.formats.dicom.measurements import Groups
from ribvert.formats.dicom.segments import Tracked
from ribvert.formats.dicom.sources import Sources, derived_uid
from ribvert.fractures.finding import CAVEAT as FRACTURE_CAVEAT
from ribvert.imaging.geometry import Grid
from ribvert.review import wording
from ribvert.review.reading import Reading
from ribvert.review.validation import NOT_A_DEVICE
from ribvert.vertebrae.finding import CAVEAT as VERTEBRA_CAVEAT

AUTOMATIC = "These results are automatic, and nobody has reviewed them."


def report(sources: Sources, reading: Reading, fractures: Sequence[Tracked], grid: Grid, by: str | None) -> Dataset:
    """Of the reading's tasks. It is never verified: a correction is an annotation, and no signed report."""
    sop_class = Comprehensive3DSRStorage if len(sources.images) > 1 else ComprehensiveSRStorage
    dataset = new_instance(sources, sop_class, "SR", "report", by)
    series = item(SeriesInstanceUID=sources.series, ReferencedSOPSequence=[reference(one) for one in sources.instances])
    dataset.update(
        item(
            CompletionFlag="COMPLETE",
            VerificationFlag="UNVERIFIED",
            PreliminaryFlag="PRELIMINARY",
            PerformedProcedureCodeSequence=[],
            ReferencedPerformedProcedureStepSequence=[],
            CurrentRequestedProcedureEvidenceSequence=[
                item(StudyInstanceUID=sources.study, ReferencedSeriesSequence=[series])
            ],
            CodingSchemeIdentificationSequence=[CodingSchemeIdentificationItem(codes.SCHEME, f"{MAKER} concepts")],
        )
    )
    dataset.update(_content(sources, reading, fractures, grid, by))
    return dataset


def _content(sources: Sources, reading: Reading, fractures: Sequence[Tracked], grid: Grid, by: str | None) -> Dataset:
    make = Groups(sources, reading, grid, automatic=by is None)
    groups: list[sr.PlanarROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations]
    groups = [make.fracture(one) for one in fractures]
    if "vertebrae" in reading.tasks:
        groups += [make.vertebra(one, one.level or f"body{count}") for count, one in enumerate(reading.bodies, start=1)]
        groups += [make.lordosis(name, angle) for name, angle in reading.lordosis.items() if angle is not None]
    procedure = codes.PROCEDURES.get(sources.modality, codes.ANY_PROCEDURE)
    # The template allows a report with no groups, and highdicom does not.
    stand_in = sr.MeasurementsAndQualitativeEvaluations(sr.TrackingIdentifier(identifier="none"))
    root: Dataset = sr.MeasurementReport(_observer(by), procedure, groups or [stand_in])[0]
    *context, measurements = root.ContentSequence
    if not groups:
        del measurements.ContentSequence
    images = [sr.SourceImageForMeasurementGroup(one.sop_class, one.uid) for one in sources.instances]
    library = _container(codes.DCM.ImageLibrary, [_container(codes.DCM.ImageLibraryGroup, images)])
    texts = [sr.TextContentItem(name, text, "CONTAINS") for name, text in _statements(reading, by)]
    root.ContentSequence = [*context, library, measurements, _container(codes.EVALUATIONS, texts)]
    return root


def _observer(by: str | None) -> sr.ObservationContext:
    if by is None:
        device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), MAKER, MAKER)
        return sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device))
    person = sr.PersonObserverIdentifyingAttributes(person_name(by))
    return sr.ObservationContext(observer_person_context=sr.ObserverContext(codes.DCM.Person, person))


def _statements(reading: Reading, by: str | None) -> Iterator[tuple[Code, str]]:
    summary, comment = codes.DCM.Summary, codes.DCM.Comment
    for task in reading.tasks:
        yield summary, f"{task.capitalize()}: {wording.headline(reading, task)}."
    if wall := wording.chest_wall_lines(reading):
        yield summary, f"Chest wall: {' '.join(wall)}"
    yield comment, AUTOMATIC if by is None else f"Corrected by: {plain(by) or 'unknown'}"
    if "fractures" in reading.tasks and (by is None or "fractures" in reading.weights):
        yield comment, FRACTURE_CAVEAT + f" Its score threshold is {reading.threshold}." * bool(reading.threshold)
    if "vertebrae" in reading.tasks:
        yield comment, VERTEBRA_CAVEAT
    for note in (*wording.notes(reading), NOT_A_DEVICE):
        yield comment, note


def _container(name: Code, content: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    container = sr.ContainerContentItem(name, is_content_continuous=False, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(content)
    return container
