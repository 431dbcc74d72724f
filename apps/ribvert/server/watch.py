"""Keeping up with an archive. It is asked only while someone uses the server, and a slow one seldom."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from ribvert.analysis import TASKS
from ribvert.archive.catalogue import MAX_SERIES
from ribvert.errors import ArchiveError
from ribvert.server.worker import Worker
from ribvert.studies.folder import Studies
from ribvert.studies.intake import take_in
from ribvert.studies.worklist import ranked

AHEAD = 10  # unlabelled series that are fetched unasked, so that they can be ranked by doubt
QUICK_S, RESTS = 2.0, 10  # a listing that takes longer is not repeated for this many times as long
LISTING_S, INTAKE_S = 10.0, 20.0  # the longest that a request waits
logger = logging.getLogger(__name__)


class Watch:
    """With no archive it does nothing."""

    def __init__(self, studies: Studies, ahead: bool, on_fetched: Callable[[], None]) -> None:
        self._studies, self._remote, self._ahead, self._on_fetched = studies, studies.remote, ahead, on_fetched
        self._listing = Errand(self._list, rests=RESTS)
        self._intake, self._fetching = Errand(self._take_in), Errand(self._fetch_ahead)
        self._handed: set[str] = set()

    def start(self) -> None:
        if self._remote:
            logger.info("The archive's labels and weights are kept in %s", self._studies.folder)
            for errand in (self._listing, self._intake, self._fetching):
                errand.start()
            self.nudge()

    @property
    def fault(self) -> str:
        return self._listing.fault

    @property
    def notice(self) -> str:
        if self._remote and self._remote.catalogue.is_cut:
            return f"Only {MAX_SERIES:,} series of a modality are listed: set MONAI_LABEL_DICOMWEB_SEARCH_FILTER."
        return self.fault

    def nudge(self, stale_s: float = 0) -> None:
        """Look for new series and corrections, unless that was done this lately."""
        if self._remote:
            self._listing.ask(stale_s)

    def catch_up(self) -> None:
        """The same, and wait a while for them."""
        if self._remote:
            with suppress(TimeoutError):
                self._listing.ask().result((QUICK_S if self.fault else LISTING_S) - self._listing.running_s)
                self._intake.latest.result(0 if self.fault else INTAKE_S - self._intake.running_s)

    def handed(self, name: str) -> None:
        if self._remote:
            self._handed.add(name)
            self._fetching.ask()

    def _list(self) -> None:
        assert self._remote
        self._remote.refresh()
        self._intake.ask()
        self._fetching.ask()

    def _take_in(self) -> None:
        assert self._remote
        take_in(self._studies, self._remote)

    def _fetch_ahead(self) -> None:
        scans, handed, self._handed = self._studies.scans, self._handed, set()
        if not self._ahead:
            return
        offers = ranked(self._studies, TASKS, self._studies.labelled(quick=True))[:AHEAD]
        for name in [*handed, *(one.scan for one in offers if one.doubt is None)]:
            if not scans.place(name).is_here:
                with suppress(ArchiveError):  # whoever opens it is told
                    scans.fetch(name)
                    self._on_fetched()


class Errand:
    """Work on a thread of its own. Those who ask before it begins share one run."""

    def __init__(self, work: Callable[[], None], rests: float = 0) -> None:
        self._work, self._rests, self._worker, self._lock = work, rests, Worker(), threading.Lock()
        self._is_waiting, self._started, self._ended, self._took = False, -math.inf, -math.inf, 0.0
        self.latest: Future[None] = Future()
        self.latest.set_result(None)
        self.fault = ""

    @property
    def running_s(self) -> float:
        return time.monotonic() - self._started if self._started > self._ended else 0

    def start(self) -> None:
        self._worker.start(lambda: None)

    def ask(self, stale_s: float = 0) -> Future[None]:
        with self._lock:
            rest_s = self._rests * self._took if self._took > QUICK_S and not self.fault else 0
            if not self._is_waiting and time.monotonic() - self._ended >= max(stale_s, rest_s):
                self._is_waiting, self.latest = True, self._worker.submit(self._run)
            return self.latest

    def _run(self) -> None:
        self._is_waiting, self._started = False, time.monotonic()
        try:
            self._work()
            self.fault = ""
        except ArchiveError as error:
            if self.fault != str(error):
                logger.warning("%s", error)
            self.fault = str(error)
        except Exception:
            logger.exception("Keeping up with the archive failed")
        self._ended = time.monotonic()
        self._took = self._ended - self._started
