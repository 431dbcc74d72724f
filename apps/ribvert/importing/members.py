"""What every collection's reader gives: its scans, and how to make our labels of theirs."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from ribvert.imaging.scan import Scan
from ribvert.importing.download import Download
from ribvert.studies.origins import Split
from ribvert.studies.understanding import Understood


@dataclass(frozen=True)
class Made:
    label: Understood | None = None
    truth: Mapping[str, Any] = field(default_factory=dict)  # fields of its `Origin`
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Part:
    """The collection's truth for one task. By default it has none."""

    files: Sequence[Path] = ()
    make: Callable[[Scan, Path], Made] = lambda _scan, _scratch: Made()
    rows: object = None  # what its tables say

    def digests(self) -> list[str]:
        """Of each file's name and content, and of any rows, so a download may be moved, or come again with less."""
        contents = (os.fsencode(file.name) + file.read_bytes() for file in self.files)
        rows = [repr(self.rows).encode()] * bool(self.rows)
        return [hashlib.sha256(one).hexdigest()[:12] for one in chain(contents, rows)]


@dataclass(frozen=True, kw_only=True)
class Member:
    public_id: str
    prefix: str = ""  # of its name in the studies folder
    image: Path | None  # None if it must be there already
    split: Split | None
    patient: str | None = None
    parts: Mapping[str, Part]  # by task
    fault: str = ""  # why it cannot be imported

    @property
    def name(self) -> str:
        return self.prefix + self.public_id


@dataclass(frozen=True, kw_only=True)
class Collection:
    name: str
    title: str
    credit: str
    example: str  # of a file that it has
    members: Callable[[Download], Iterable[Member]]
