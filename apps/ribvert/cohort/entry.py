"""What a run is to work on, and what became of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

type Status = Literal["done", "failed", "skipped", "waiting"]


@dataclass(frozen=True)
class Entry:
    """A file or a DICOM folder. Only DICOM can hold several scans."""

    path: Path
    name: str = ""  # for its results, if not the path's own
    id: str = ""  # from a list
    fault: str = ""  # why it fails without being read
    excuse: str = ""  # why it is no scan
    chanced_on: bool = False  # in a tree, so it may yet turn out to be no scan
    shallow: bool = False  # its sub-folders are other entries


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Of one scan, which is number `index` of the entry's `count`."""

    entry: Entry
    name: str
    index: int = 0
    count: int = 1
    status: Status = "done"
    cause: str = ""  # unless it is done
    folder: str = ""  # the name of its results' folder
    dicom_file: str = ""  # one of its files, which tells apart the scans of a folder
    warnings: tuple[str, ...] = ()  # about files that were not written
    summary: tuple[str, ...] = ()
    resumed: bool = False
