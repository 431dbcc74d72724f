"""Telling from a glance at each file that a series is too large, as parsing thousands of headers takes seconds.

A file that the glance makes nothing of is parsed like any other, and its series measured then.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ribvert.imaging.dicom.containers import File
from ribvert.imaging.dicom.files import DAMAGE
from ribvert.imaging.scan import volume_excess

GLANCE_BYTES = 1 << 13
FEWEST_SLICES = 50  # fewer are quick to parse
# Each is a little-endian tag, four bytes of type and length, and the value.
SERIES_UID = re.compile(rb"\x20\x00\x0e\x00.{4}([\d.]+)", re.DOTALL)
POSITION_AND_AXES = re.compile(rb"\x20\x00\x32\x00.{4}([^\0]+)\x00?\x20\x00\x37\x00.{4}([-+.\deE\\]+)", re.DOTALL)
ROWS_AND_COLUMNS = re.compile(rb"\x28\x00\x10\x00.{4}(..)\x28\x00\x11\x00.{4}(..)", re.DOTALL)


def worth_parsing(files: Sequence[File]) -> list[tuple[File, str | None]]:
    """Of a series past the limits only one file is kept, with the reason."""
    stacks: dict[tuple[bytes, ...], list[tuple[File, bytes]]] = defaultdict(list)
    for file in files if len(files) >= FEWEST_SLICES else ():
        with suppress(*DAMAGE), file.open("rb") as stream:
            start = stream.read(GLANCE_BYTES)
            if (place := POSITION_AND_AXES.search(start)) and (size := ROWS_AND_COLUMNS.search(start, place.end())):
                key = (size[2], size[1], place[2], *SERIES_UID.findall(start, 0, place.start()))
                stacks[key].append((file, place[1]))
    reasons: dict[File, str] = {}
    dropped: set[File] = set()
    for key, stack in stacks.items():
        count = len({position for _, position in stack})
        sizes = (int.from_bytes(key[0], "little"), int.from_bytes(key[1], "little"), count)
        if count >= FEWEST_SLICES and (reason := volume_excess(sizes)):
            reasons[stack[0][0]] = reason
            dropped.update(file for file, _ in stack[1:])
    return [(file, reasons.get(file)) for file in files if file not in dropped]
