"""Scans that a client uploads for inference alone, as Slicer does with a volume opened from its own disk."""

import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from monailabel.utils.sessions import SessionInfo, Sessions

from ribvert import atomic


class UploadSessions(Sessions):
    """Keeps them with the studies rather than in the user's cache, until an hour after their last use."""

    def __init__(self, scratch: Path) -> None:
        store = scratch / "sessions"
        store.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(str(store))
        self._lock = threading.Lock()

    def add_session(self, *args: Any, **options: Any) -> Any:
        with self._lock:
            return super().add_session(*args, **options)

    def remove_expired(self) -> Any:
        """Upstream's fails on an upload that is half made, or was cut short, and is then never run again."""
        with self._lock:
            for folder in Path(self.store_path).glob("*/"):
                with suppress(ValueError):
                    if self.get_session(folder.name, update_ts=False, fetch_cache=False):
                        continue
                shutil.rmtree(folder, ignore_errors=True)
            return super().remove_expired()

    def _write_meta_info(self, session_id: str, session_info: SessionInfo) -> None:
        """Upstream's leaves the file empty on a full disk."""
        atomic.store(Path(self.store_path, session_id, "meta.info"), session_info.to_str().encode())
