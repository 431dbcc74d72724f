"""The server's `--conf` settings."""

from collections.abc import Mapping
from dataclasses import dataclass

from ribvert.errors import InputError

KEYS = ("approved_only", "work_ahead", "login", "folder", "hosts")
HABITS = ("models",)  # MONAI Label's own apps need it, so its users type it
SWITCH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True, kw_only=True)
class Conf:
    approved_only: bool | None  # None leaves the folder's rule as it is
    work_ahead: bool
    has_outside_login: bool
    folder: str | None
    hosts: list[str]


def checked_conf(given: Mapping[str, str]) -> Conf:
    """A mistyped key is refused, as it could leave unreviewed labels to train."""
    if unknown := [key for key in given if key not in KEYS + HABITS]:
        raise InputError(f"--conf has no setting {unknown[0]!r}; choose from: {', '.join(KEYS)}.")
    if given.get("login", "outside") != "outside":
        raise InputError("--conf login can only be outside; for a login of ribvert's own, run `ribvert users add`.")
    return Conf(
        approved_only=_switch(given, "approved_only"),
        work_ahead=_switch(given, "work_ahead") is not False,
        has_outside_login="login" in given,
        folder=given.get("folder"),
        hosts=given.get("hosts", "").replace(",", " ").split(),
    )


def _switch(given: Mapping[str, str], key: str) -> bool | None:
    if key in given and given[key].lower() not in SWITCH:
        raise InputError(f"--conf {key} must be true or false.")
    return SWITCH.get(given.get(key, "").lower())
