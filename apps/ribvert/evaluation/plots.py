"""The plots of an evaluation. Bands and bars are 95% intervals."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ribvert.evaluation.bootstrap import Estimate
from ribvert.evaluation.curves import FALSE_PER_SCAN, Values, agreement, correlation

FROC_LEVELS = 2.0 ** (np.arange(-48, 49) / 16)
UNIT = (-0.02, 1.02)
DPI = 130


def _panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows), dpi=DPI, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def by_number(panels: Mapping[str, Mapping[str, Sequence[Estimate]]], path: Path) -> None:
    """By each panel's title and side, the estimates for ribs 1 to 12."""
    figure, (row,) = _panels(1, len(panels), 4.4, 3.6)
    for axes, (title, sides) in zip(row, panels.items(), strict=True):
        for shift, (side, own) in zip((-0.12, 0.12), sides.items(), strict=True):
            numbers = np.arange(1, len(own) + 1)
            (dots,) = axes.plot(numbers + shift, [one.value for one in own], "o", label=side)
            axes.vlines(numbers + shift, [one.low for one in own], [one.high for one in own], color=dots.get_color())
        axes.set(xlabel="Rib", title=title, xticks=numbers, ylim=(0, None if title.endswith("mm") else 1.03))
    row[0].legend()
    figure.savefig(path)


def froc(curves: Mapping[str, Estimate], path: Path) -> None:
    """Each has the sensitivity at FROC_LEVELS."""
    figure, ((axes,),) = _panels(1, 1, 6, 4.4)
    for style, (title, curve) in zip(("o-", "x--"), curves.items(), strict=False):
        axes.plot(FROC_LEVELS, curve.value, style, markevery=np.isin(FROC_LEVELS, FALSE_PER_SCAN), label=title)
        axes.fill_between(FROC_LEVELS, curve.low, curve.high, alpha=0.2)
    axes.set_xscale("log")
    axes.set_xticks(FROC_LEVELS[::16], [f"{level:g}" for level in FROC_LEVELS[::16]])
    axes.minorticks_off()
    axes.set(xlabel="False candidates a scan", ylabel="Sensitivity", ylim=UNIT, title="FROC")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


def unit_curves(curves: Mapping[str, Any], across: str, up: str, path: Path) -> None:
    """Each is its x and its y, both from 0 to 1."""
    figure, ((axes,),) = _panels(1, 1, 8.4, 4.6)
    for style, (title, (x, y)) in zip(itertools.cycle(("o-", "o--", "o:")), curves.items(), strict=False):
        axes.plot(x, y, style, markersize=4, markevery=[-1] if len(x) else None, label=title)
    axes.set(xlabel=across.capitalize(), ylabel=up.capitalize(), xlim=UNIT, ylim=UNIT, aspect="equal")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    figure.savefig(path)


def confusions(matrices: Mapping[str, Any], path: Path) -> None:
    figure, (row,) = _panels(1, len(matrices), 2.9, 3.3)
    for axes, (title, counts) in zip(row, matrices.items(), strict=True):
        shares, grades = counts / np.maximum(np.sum(counts, axis=1, keepdims=True), 1), range(len(counts))
        axes.imshow(shares, cmap="Blues", clim=(0, 1))
        for (true, ours), count in np.ndenumerate(counts):
            axes.text(ours, true, count, ha="center", va="center", color="w" if shares[true, ours] > 0.6 else "k")
        axes.set(title=title.capitalize(), xlabel="Our grade", ylabel="True grade", xticks=grades, yticks=grades)
    figure.savefig(path)


def agreements(angles: Mapping[str, Sequence[Values]], path: Path) -> None:
    """For the measured and true values of each angle: one against the other, and their Bland-Altman plot."""
    figure, rows = _panels(len(angles), 2, 4.8, 4)
    for (left, right), (title, (given, true)) in zip(rows, angles.items(), strict=True):
        left.plot(true, given, ".")
        left.axline((true.mean(), true.mean()), slope=1, color="grey", linewidth=0.8)
        left.set(title=f"{title}: r {correlation(given, true):.3f}", xlabel="True, degrees", ylabel="Measured")
        right.plot((given + true) / 2, given - true, ".")
        bias, low, high = limits = agreement(given, true)
        for level, style in zip(limits, ("-", "--", "--"), strict=True):
            right.axhline(level, color="grey", linestyle=style, linewidth=0.8)
        right.set(xlabel="Mean of the two, degrees", ylabel="Measured - true")
        right.set_title(f"Bias {bias:z.1f}, limits {low:z.1f} to {high:z.1f}")
    figure.savefig(path)
