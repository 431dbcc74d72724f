"""A collection's files wherever its parts were unpacked, and the cells of its tables."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ribvert.errors import InputError
from ribvert.formats.tables import read_table
from ribvert.studies.origins import SPLITS, Split, strictest

NIFTI = r"\.nii(?:\.gz)?"
Row = dict[str, str]


class Download:
    def __init__(self, folder: Path, but: Path, say: Callable[[str], None]) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder: unpack the collection, and give the folder that holds it.")
        self.folder, self.say = folder.absolute(), say
        self._names: dict[Path, list[str]] = {}
        seen = {but.resolve()}
        for parent, folders, names in self.folder.walk(on_error=self._unreadable, follow_symlinks=True):
            seen.add(parent.resolve())
            folders[:] = sorted(one for one in folders if _is_data(one) and (parent / one).resolve() not in seen)
            self._names[parent] = sorted(filter(_is_data, names))

    def matching(self, pattern: str) -> Iterator[tuple[re.Match[str], Path]]:
        """The files with such a name, in any case."""
        named = re.compile(pattern, re.IGNORECASE)
        for parent, names in self._names.items():
            yield from ((match, parent / name) for name in names if (match := named.fullmatch(name)))

    def one_each[Key](self, found: Iterable[tuple[Key, Path]]) -> dict[Key, Path]:
        """The first file for each key. Any other that is no copy of it is named."""
        files: dict[Key, Path] = {}
        for key, file in found:
            with suppress(OSError):  # which reading it will report
                if (first := files.setdefault(key, file)) != file and not filecmp.cmp(first, file):
                    self.say(f"Passed over {file}, which differs from {first}.")
        return files

    def within(self, folder: Path, stem: str) -> Path | None:
        """The NIfTI file of that name."""
        names = self._names.get(folder, ())
        return next((folder / name for name in (f"{stem}.nii.gz", f"{stem}.nii") if name in names), None)

    def splits(self, table: str, key: str, column: str) -> dict[str, Split | None]:
        """By lower-case key, from every table of this name. One is needed, or test scans might train."""
        if not (files := [file for _, file in self.matching(re.escape(table))]):
            raise InputError(f"{self.folder} has no {table}, which holds the official split: put it there.")
        return {
            name: strictest(split_in(row[column]) for row in rows)
            for name, rows in rows_by(key, files, [column], str.lower).items()
        }

    def _unreadable(self, error: OSError) -> None:
        self.say(f"Passed over {error.filename}: {error.strerror}.")


def rows_by[Key](
    key: str, tables: Iterable[Path], columns: Sequence[str], plain: Callable[[str], Key]
) -> dict[Key, list[Row]]:
    rows = defaultdict(list)
    for row in (row for table in tables for row in read_table(table, [key, *columns])):
        rows[plain(row[key])].append(row)
    return dict(rows)


def split_in(text: str) -> Split | None:
    """From `val`, `Training`, `test secret` and so on."""
    return next((one for one in SPLITS if text.lower().startswith(one[:3])), None)


def whole(row: Row, column: str, allowed: range) -> int:
    match = re.fullmatch(r"'?([+-]?\d{1,9})(?:[.,]0{1,2})?", row[column].replace("\N{MINUS SIGN}", "-"))
    if not match or int(match[1]) not in allowed:
        raise InputError(f"Its {column} is {row[column]!r}, and must be from {allowed[0]} to {allowed[-1]}.")
    return int(match[1])


def _is_data(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))
