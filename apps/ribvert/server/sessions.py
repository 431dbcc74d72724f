"""Scans that a client uploads for inference alone, as Slicer does with a volume opened from its own disk."""

import shutil
from contextlib import suppress
from pathlib import Path

from monailabel.utils.sessions import SessionInfo, Sessions

from ribvert import atomic


class UploadSessions(Sessions):
    """Keeps them with the studies rather than in the user's cache, until an hour after their last use."""

    def __init__(self, scratch: Path) -> None:
        store = scratch / "sessions"
        store.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(str(store))
        # Upstream's clean-up, which runs at every start, fails on what an interrupted upload leaves behind.
        for folder in store.glob("*/"):
            with suppress(ValueError):
                if self.get_session(folder.name, update_ts=False):
                    continue
            shutil.rmtree(folder, ignore_errors=True)

    def _write_meta_info(self, session_id: str, session_info: SessionInfo) -> None:
        """Upstream's leaves the file empty on a full disk."""
        atomic.store(Path(self.store_path, session_id, "meta.info"), session_info.to_str().encode())
