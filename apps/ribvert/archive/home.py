"""From an archive's address to the studies folder that keeps its labels and weights."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platformdirs import user_data_path

from ribvert.atomic import load_json, store_json
from ribvert.errors import InputError

ADDRESS_FILE = "archive.json"


def is_address(studies: str | os.PathLike[str]) -> bool:
    return str(studies).lower().startswith(("http://", "https://"))


def without_login(address: str) -> str:
    """A name and password in it move to the environment, so that they are neither logged nor stored."""
    try:
        parts = urlsplit(address)
        is_whole = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or "@" in parts.path)
    except ValueError:
        is_whole = False
    if not is_whole:
        raise InputError(
            "The archive's address must be its DICOMweb root, such as http://localhost:8042/dicom-web, "
            "with any sign in a password percent-encoded."
        )
    if parts.username:
        os.environ["RIBVERT_DICOMWEB_USERNAME"] = unquote(parts.username)
        os.environ["RIBVERT_DICOMWEB_PASSWORD"] = unquote(parts.password or "")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")


def folder_of(studies: str | os.PathLike[str]) -> Path:
    """A folder is itself. An archive's is among the user's data, and not in a cache, which may be cleared."""
    if not is_address(studies):
        return Path(studies)
    name = re.sub(r"[^a-z0-9.]+", "-", without_login(str(studies)).lower().partition("://")[2])
    return user_data_path("ribvert", appauthor=False) / name


def tie(folder: Path, address: str) -> None:
    """From now on the folder's scans include the archive's, for the commands too."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        store_json(folder / ADDRESS_FILE, {"url": without_login(address)})
    except OSError as error:
        raise InputError(f"The folder {folder}, for the archive's labels, cannot be used: {error.strerror}.") from error


def address_of(folder: Path) -> str | None:
    address: str | None = load_json(folder / ADDRESS_FILE, {}).get("url")
    return address
