"""The length of a round, as a user may give it."""

from typing import Any

from ribvert.errors import InputError

AUTO = "auto"
MOST_STEPS = 1_000_000


def checked_steps(given: Any) -> int | None:
    """None leaves it to the number of scans."""
    return _checked("steps", given, AUTO)


def checked_scans(given: Any) -> int | None:
    """None leaves it to the task."""
    return None if given is None else _checked("scans", given, "all") or MOST_STEPS


def _checked(name: str, given: Any, word: str) -> int | None:
    text = str(given).strip().lower()
    if given is None or text in (word, ""):
        return None
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_STEPS):
        raise InputError(f"{name} must be {word!r} or a whole number from 1 to {MOST_STEPS:,}.")
    return int(text)
