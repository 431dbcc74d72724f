"""Files that appear whole or not at all, even if the process is killed or the power fails."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ribvert.errors import DamagedError

PART = ".part"


@contextmanager
def replacing(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Yield a hidden path beside `path` to write to, with its suffix or this one. It then replaces `path`."""
    draft = path.with_name(f".{secrets.token_hex(8)}{suffix or path.suffix.lower()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def store(path: Path, content: bytes | Path) -> None:
    """Put these bytes, or a copy of this file, on the disk itself."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, PART) as draft, draft.open("wb") as file:
        if isinstance(content, Path):
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)
        else:
            file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)


def store_json(path: Path, content: Any) -> None:
    store(path, (json.dumps(content, indent=1) + "\n").encode())


def load_json(path: Path, missing: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return missing
    except ValueError as error:
        raise DamagedError(f"{path} is not valid JSON: mend it, or restore it from a backup.") from error


def sync_folder(folder: Path) -> None:
    """Make a rename last. Windows has no call for it."""
    if os.name != "nt":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
