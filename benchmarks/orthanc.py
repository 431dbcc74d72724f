"""Runs Debian's Orthanc for the length of a block. The tests use it too.

It listens on every interface, so whoever starts it must first have entered a network that has only loopback.
"""

import io
import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import pydicom
import requests
from pydicom.dataset import Dataset

PROGRAM = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
PORT, LOGIN = 8042, ("reader", "pass word")


def is_isolated() -> bool:
    return all(name == "lo" for _, name in socket.if_nameindex())


class Orthanc:
    url = f"http://127.0.0.1:{PORT}/dicom-web"

    def __init__(self, folder: Path) -> None:
        if not is_isolated():
            sys.exit("Orthanc would listen on this machine's network: run this as `make test` does.")
        settings = {
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "storage"),
            "Plugins": [str(PLUGIN)],
            "HttpPort": PORT,
            "DicomServerEnabled": False,
            "AuthenticationEnabled": True,
            "RegisteredUsers": dict([LOGIN]),
            "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._settings = folder / "orthanc.json"
        self._settings.write_text(json.dumps(settings), encoding="utf-8")

    def __enter__(self) -> Self:
        with self._settings.with_suffix(".log").open("ab") as log:
            self._process = subprocess.Popen([PROGRAM, self._settings], stdout=log, stderr=log)
        while self._process.poll() is None:
            with suppress(requests.ConnectionError):
                self.ask("GET", "system")
                return self
            time.sleep(0.1)
        raise RuntimeError(self._settings.with_suffix(".log").read_text(encoding="utf-8"))

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    def ask(self, method: str, path: str, **options: Any) -> requests.Response:
        """Through its own interface, and so not as ribvert does."""
        reply = requests.request(method, f"http://127.0.0.1:{PORT}/{path}", auth=LOGIN, **options)
        reply.raise_for_status()
        return reply

    def add(self, instances: Iterable[Path | Dataset]) -> None:
        for one in instances:
            self.ask("POST", "instances", data=one.read_bytes() if isinstance(one, Path) else encoded(one))

    def instances(self, **query: str) -> list[Dataset]:
        found = self.ask("POST", "tools/find", json={"Level": "Instance", "Query": query}).json()
        return [pydicom.dcmread(io.BytesIO(self.ask("GET", f"instances/{one}/file").content)) for one in found]


def encoded(dataset: Dataset) -> bytes:
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
