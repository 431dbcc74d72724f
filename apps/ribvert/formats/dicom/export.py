"""A reading as DICOM objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from ribvert.formats.dicom.report import report
from ribvert.formats.dicom.seg_writer import segmentation
from ribvert.formats.dicom.segments import fracture_segments, rib_segments, tracked_fractures
from ribvert.formats.dicom.sources import Sources
from ribvert.formats.results import DICOM_TASKS, FRACTURES_SEG, REPORT_SR, RIBS_SEG
from ribvert.imaging.dicom.picture import Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.geometry import Grid
from ribvert.review.reading import Reading


def dicom_objects(
    source: Series | Picture,
    reading: Reading,
    tasks: Sequence[str],
    label_map: NDArray[np.uint8] | None,
    grid: Grid,
    by: str | None = None,
) -> dict[str, Dataset]:
    """By file name, each in a new series of the source's study. A SEG that would be empty is left out.

    `grid` is the scan's own, and `label_map` the ribs on it. They are the models' results, unless `by` names who
    corrected them. `InputError` is raised if the source images lack the UIDs to refer to them by.
    """
    if by is None:  # of a task that did not run, nothing may be said
        reading = replace(reading, tasks=tuple(task for task in tasks if task in reading.tasks))
    else:
        reading = replace(reading, tasks=tuple(tasks), changed=frozenset(tasks))
    sources = Sources.of(source)
    fractures = tracked_fractures(reading) if "fractures" in reading.tasks else []
    objects: dict[str, Dataset | None] = {}
    if "ribs" in tasks and label_map is not None:
        ribs = rib_segments(label_map, grid, reading.weights.get("ribs"), by)
        objects[RIBS_SEG] = segmentation(sources, grid, "ribs", ribs, by)
    if fractures:
        boxes = fracture_segments(fractures, reading, grid, by)
        objects[FRACTURES_SEG] = segmentation(sources, grid, "fractures", boxes, by)
    if DICOM_TASKS[REPORT_SR].intersection(reading.tasks):
        objects[REPORT_SR] = report(sources, reading, fractures, grid, by)
    return {name: one for name, one in objects.items() if one is not None}
