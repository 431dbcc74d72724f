"""Who may log in to a studies folder's server."""

import functools
import hashlib
import hmac
import secrets
from pathlib import Path

from filelock import FileLock

from ribvert.atomic import load_json, store_json
from ribvert.errors import InputError, NotFoundError

FILE = "users.json"
SHORTEST_PASSWORD, LONGEST_NAME = 10, 60
COST = {"n": 1 << 15, "r": 8, "p": 1, "maxmem": 1 << 26}


class Users:
    """The file has each name's salt and scrypt hash. A running server follows changes to it."""

    def __init__(self, folder: Path) -> None:
        self._file, self._lock = folder / FILE, FileLock(folder / ".ribvert" / "locks" / "users")
        self._passed = functools.lru_cache(256)(_check)  # a viewer sends its login with every image

    @property
    def are_required(self) -> bool:
        """Removing the last of them lets nobody in, and not everybody."""
        return self._file.exists()

    def names(self) -> list[str]:
        return sorted(load_json(self._file, {}))

    def add(self, name: str, password: str) -> None:
        if not (name.isprintable() and name == name.strip() and 0 < len(name) <= LONGEST_NAME) or ":" in name:
            raise InputError(f"A user's name must be 1 to {LONGEST_NAME} characters, with no colon.")
        if len(password) < SHORTEST_PASSWORD:
            raise InputError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
        salt = secrets.token_hex(16)
        with self._lock:
            self._store(load_json(self._file, {}) | {name: {"salt": salt, "scrypt": _hashed(password, salt)}})

    def remove(self, name: str) -> None:
        with self._lock:
            if (users := load_json(self._file, {})).pop(name, None) is None:
                raise NotFoundError(f"There is no user called {name!r}.")
            self._store(users)

    def admits(self, name: str, password: str) -> bool:
        """An unknown name takes as long as a wrong password."""
        own = load_json(self._file, {}).get(name, {"salt": "", "scrypt": ""})
        try:
            self._passed(password, own["salt"], own["scrypt"])
        except PermissionError:
            return False
        return True

    def _store(self, users: dict[str, dict[str, str]]) -> None:
        store_json(self._file, users)
        self._file.chmod(0o600)


def _check(password: str, salt: str, hashed: str) -> None:
    """It raises, so that only a right password is remembered."""
    if not hmac.compare_digest(_hashed(password, salt), hashed):
        raise PermissionError


def _hashed(password: str, salt: str) -> str:
    return hashlib.scrypt(password.encode(errors="surrogatepass"), salt=salt.encode(), **COST).hex()
