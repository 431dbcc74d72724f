"""The folder that the RibFrac challenge takes: a map of ids for each scan, and one table."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ribvert.atomic import load_json, store_json
from ribvert.formats.label_map import write_label_map
from ribvert.formats.tables import write_table
from ribvert.fractures.finding import Fracture
from ribvert.fractures.summary import segmental_ribs
from ribvert.imaging.geometry import Grid
from ribvert.scoring.scorer import Case

CLASSES = {1: "displaced", 2: "non_displaced", 3: "buckle", 4: "segmental", -1: "unclassified"}
CODES = {name: code for code, name in CLASSES.items()} | {"offset": 1, "healing": -1}
MAP, ROWS = "submitted.nii.gz", "submitted.json"


def keep_entry(ids: NDArray[np.uint8], grid: Grid, drawn: Sequence[Fracture], threshold: float, folder: Path) -> None:
    """One scan's part. Only candidates that are reported can make a segment."""
    segmental = segmental_ribs(fresh := [one for one in drawn if one.score >= threshold and one.fresh])
    codes = [CODES["segmental" if one in fresh and one.rib in segmental else one.type] for one in drawn]
    write_label_map(ids, grid, folder / MAP)
    store_json(folder / ROWS, [(0, 0), *zip((one.score for one in drawn), codes, strict=True)])


def write_submissions(cases: Sequence[Case], folders: Mapping[str, Path], out: Path) -> Iterator[str]:
    """One for each official split, as each is scored alone, and a note on it. `folders` are the finished scans'."""
    splits = defaultdict(list)
    for case in cases:
        if case.submitted_as and case.name in folders:
            splits[f"submission-{case.origin.split}" if case.origin and case.origin.split else "submission"].append(
                case
            )
    for name, own in splits.items():
        (out / name).mkdir(exist_ok=True)
        rows = []
        for case in own:
            shutil.copyfile(folders[case.name] / MAP, out / name / f"{case.submitted_as}.nii.gz")
            rows += [(case.submitted_as, at, *row) for at, row in enumerate(load_json(folders[case.name] / ROWS))]
        write_table(out / name / "ribfrac-pred.csv", ("public_id", "label_id", "confidence", "label_code"), rows)
        yield f"{out / name} is a RibFrac submission. Scans: {len(own)}."
