"""Starting MONAI Label's server."""

import logging
import re
import signal
import sys
import tempfile
from pathlib import Path

from monailabel.main import Main

from ribvert.archive.home import without_login
from ribvert.errors import InputError

ADDRESS = re.compile(r"(?:^|(?<==))https?://.*", re.IGNORECASE)
REFUSAL = re.compile(r"^ribvert\.errors\.\w+: (.*)\s*\Z", re.MULTILINE)


def monailabel() -> None:
    """The `monailabel` command."""
    try:  # upstream logs its arguments
        sys.argv[1:] = [re.sub(ADDRESS, lambda found: without_login(found[0]), word) for word in sys.argv[1:]]
    except InputError as error:
        sys.exit(str(error))
    logging.getLogger("uvicorn.error").addFilter(_without_traceback)
    Main().run()


def _without_traceback(record: logging.LogRecord) -> bool:
    """uvicorn logs a refusal to start as a traceback's text."""
    if refusal := REFUSAL.search(str(record.msg)):
        record.msg, record.args = refusal[1], ()
    return True


def serve(studies: str, *options: str) -> None:
    """Serve from a temporary app folder, because upstream writes its logs into whichever one it is given."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # by default it would skip the folder's removal
    with tempfile.TemporaryDirectory(prefix="ribvert-app-", ignore_cleanup_errors=True) as app:
        Path(app, "main.py").write_text("from ribvert.main import RibvertApp\n", encoding="utf-8")
        sys.argv[1:] = ["start_server", "--app", app, f"--studies={studies}", *options]
        monailabel()
