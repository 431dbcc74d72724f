"""A round's plan, kept beside its checkpoint so that hours of training outlast a new label or a click on Train."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ribvert.atomic import load_json, store_json
from ribvert.errors import InputError
from ribvert.learning import processes
from ribvert.learning.loop import steps_done
from ribvert.retraining.course import Course
from ribvert.retraining.split import Item
from ribvert.retraining.steps import MOST_STEPS

NOTE = "round.json"
Asked = dict[str, int | None]  # the options that a round was started with


@dataclass(frozen=True, kw_only=True)
class Round:
    """What decides its result. A stopped round goes on if the next would be the same."""

    parent: int
    training: list[Item]
    validation: list[Item]
    steps: int
    seed: int
    processes: int


def note_round(folder: Path, plan: Round, asked: Asked) -> None:
    store_json(folder / NOTE, {"asked": asked, "plan": asdict(plan)})


def long_round(home: Path, course: Course[Any], asked: Asked) -> Round | None:
    """A stopped round that got further than any short one goes. It is refused to a caller who asks for another."""
    for file in home.glob(f"*/{NOTE}"):
        note, done = load_json(file), steps_done(file.parent)
        plan = note["plan"]
        if done <= course.limits.steps[1] or plan["parent"] != course.serving[course.task].version:
            continue
        if (note["asked"], plan["processes"]) != (asked, processes.count()):
            options = "".join(f" --{key} {own}" for key in ("scans", "steps") if (own := note["asked"][key]))
            options = options.replace(f"--scans {MOST_STEPS}", "--scans all")
            where = f" in {plan['processes']} processes" * (plan["processes"] > 1)
            raise InputError(
                f"A stopped round has done {done:,} of its {plan['steps']:,} steps: go on with "
                f"`ribvert train {course.task}{options}`{where}, or discard it with `--afresh`."
            )
        return Round(**plan | {side: [Item(**one) for one in plan[side]] for side in ("training", "validation")})
    return None
