"""Working ahead: each unlabelled scan's results and doubt, from the weights that serve now."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from ribvert.analysis import TASKS, Progress, serving_weights
from ribvert.errors import InputError
from ribvert.server.worker import Chore
from ribvert.studies.folder import Studies
from ribvert.studies.results import Results

LATELY_HANDED = 8
RETRY_S = 600
logger = logging.getLogger(__name__)


class Scoring:
    def __init__(self, studies: Studies, paused: Callable[[], bool], wake: Callable[[], None]) -> None:
        self._studies, self._paused, self._wake = studies, paused, wake
        self._tasks: Sequence[str] = ()
        self._handed: list[str] = []
        self._todo: deque[tuple[str, str]] = deque()
        self._planned_for: object = None
        self._failed: dict[tuple[str, str], float] = {}

    def prefer(self, tasks: Sequence[str], scan: str | None) -> None:
        """What an annotator has just been handed comes first, and then the tasks that they are working on."""
        self._tasks = tasks
        if scan:
            self._handed = [scan, *self._handed][:LATELY_HANDED]
        self._wake()

    def next_chore(self) -> Chore | None:
        if self._paused():
            return None
        situation = serving_weights(self._studies.folder), self._tasks, self._handed
        if not self._todo or situation != self._planned_for:
            self._planned_for, self._todo = situation, deque(self._missing())
        return (self._todo[0], self._score_next) if self._todo else None

    def _score_next(self, progress: Progress) -> None:
        name, task = self._todo[0]
        results = Results(self._studies, task)
        try:
            results.get(name, progress)
        except InputError:  # a refusal is kept as a result, unless the file could not be opened
            with suppress(InputError):
                if not results.summary(name, self._studies.scans.place(name)):
                    self._failed[name, task] = time.monotonic()
        except Exception:
            logger.exception("The %s model failed on a scan", task)
            self._failed[name, task] = time.monotonic()
        self._todo.popleft()

    def _missing(self) -> list[tuple[str, str]]:
        places = {name: place for name, place in self._studies.scans.places().items() if place.is_here}
        results = {task: Results(self._studies, task) for task in TASKS}
        skipped = {(name, task) for name, task, _ in self._studies.latest(quick=True)}
        skipped |= {pair for pair, at in self._failed.items() if time.monotonic() - at < RETRY_S}
        for own in results.values():
            own.drop_others()
        pairs = ((name, task) for name in places for task in TASKS if (name, task) not in skipped)
        missing = [(name, task) for name, task in pairs if not results[task].summary(name, places[name])]
        turns = {name: at for at, name in reversed(list(enumerate(self._handed)))}
        return sorted(missing, key=lambda one: (turns.get(one[0], LATELY_HANDED), one[1] not in self._tasks))
