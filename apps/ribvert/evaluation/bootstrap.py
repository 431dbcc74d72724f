"""Figures from a table's rows, with 95% intervals from resampling its patients."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

RESAMPLES = 1000
Row = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Estimate:
    """Numbers or arrays, as the statistic gives. What is undefined is NaN, such as one patient's interval."""

    value: Any
    low: Any
    high: Any
    count: int  # of the things that it is about
    patients: int

    def __getitem__(self, at: Any) -> Estimate:
        value, low, high = (one[at] if np.ndim(one) else one for one in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high)


@dataclass(frozen=True)
class Sample:
    """Each row has a `patient`. A cell that is None or absent is unknown."""

    rows: Sequence[Row]
    resamples: int = RESAMPLES

    def where(self, chosen: Callable[[Row], Any]) -> Sample:
        return replace(self, rows=[row for row in self.rows if chosen(row)])

    def having(self, **cells: Any) -> Sample:
        return self.where(lambda row: cells.items() <= row.items())

    def known(self, *keys: str) -> Sample:
        return self.where(lambda row: all(row.get(key) is not None for key in keys))

    def columns(self, *keys: str) -> list[Any]:
        """Of the rows that have them all."""
        rows = self.known(*keys).rows
        return [np.array([row[key] for row in rows], float) for key in keys]

    def estimate(self, statistic: Callable[..., Any], *keys: str) -> Estimate:
        """`statistic` takes those columns. A resample in which it is undefined is passed over."""
        names, owners = np.unique([row["patient"] for row in self.known(*keys).rows], return_inverse=True)
        if not (count := len(names)):
            return Estimate(np.nan, np.nan, np.nan, 0, 0)
        columns, every = self.columns(*keys), np.arange(len(owners))
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), self.resamples * (count > 1))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            value, picks = statistic(*columns), (every.repeat(times[owners]) for times in draws)
            values = [statistic(*(column[at] for column in columns)) for at in picks] or [value * np.nan]
            low, high = np.nanpercentile(values, (2.5, 97.5), axis=0)
        return Estimate(value, low, high, len(owners), count)

    def mean(self, key: str) -> Estimate:
        return self.estimate(np.mean, key)

    def extreme(self, pick: Callable[..., Any], *keys: str) -> Estimate:
        """No resample can pass the largest or the least, so they get no interval."""
        return replace(self, resamples=0).estimate(pick, *keys)
