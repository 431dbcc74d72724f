"""The ways of choosing a next sample that clients see."""

from dataclasses import dataclass
from typing import Any

from ribvert.analysis import TASKS
from ribvert.studies.worklist import Order

ANY = "any"


@dataclass(frozen=True)
class Strategy:
    order: Order
    description: str
    task: str | None = None

    def info(self) -> dict[str, Any]:
        config: dict[str, Any] = {} if self.task else {"task": [ANY, *TASKS]}
        return {"description": self.description, "config": config | ({"scan": ""} if self.order == "labelled" else {})}


# The plugin selects the first. It may reset their options, so each task also has a name of its own.
STRATEGIES = {
    "doubt": Strategy("doubt", "The unlabelled scan that the models doubt most."),
    **{
        f"doubt_{task}": Strategy("doubt", f"Of the scans with no {task} label, the one in most doubt.", task)
        for task in TASKS
    },
    "first": Strategy("first", "Unlabelled scans by name."),
    "shuffled": Strategy("shuffled", "Unlabelled scans in a random order."),
    "labelled": Strategy("labelled", "Opens a labelled scan again, with its latest correction."),
    "random": Strategy("doubt", "The same as doubt, under the only name that OHIF asks for."),
}
