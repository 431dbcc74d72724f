"""The history on disk beneath every label and every version of the weights."""

import random
import subprocess
import sys
import time

from ribvert.journal import Journal

WRITER = """
import os, sys
from pathlib import Path
from ribvert.journal import Journal

folder, content = Path(sys.argv[1]), Path(sys.argv[2])
while True:
    print(Journal(folder).append({"by": os.getpid()}, {"content": content}).number, flush=True)
"""


def test_writers_that_are_killed_fifty_times_lose_no_entry_and_leave_none_half_written(tmp_path):
    content, draw, acknowledged = tmp_path / "content", random.Random(0), {}
    content.write_bytes(draw.randbytes(50_000))
    for _ in range(25):
        command = [sys.executable, "-c", WRITER, tmp_path / "journal", content]
        writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        first_lines = [one.stdout.readline() for one in writers]
        time.sleep(draw.uniform(0, 0.02))
        for writer, first in zip(writers, first_lines, strict=True):
            writer.kill()
            with writer:
                for number in map(int, [first, *writer.stdout]):
                    assert acknowledged.setdefault(number, writer.pid) == writer.pid

    entries = {entry.number: entry for entry in Journal(tmp_path / "journal").entries()}
    assert list(entries) == list(range(1, len(entries) + 1))
    assert all(entries[number].record["by"] == pid for number, pid in acknowledged.items())
    assert all((entry.folder / "content").read_bytes() == content.read_bytes() for entry in entries.values())
