"""ITK's file readers, in a process of their own: a damaged file can crash them, which would end a batch or a server.

As a script, it answers each line of JSON with another, followed by the voxels if they were asked for.
"""

import atexit
import errno
import faulthandler
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import SimpleITK as sitk

PATIENCE_S = 600
STOPPED = (1, -2, -9, -15)  # exit statuses that say nothing of the file, which is worth another try
_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class ItkFile:
    size: list[int]
    spacing: list[float]
    origin: list[float]
    direction: list[float]
    channels: int
    dtype: str  # of one channel
    voxels: NDArray[Any] = field(default_factory=lambda: np.empty(0))  # indexed as SimpleITK does


def read_apart(name: str, image_io: str, voxels: bool = False) -> ItkFile:
    """`name` is absolute. A file that ITK refuses, or that crashes it, raises `RuntimeError`."""
    with _lock:
        if _process(os.getpid()).poll() is not None:
            _process.cache_clear()
        process = _process(os.getpid())
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(json.dumps([name, image_io, voxels]).encode() + b"\n")
            process.stdin.flush()
            header = json.loads(process.stdout.readline())
            if header and voxels:
                header["voxels"] = np.empty(header.pop("shape"), header["dtype"])
                if process.stdout.readinto(header["voxels"].data.cast("B")) < header["voxels"].nbytes:  # type: ignore[attr-defined]
                    raise ValueError("cut short")
        except BaseException as error:  # an interruption too leaves a reply in the pipe
            _end(process)
            _process.cache_clear()
            if not isinstance(error, OSError | ValueError):
                raise
            if process.returncode in STOPPED:
                raise ChildProcessError(errno.ECHILD, "Its reader was stopped, or ran out of memory or time") from error
            header = None
    if not header:
        raise RuntimeError("ITK cannot read the file.")
    return ItkFile(**header)


@cache
def _process(_parent: int) -> subprocess.Popen[bytes]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-P", str(Path(__file__))], **pipes)
    atexit.register(_end, process)
    return process


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _answer(name: str, image_io: str, voxels: bool) -> tuple[dict[str, Any], memoryview]:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(name)
    reader.ReadImageInformation()
    header = {key.lower(): getattr(reader, f"Get{key}")() for key in ("Size", "Spacing", "Origin", "Direction")}
    dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    header |= {"channels": reader.GetNumberOfComponents(), "dtype": dtype.str}
    if not voxels:
        return header, memoryview(b"")
    array = sitk.GetArrayFromImage(reader.Execute())
    return header | {"shape": array.shape, "dtype": array.dtype.str}, array.data


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # what the libraries print is no reply
        for line in sys.stdin.buffer:
            faulthandler.dump_traceback_later(PATIENCE_S, exit=True)
            try:
                header, content = _answer(*json.loads(line))
            except RuntimeError:
                header, content = {}, memoryview(b"")
            faulthandler.cancel_dump_traceback_later()
            replies.writelines([json.dumps(header).encode() + b"\n", content])
            replies.flush()
            del content


if __name__ == "__main__":
    _serve()
