"""VerSe 2019 and 2020: spine CT with masks, centroids and, for 2019, Genant grades."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from nibabel import orientations

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.scan import Scan
from ribvert.importing.download import NIFTI, Download, Row, rows_by, split_in, whole
from ribvert.importing.masks import read_mask, voxels_by_value
from ribvert.importing.members import Collection, Made, Member, Part
from ribvert.importing.spines import spine_label
from ribvert.studies.origins import Split, strictest

LEVELS = {  # from head to foot
    **{value: f"C{value}" for value in range(1, 8)},
    **{value: f"T{value - 7}" for value in range(8, 20)},
    28: "T13",
    **{value: f"L{value - 19}" for value in range(20, 26)},
}
SHAPES = {1: "wedge", 2: "biconcave", 3: "crush"}
UNGRADED = ("", "x")  # x is foreign material
NAME = r"(sub-[a-z]+\d+(?:_split-[a-z]+\d+)?)(?:_.*)?"
KINDS = {"image": f"_ct{NIFTI}", "mask": f"_seg-vert_msk{NIFTI}", "centroids": r"_seg-\w+_ctd\.json"}
PART = re.compile(r"(?:verse[-_]?\d\d|(?<!\d)0\d)[-_]?(train|valid|test)", re.IGNORECASE)


def members(download: Download) -> Iterator[Member]:
    """A scan that is in several parts has the strictest of their splits."""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    splits = defaultdict(list)
    for kind, ending in KINDS.items():
        named = [(match[1], file) for match, file in download.matching(NAME + ending)]
        for name, file in named:
            splits[name].append(_split_at(file))
        for name, file in download.one_each(named).items():
            found[name][kind] = file
    grades = _grades(download)
    for name, files in sorted(found.items()):
        rows = grades.get(_number(name), []) if "verse" in name.lower() else []
        split = strictest(splits[name]) or strictest(split_in(row.get("dataset", "")) for row in rows)
        image, graded = files.pop("image", None), [{k: v for k, v in row.items() if "_fx-" in k} for row in rows]
        part = Part(list(files.values()), partial(_vertebrae, files, graded), graded)
        yield Member(
            public_id=name,
            image=image,
            split=split,
            fault="" if split else "Its split is unknown: put it in a folder 01_training, 02_validation or 03_test.",
            patient=name.split("_")[0],
            parts={"vertebrae": part},
        )


def _split_at(file: Path) -> Split | None:
    return next((split_in(match[1]) for folder in file.parents if (match := PART.search(folder.name))), None)


def _number(text: str) -> str:
    """The table's verse_ID is the last number in a scan's name."""
    return str(["", *re.findall(r"0*(\d+)(?:[.,]0+)?", text)][-1])


def _grades(download: Download) -> dict[str, list[Row]]:
    grades: dict[str, list[Row]] = {}
    for _, file in download.matching(r".*\.(?:csv|xlsx)"):
        try:
            grades |= rows_by("verse_id", [file], ["l1_fx-g"], _number)
        except InputError as error:
            download.say(f"Not taken for Genant grades: {error}")
    return grades


def _vertebrae(files: dict[str, Path], rows: Sequence[Row], scan: Scan, scratch: Path) -> Made:
    voxels = voxels_by_value(read_mask(files["mask"], scan.grid)) if "mask" in files else {}
    made = spine_label({level: voxels[value] for value, level in LEVELS.items() if value in voxels}, scan, scratch)
    if any(row != rows[0] for row in rows):
        raise InputError("The table of grades has two different rows for it.")
    grades, shapes = (_cells(rows[0] if rows else {}, kind) for kind in "gs")
    truth = {
        "grades": grades,
        "shapes": {level: SHAPES[code] for level, code in shapes.items() if code and grades.get(level)},
        "centroids": _centroids(files["centroids"], scan.grid) if "centroids" in files else {},
    }
    return replace(made, truth=truth)


def _cells(row: Row, kind: str) -> dict[str, int]:
    columns = {level: f"{level.lower()}_fx-{kind}" for level in LEVELS.values()}
    return {
        level: whole(row, one, range(4)) for level, one in columns.items() if row.get(one, "").lower() not in UNGRADED
    }


def _centroids(file: Path, grid: Grid) -> dict[str, list[float]]:
    """They count voxels along the axes that the list's first item names, which need not be the image's."""
    try:
        first, *items = json.loads(file.read_bytes())
        stated, own = orientations.axcodes2ornt(first["direction"]), orientations.io_orientation(grid.index_to_ras)
        to_own = orientations.inv_ornt_aff(orientations.ornt_transform(own, stated), grid.shape)[:3]
        points = {LEVELS.get(one["label"]): to_own @ [*(float(one[axis]) for axis in "XYZ"), 1] for one in items}
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file.name} is not a direction followed by centroids.") from error
    return {level: grid.to_mm(at).round(2).tolist() for level, at in points.items() if level and np.isfinite(at).all()}


VERSE = Collection(
    name="verse",
    title="VerSe",
    credit="VerSe (Loeffler et al. 2020; Sekuboyina et al. 2021), CC BY-SA 4.0",
    example="sub-verse004_ct.nii.gz",
    members=members,
)
