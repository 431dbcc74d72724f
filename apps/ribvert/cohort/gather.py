"""From the command's arguments, which may be trees and lists, to entries with names of their own."""

import glob
import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from ribvert.cohort.entry import Entry
from ribvert.cohort.tree import entries_under, stem
from ribvert.errors import InputError
from ribvert.formats.results import numbered
from ribvert.formats.tables import read_table

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")  # a workbook is told to become CSV
PATH_COLUMN = ("path", "file", "filename", "file name", "filepath", "file path", "file_path", "image", "scan", "folder")
NOT_IN_NAMES = re.compile(r'[\x00-\x1f/\\<>:"|?*]|^\.')
MAX_NAME_BYTES = 200


def gather(paths: Sequence[Path], out: Path, cohort: bool = False) -> tuple[list[Entry], bool]:
    """The entries, and whether they are a cohort, which a tree or a list makes them."""
    entries: list[Entry] = []
    for path in paths:
        if path.suffix.lower() in LIST_SUFFIXES and path.is_file():
            try:
                entries += _listed(path, out)
                cohort = True
            except InputError as error:
                if len(paths) == 1:
                    raise
                entries.append(Entry(path, fault=str(error)))
        else:
            entries += entries_under(path, out)
    if not cohort and not any(one.chanced_on and not one.excuse for one in entries):
        return entries, False
    return _named(_each_once([replace(one, path=absolute(one.path)) for one in entries])), True


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (keeps a link's name)


def _listed(table: Path, out: Path) -> list[Entry]:
    if not (rows := read_table(table, [PATH_COLUMN], ["id"])):
        raise InputError(f"{table} lists no scans.")
    return [replace(one, id=row.get("id", "")) for row in rows for one in _in_cell(row["path"], table, out)]


def _in_cell(cell: str, table: Path, out: Path) -> list[Entry]:
    if not (cell := cell.strip('"')):
        return [Entry(table, fault="A row of the list has no path.")]
    portable = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111 (leaves an unknown user alone)
    if found := next(_places(cell, portable, table.parent), None):
        return entries_under(found, out)
    if os.name != "nt" and (drive := PureWindowsPath(cell).drive):
        return [
            Entry(table.parent / portable, fault=f"This machine has no {drive}; give paths from the list's folder.")
        ]
    return [Entry(table.parent / portable)]


def _places(cell: str, portable: str, home: Path) -> Iterator[Path]:
    """Where the path exists: from the list's folder or else the working one, and then whatever its letter case.

    macOS spells an accent apart from its letter, and other systems do not.
    """
    spellings = dict.fromkeys([portable, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))])
    exact = (absolute(base / one) for base in (home, Path()) for one in (cell, *spellings))
    yield from (one for one in exact if one.exists())
    for one in (absolute(base / one) for base in (home, Path()) for one in spellings):
        start = next(parent for parent in one.parents if parent.exists() or parent == parent.parent)
        alike = list(start.glob(glob.escape(str(one.relative_to(start))), case_sensitive=False))
        yield from alike if len(alike) == 1 else ()


def _each_once(entries: Sequence[Entry]) -> list[Entry]:
    """For each path and id. What is named is meant, whatever a tree that holds it made of it."""
    meant = {one.path for one in entries if not (one.chanced_on or one.excuse)}
    kept = (one for one in entries if not (one.path in meant and (one.chanced_on or one.excuse)))
    return list({(one.path, one.id): one for one in kept}.values())


def _named(entries: Sequence[Entry]) -> list[Entry]:
    """By id, or else by file name, with the folders that tell apart those that share one."""
    homes = defaultdict(list)
    for one in entries:
        if not (one.id or one.excuse):
            homes[stem(one.path).casefold()].append(one.path.parent.parts)
    shared = {name: _shared_parts(folders) for name, folders in homes.items()}
    taken: set[str] = set()

    def name_of(one: Entry) -> str:
        own = stem(one.path)
        name = _plain(one.id or "_".join((*one.path.parent.parts[shared[own.casefold()] :], own)))
        taken.add((name := next(one for one in numbered(name) if one.casefold() not in taken)).casefold())
        return name

    return [one if one.excuse else replace(one, name=name_of(one)) for one in entries]


def _shared_parts(paths: Sequence[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def _plain(name: str) -> str:
    """A folder's name on any system."""
    name = NOT_IN_NAMES.sub("_", name)
    if len(raw := os.fsencode(name)) <= MAX_NAME_BYTES:
        return name
    return f"{raw[: MAX_NAME_BYTES - 9].decode(errors='ignore')}_{hashlib.sha256(raw).hexdigest()[:8]}"
