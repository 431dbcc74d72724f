"""What every model's plan shares: it is frozen data, stored as JSON beside the weights."""

import dataclasses
import json
from typing import Self


@dataclasses.dataclass(frozen=True)
class Plan:
    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()})
