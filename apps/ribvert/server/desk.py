"""The scans that readers have open in their browsers."""

import threading
from collections import OrderedDict
from typing import Any

from ribvert.errors import InputError
from ribvert.review.description import opened
from ribvert.review.skeleton import skeleton_of
from ribvert.review.voxels import packed
from ribvert.server.worker import Worker
from ribvert.studies.folder import Studies
from ribvert.studies.readings import OpenScan, open_scan

KEPT = 12
ALLOWANCE = 40_000_000  # bytes of voxels, which is room for the best quality


class Desk:
    """One that has been forgotten, as after a restart, is opened again when its reader comes back."""

    def __init__(self, studies: Studies, worker: Worker) -> None:
        self._studies, self._worker = studies, worker
        self._open: OrderedDict[str, OpenScan] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, name: str, key: str) -> dict[str, Any]:
        """All that the page needs. With the `key` of some unsaved edits, it is as they found it."""

        def work() -> dict[str, Any]:
            own, scan, is_ct = open_scan(self._studies, name, key)
            skeleton = skeleton_of(scan, own.reading, own.painted) if is_ct else None
            return {**self.shown(own), "voxels": packed(scan, is_ct, skeleton, ALLOWANCE)}

        self._studies.scans.fetch(name)
        return self._worker.submit(work).result()

    def shown(self, own: OpenScan) -> dict[str, Any]:
        """The same without the voxels."""
        self._keep(own)
        series = self._studies.scans.place(own.name).series
        return {"name": own.name, "title": series and series.title, "key": own.key, **opened(own.reading)}

    def get(self, name: str, key: str) -> OpenScan:
        own = self._open.get(key) or self._worker.submit(lambda: open_scan(self._studies, name, key)[0]).result()
        if (own.name, own.key) != (name, key):
            raise InputError("The scan or the models have changed since this page was opened: reload it.")
        self._keep(own)
        return own

    def _keep(self, own: OpenScan) -> None:
        with self._lock:
            self._open[own.key] = own
            self._open.move_to_end(own.key)
            if len(self._open) > KEPT:
                self._open.popitem(last=False)
