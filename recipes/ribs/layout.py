"""A studies folder of a model card's cases. Delete it to have them made again."""

import argparse
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies, write_boxes
from ribvert.formats.rois import Roi
from ribvert.formats.tables import read_table, write_table
from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan
from ribvert.scoring.report import Report
from ribvert.scoring.run import evaluate
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES

COLUMNS = ("scan", "patient", "group")


def recipe_parser(description: str, out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="as for training")
    parser.add_argument("out", type=Path, nargs="?", default=Path("build", out), help="for cases, tables and plots")
    parser.add_argument("--weights", type=Path, help="default: the shipped")
    parser.add_argument("--few", action="store_true", help="only a few cases, to try it")
    return parser


class Layout:
    def __init__(self, args: argparse.Namespace, part: str) -> None:
        self.folder, self._weights = args.out / (part + "-few" * args.few), args.weights
        (self.folder / "studies").mkdir(parents=True, exist_ok=True)
        self.studies, self._table = Studies(self.folder / "studies"), self.folder / "groups.csv"
        self._rows = read_table(self._table, COLUMNS) if self._table.exists() else []

    def lacks(self, *names: str) -> bool:
        return not {row["scan"] for row in self._rows}.issuperset(names)

    def add(
        self,
        name: str,
        scan: Scan | Path,
        patient: str,
        group: str,
        *,
        ribs: np.ndarray | None = None,
        boxes: Sequence[Roi] | None = None,
        bodies: Mapping[str, Points] | None = None,
    ) -> None:
        """A path is a picture's, and its `bodies` are in pixels."""
        if isinstance(scan, Path):
            shutil.copyfile(scan, self.studies.folder / f"{name}{scan.suffix}")
            grid = self.studies.scans.read(name).grid
            bodies = {level: grid.to_mm(np.pad(body, ((0, 0), (0, 1)))) for level, body in bodies.items()}
        else:
            write_label_map(scan.voxels, grid := scan.grid, self.studies.folder / f"{name}.nii.gz")
        labels = self.studies.labels(name)
        for task, label, write in (
            ("ribs", ribs, lambda own, path: write_label_map(own, grid, path)),
            ("fractures", boxes, write_boxes),
            ("vertebrae", bodies, write_bodies),
        ):
            if label is not None:
                write(label, file := self.studies.scratch / FILES[task])
                labels.add(task, file, FILES[task], None, {"by": "recipe"})
        self._rows.append({"scan": name, "patient": patient, "group": group})
        write_table(self._table, COLUMNS, self._rows)

    def evaluate(self, task: str, figures: Sequence[str], lowest_score: float | None = None) -> Report:
        """As `ribvert evaluate TASK --studies studies --groups groups.csv --out results` there. Prints `figures`."""
        self.studies.change_settings(patients={row["scan"]: row["patient"] for row in self._rows})
        groups = {row["scan"]: row["group"] for row in self._rows}
        report = evaluate(
            self.studies, task, self.folder / "results", weights=self._weights, groups=groups, lowest_score=lowest_score
        )
        print(f"\n# {self.folder / 'results'}", *report.by_group(figures), "", *report.remarks(), sep="\n", flush=True)
        if report.selection.failed:
            raise SystemExit(1)
        return report
