"""Runs a real server for the length of a block. The tests use it too."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

START_LIMIT_S = 300


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    listeners: list[tuple[str, int]]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.listeners[0][1]}"


@contextmanager
def live_server(command: Sequence[str | Path], log: Path, **popen: Any) -> Iterator[Server]:
    """Start `command` on a free port, and wait until it listens."""
    with log.open("wb") as output:
        process = subprocess.Popen([*command, "--port", "0"], stdout=output, stderr=subprocess.STDOUT, **popen)
    try:
        deadline = time.monotonic() + START_LIMIT_S
        while not (listeners := _listeners(process.pid)):
            time.sleep(0.2)
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{log.read_text(encoding='utf-8')}")
        yield Server(process, listeners)
    finally:
        process.terminate()
        process.wait()


def _listeners(pid: int) -> list[tuple[str, int]]:
    connections = psutil.Process(pid).net_connections()
    return [(each.laddr.ip, each.laddr.port) for each in connections if each.status == psutil.CONN_LISTEN]
