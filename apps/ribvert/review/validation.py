"""How far each model is proven, in the words of its model card."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ribvert.learning.store import SHIPPED

NOT_A_DEVICE = "For research and annotation. Not a medical device, and not for diagnosis."
RETRAINED = "These weights were fine-tuned on this site's labels, and the card describes those that they came from."


@dataclass(frozen=True)
class Validation:
    task: str
    headline: str
    limits: tuple[str, ...]
    weights: str = ""


def validations(weights: Mapping[str, str]) -> list[Validation]:
    """For the models that ran, from the name of each one's weights."""
    cards = (replace(_card(task), weights=name) for task, name in weights.items())
    return [
        one if one.weights.startswith("shipped") else replace(one, headline=f"{one.headline} {RETRAINED}")
        for one in cards
    ]


@functools.cache
def _card(task: str) -> Validation:
    """A card opens with its headline, and lists its limits under that heading."""
    card = (SHIPPED / task / "README.md").read_text(encoding="utf-8")
    limits = card.partition("\n## Limits\n")[2].partition("\n## ")[0]
    return Validation(task, _plain(card.partition("\n# ")[0]), tuple(map(_plain, limits.split("\n- ")[1:])))


def _plain(markdown: str) -> str:
    return " ".join(re.sub(r"[*`]", "", markdown).split())
