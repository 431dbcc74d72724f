"""An evaluation's figures, as files and as text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ribvert.atomic import store
from ribvert.evaluation.bootstrap import Estimate, Row, Sample
from ribvert.formats.tables import write_table
from ribvert.scoring.scorer import Samples, Scorer
from ribvert.scoring.selection import Selection

NAMED = 3  # of the scans that are left out for one reason
DECIMALS = {"%": 2, "mm": 1, "ml": 1, "px": 2, "degrees": 1}
Figures = dict[str, Estimate]


class Report:
    def __init__(self, title: str, scorer: Scorer, samples: Samples, selection: Selection) -> None:
        self.title, self.scorer, self.samples, self.selection = title, scorer, samples, selection
        self.scored = samples["scans"].having(labelled=True).rows
        self.figures = self.figures_of()
        groups = dict.fromkeys(row["group"] for row in self.scored)
        self.groups = {one or "others": self.figures_of(group=one) for one in groups if len(groups) > 1}
        self.lines: list[str] = []

    def figures_of(self, **cells: object) -> Figures:
        """From the rows that have these cells."""
        own = defaultdict(lambda: Sample([]), {name: one.having(**cells) for name, one in self.samples.items()})
        return {name: one for name, one in self.scorer.figures(own) if one.count}

    def by_group(self, names: Sequence[str]) -> Iterator[str]:
        rows = ([group, *(cell(name, own.get(name)) for name in names)] for group, own in self._all())
        return markdown(["Group", *names], rows)

    def write(self, out: Path) -> None:
        further = self.scorer.save(self.samples, self.figures, out) if self.scored else {}
        for name, rows in ({name: one.rows for name, one in self.samples.items()} | further).items():
            if rows:
                write_rows(out / f"{name}.csv", rows)
        figures = (
            (group, name, *_scaled(name, one).round(4).tolist(), one.count, one.patients)
            for group, own in self._all()
            for name, one in own.items()
        )
        write_table(out / "figures.csv", ("group", "figure", "value", "low", "high", "count", "patients"), figures)
        write_table(out / "left_out.csv", ("scan", "reason"), (self.selection.left_out | self.selection.failed).items())
        self.lines = [*self._tables(further), "", *self.remarks()]
        store(out / "summary.md", "\n".join([*self.lines, ""]).encode(errors="backslashreplace"))

    def remarks(self) -> Iterator[str]:
        reasons = defaultdict(list)
        for name, reason in self.selection.left_out.items():
            reasons[reason].append(name)
        for reason, names in reasons.items():
            more = f" and {len(names) - NAMED} more" * (len(names) > NAMED)
            yield f"- Left out {', '.join(names[:NAMED])}{more}: {reason}"
        yield from (f"- Failed on {name}: {reason}" for name, reason in self.selection.failed.items())
        for row in self.samples["scans"].known("refused").rows:
            yield f"- Nothing counts as found in {row['scan']}: {row['refused']}"
        credited = dict.fromkeys(one.origin.credit for one in self.selection.cases if one.origin and one.origin.credit)
        yield from (f"- {line}" for line in (*self.selection.notes, *(f"Data: {one}" for one in credited)))

    def _all(self) -> list[tuple[str, Figures]]:
        return [*self.groups.items(), ("all", self.figures)]

    def _tables(self, further: Mapping[str, Sequence[Row]]) -> Iterator[str]:
        yield f"# {self.title}. Scans: {len(self.scored)}; patients: {len({row['patient'] for row in self.scored})}"
        rows = ((name, *_texts(name, one), one.count) for name, one in self.figures.items())
        yield from markdown(("Figure", "Value", "95% interval", "Count"), rows) if self.figures else ()
        if self.groups:
            yield from self.by_group([name for name in self.scorer.HEADLINES if name in self.figures])
        for own in filter(None, further.values()):
            yield from markdown(list(own[0]), (list(row.values()) for row in own))


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    rounded = ({key: round(one, 4) if isinstance(one, float) else one for key, one in row.items()} for row in rows)
    write_table(path, list(dict.fromkeys(key for row in rows for key in row)), rounded)


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """After an empty line."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    yield ""
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        yield f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |"


def cell(name: str, estimate: Estimate | None) -> str:
    if not estimate:
        return ""
    value, interval = _texts(name, estimate)
    return f"{value}{f' ({interval})' * bool(interval)}, n={estimate.count}"


def _scaled(name: str, estimate: Estimate) -> np.ndarray:
    return np.array([estimate.value, estimate.low, estimate.high]) * (100 if name.endswith(", %") else 1)


def _texts(name: str, estimate: Estimate) -> tuple[str, str]:
    """The value and its interval."""
    decimals = DECIMALS.get(name.rpartition(", ")[2], 3)
    value, low, high = (f"{one:z.{decimals}f}" for one in _scaled(name, estimate))
    return "undefined" if value == "nan" else value, "" if "nan" in (low, high) else f"{low} to {high}"
