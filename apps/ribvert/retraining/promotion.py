"""The check that new weights must pass before they serve."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ribvert.learning.versions import Weights
from ribvert.retraining.course import Case, Course, Limits

Cases = Iterable[tuple[str, Case[Any]]]
Errors = Mapping[str, Mapping[str, float]]  # by case: `before` and `after`, and for a basic one the `best` so far


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    figures: dict[str, Any]


def examine(
    course: Course[Any],
    candidate: Weights,
    validation: Cases,
    before: Mapping[str, float],
    earlier_basics: Errors,
    approved: Collection[str] = (),
) -> Verdict:
    """`before` has the serving weights' error on each validation scan.

    `earlier_basics` are the figures of those weights' own round, so that small losses cannot add up.
    """
    scans, disputed = {}, []
    for name, case in validation:
        scans[name] = {"before": before[name], "after": course.error_of(candidate, case)}
        if name not in approved and before[name] > course.limits.sound and course.is_disputed(case):
            disputed.append(name)
    basics = {
        name: {"before": course.error_of(course.serving[course.task], case), "after": course.error_of(candidate, case)}
        for name, case in course.basics()
    }
    for name, own in basics.items():
        own["best"] = min(own["before"], earlier_basics.get(name, {}).get("best", 1))
    old, new = (round(float(np.mean([own[key] for own in scans.values()])), 4) for key in ("before", "after"))
    objection = _objection(old, new, basics, course.limits)
    # Weights can learn one mistake that runs through a site's labels, for that kind of scan alone.
    if not objection and 2 * len(disputed) >= len(scans):
        objection = (
            f"the labels of {', '.join(disputed)} are counted or face otherwise than the shipped weights have it, "
            "so approve them if they are right"
        )
    change = f"on {len(scans)} validation scans the error goes from {old:.3f} to {new:.3f} ({course.measure})"
    figures = {"measure": course.measure, "before": old, "after": new, "scans": scans, "basics": basics}
    return Verdict(not objection, f"{objection}; {change}" if objection else change, figures)


def _objection(before: float, after: float, basics: Errors, limits: Limits) -> str:
    for name, own in basics.items():
        if own["best"] <= limits.known and own["after"] > own["best"] + limits.forgotten:
            return f"it has forgotten {name} (simulated), whose error goes from {own['best']:.3f} to {own['after']:.3f}"
    if after > before:
        return "it does worse than the serving weights"
    if after >= limits.useless:
        return "it agrees too little with the labels to tell whether it is better, so check them"
    return ""
