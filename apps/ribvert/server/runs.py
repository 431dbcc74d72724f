"""What each annotator last ran. The plugin leaves out of its requests some things that only this can tell."""

from collections.abc import Mapping
from typing import Any

from ribvert.errors import InputError
from ribvert.studies.worklist import Annotator


class Runs:
    def __init__(self) -> None:
        self._detectors: dict[tuple[Annotator, str], str] = {}
        self._shifts: dict[tuple[Annotator, str], tuple[str, str]] = {}

    def ran(self, who: Annotator, scan_id: str, task: str) -> None:
        if task != "ribs":
            self._detectors[who, scan_id] = task

    def last_detector(self, who: Annotator, scan_id: str) -> str:
        """Which model's ROIs they last asked for."""
        return self._detectors.get((who, scan_id), "")

    def check_shifts(self, who: Annotator, scan: str, options: Mapping[str, Any]) -> None:
        """The plugin keeps its options from scan to scan, so a shift that is left on would misnumber the next."""
        given = {key: str(value or 0) for key, value in options.items() if key.startswith(("shift_", "top_"))}
        earlier = {key: self._shifts.get((who, key), (scan, "0")) for key in given}
        self._shifts |= {(who, key): (scan, value) for key, value in given.items()}
        for key, (other, value) in earlier.items():
            if other != scan and given[key] == value and value not in ("0", "auto"):
                raise InputError(f"{key} is still {value} from the last scan: set it back, or run again to keep it.")
