"""The one thread that runs the models, so that scans queue and only one of them is in memory at a time."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from contextvars import ContextVar
from typing import Any

from ribvert.analysis import Progress

Chore = tuple[Hashable, Callable[[Progress], object]]  # what it works on, and the work
IDLE_S = 15
is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)  # by its client
logger = logging.getLogger(__name__)


class NeededElsewhere(BaseException):
    """Ends a chore. Like a cancellation, it passes through handlers of errors."""


class Worker:
    """Requests come first. With none waiting it does chores, and drops one part-way for a request about another."""

    def __init__(self) -> None:
        self._requests: deque[tuple[Hashable, Callable[[], Any], Future[Any]]] = deque()
        self._wake, self._stopping = threading.Event(), False
        self.is_busy = False
        self._thread = threading.Thread(target=self._serve, name="analysis", daemon=True)
        self._next_chore: Callable[[], Chore | None] = lambda: None

    def start(self, next_chore: Callable[[], Chore | None]) -> None:
        self._next_chore = next_chore
        self._thread.start()

    def stop(self) -> None:
        """PyTorch aborts if the interpreter ends beneath it."""
        self._stopping = True
        self.wake()
        self._thread.join()

    def wake(self) -> None:
        self._wake.set()

    def submit[Value](self, work: Callable[[], Value], about: Hashable = None) -> Future[Value]:
        """Work whose request has been abandoned by its turn is not done."""
        is_unwanted = is_abandoned.get()

        def if_wanted() -> Value:
            if is_unwanted():
                raise CancelledError
            return work()

        self._requests.append((about, if_wanted, future := Future()))  # type: ignore[var-annotated]
        self.wake()
        return future

    def _serve(self) -> None:
        while not self._stopping:
            self._wake.clear()
            self.is_busy = True
            if self._requests:
                _, work, future = self._requests.popleft()
                try:
                    future.set_result(work())
                except Exception as error:  # noqa: BLE001 - it is raised again where the request waits
                    future.set_exception(error)
            elif not self._do_chore():
                self.is_busy = False
                self._wake.wait(IDLE_S)

    def _do_chore(self) -> bool:
        def give_way(done: float) -> None:
            if done < 1 and (self._stopping or (self._requests and self._requests[0][0] != about)):
                raise NeededElsewhere

        try:
            if (chore := self._next_chore()) is None:
                return False
            about, work = chore
            work(give_way)
        except NeededElsewhere:
            pass
        except Exception:
            logger.exception("Working ahead failed")
            return False
        return True
