"""RibFrac: chest CT with a mask and a class for each rib fracture."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ribvert.errors import InputError
from ribvert.formats.label_map import write_label_map
from ribvert.formats.rois import Roi
from ribvert.formats.scene import Scene
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan
from ribvert.importing.download import NIFTI, Download, Row, rows_by, whole
from ribvert.importing.masks import HIGHEST, read_mask, voxels_by_value
from ribvert.importing.members import Collection, Made, Member, Part
from ribvert.studies.origins import INSTANCES, Split
from ribvert.studies.understanding import from_scene

LAST_OF: dict[Split, int] = {"train": 420, "validation": 500, "test": 660}
UNCLASSIFIED = -1
TYPES = {1: "displaced", 2: "non_displaced", 3: "buckle"}  # segmental, 4, is no type of ours
IMAGES = rf"-image{NIFTI}"


def members(download: Download) -> Iterator[Member]:
    images, labels = numbered(download, IMAGES), numbered(download, rf"-label{NIFTI}")
    tables = [file for _, file in download.matching(r"ribfrac.*info.*\.csv")]
    rows = rows_by("public_id", tables, ["label_id", "label_code"], lambda text: re.sub(r"\D", "", text).lstrip("0"))
    for number in sorted({*images, *labels}):
        own = [{key: row[key] for key in ("label_id", "label_code")} for row in rows.get(str(number), ())]
        part = Part([file], partial(_boxes, file, own), own) if (file := labels.get(number)) else Part()
        yield member(number, images.get(number), "fractures", part)


def numbered(download: Download, ending: str) -> dict[int, Path]:
    return download.one_each((int(match[1]), file) for match, file in download.matching(rf"RibFrac([0-9]+){ending}"))


def member(number: int, image: Path | None, task: str, part: Part) -> Member:
    split = next((name for name, last in LAST_OF.items() if number <= last), None)
    return Member(public_id=f"RibFrac{number}", image=image, split=split, parts={task: part})


def _boxes(file: Path, rows: Sequence[Row], scan: Scan, scratch: Path) -> Made:
    mask, stated = read_mask(file, scan.grid), dict[int, int]()
    for row in rows:
        label_id, code = whole(row, "label_id", range(HIGHEST + 1)), whole(row, "label_code", range(UNCLASSIFIED, 5))
        if stated.setdefault(label_id, code) != code:
            raise InputError(f"The tables give its fracture {label_id} two classes.")
    voxels, notes = voxels_by_value(mask), []
    codes = {label_id: stated.get(label_id) or UNCLASSIFIED for label_id in voxels}
    if unlisted := sorted(voxels.keys() - stated.keys()):
        notes.append(f"no info table has its fractures {unlisted}, so they are unclassified")
    if unpainted := sorted(stated.keys() - voxels.keys() - {0}):
        notes.append(f"its mask lacks the fractures {unpainted} that the table lists")
    boxes = [_box(at, scan.grid, label_id, codes[label_id]) for label_id, at in voxels.items()]
    write_label_map(mask.label_map(), scan.grid, scratch / INSTANCES)
    (label,) = from_scene(Scene(boxes, None), scan, scratch)
    return Made(label, {"codes": codes, "instances": scratch / INSTANCES}, notes)


def _box(voxels: np.ndarray, grid: Grid, label_id: int, code: int) -> Roi:
    points = grid.to_mm(voxels)
    return Roi(
        label=f"fracture:{TYPES[code]}" if code in TYPES else "fracture",
        description=f"label_id {label_id}, label_code {code}",
        center=((points.min(axis=0) + points.max(axis=0)) / 2).round(2),
        size=(np.ptp(points, axis=0) + np.abs(grid.axes).sum(axis=1)).round(2),
    )


RIBFRAC = Collection(
    name="ribfrac",
    title="RibFrac",
    credit="RibFrac (Jin et al. 2020), CC BY-NC 4.0",
    example="RibFrac1-image.nii.gz",
    members=members,
)
