"""Starting MONAI Label's server."""

import signal
import sys
import tempfile
from pathlib import Path

from monailabel.main import Main


def monailabel() -> None:
    """The `monailabel` command."""
    Main().run()


def serve(studies: Path, *options: str) -> None:
    """Serve from a temporary app folder, because upstream writes its logs into whichever one it is given."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # by default it would skip the folder's removal
    with tempfile.TemporaryDirectory(prefix="ribvert-app-", ignore_cleanup_errors=True) as app:
        Path(app, "main.py").write_text("from ribvert.main import RibvertApp\n", encoding="utf-8")
        sys.argv[1:] = ["start_server", "--app", app, "--studies", str(studies.resolve()), *options]
        monailabel()
