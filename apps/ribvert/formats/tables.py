"""CSV tables, read as spreadsheets save them and written so that spreadsheets change nothing."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path

lazy from charset_normalizer import from_bytes

from ribvert.atomic import store
from ribvert.errors import InputError

ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "cp1252"]
DELIMITERS = ",;\t|"
TITLE_LINES = 20
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how .xlsx and .ods, and .xls, start
MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
NUMBER = rf"(?=.*\d)([\W\d]|(?<=[\d.])[et]|[ap]m|({MONTH})[a-z]{{0,6}})++"
# What a spreadsheet would take for a formula, a truth value, a number, a date or a time.
MISREAD = re.compile(rf"['\s]*([=+\-@#].*|true|false|{NUMBER})", re.IGNORECASE | re.DOTALL)
type Column = str | tuple[str, ...]  # a name, or a name and others that mean the same
Lines = list[tuple[int, list[str]]]


def read_table(path: Path, required_columns: Iterable[Column], optional: Sequence[str] = ()) -> list[dict[str, str]]:
    """The rows below the one that has these columns, by lower-case column name. Cells are stripped."""
    text = _text(path)
    required = [[name.lower() for name in ([one] if isinstance(one, str) else one)] for one in required_columns]
    readings, fault = [], None
    for delimiter in DELIMITERS:
        lines, is_whole = _lines(text, delimiter, required)
        if (table := _table(lines, required, optional)) and is_whole:
            readings.append(table)
        elif table:
            fault = fault or f"Line {lines[-1][0] + 1} of {path} has a quotation mark that does not end its cell."
    if not readings:
        wanted = " and ".join(f"a column called {' or '.join(map(repr, names))}" for names in required)
        raise InputError(fault or f"{path} has no header row with {wanted or 'names'}.")

    header, lines = max(readings, key=lambda one: (len(one[0]), -len(_overlong(*one))))
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns called {twice[0]!r}.")
    if overlong := _overlong(header, lines):
        raise InputError(f"Line {overlong[0]} of {path} has more cells than the header; put its text in quotes.")
    return [
        {name: _unguarded(cell) for name, cell in zip(header, row + [""] * len(header), strict=False) if name}
        for _, row in lines
    ]


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object] | Sequence[object]]) -> None:
    """A row is its cells, in order or by column. None and NaN are empty.

    Text that a spreadsheet would compute or convert gets a leading apostrophe, which `read_table` takes off again.
    """
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
    writer.writerow(map(_guarded, columns))
    writer.writerows(map(_guarded, map(row.get, columns) if isinstance(row, Mapping) else row) for row in rows)
    text = out.getvalue()  # Excel needs the byte-order mark for anything but ASCII
    store(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))


def _text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if content.startswith(WORKBOOKS):
        raise InputError(f"{path} is a workbook; save it as CSV.")
    if not (readings := from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)):
        raise InputError(f"{path} is not text; save it as CSV in UTF-8.")
    return str(max(readings, key=lambda one: one.encoding == "utf_8"))  # other text is not valid UTF-8 by chance


def _lines(text: str, delimiter: str, required: Sequence[Sequence[str]]) -> tuple[Lines, bool]:
    """The rows up to any stray quotation mark below the header, and whether those are all. A title may have one."""
    source = io.StringIO(text, newline="").readlines()
    while True:
        reader, lines = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True), Lines()
        try:
            lines.extend((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        except csv.Error:
            if (at := lines[-1][0] if lines else 0) >= TITLE_LINES or _table(lines, required):
                return lines, False
            source[at] = "\n"
        else:
            return lines, True


def _table(
    lines: Lines, required: Sequence[Sequence[str]], optional: Sequence[str] = ()
) -> tuple[list[str], Lines] | None:
    """The header and the rows below it, without empty rows and repeats of the header.

    A title may hold a word such as `folder`, so of the rows that could be the header, the plainest is.
    """
    lines, plain = [(number, row) for number, row in lines if any(row)], {*optional, *(own[0] for own in required)}
    rows = ([_unguarded(cell).lower() for cell in row] for _, row in lines)
    fitting = [(at, row) for at, row in enumerate(rows) if all(set(names) & set(row) for names in required)]
    if not fitting:
        return None
    at, header = max(fitting, key=lambda one: len(plain & set(one[1])))
    found = {next(name for name in names if name in header): names[0] for names in required}
    return [found.get(name, name) for name in header], [one for one in lines[at:] if one[1] != lines[at][1]]


def _overlong(header: Sequence[str], lines: Lines) -> list[int]:
    return [number for number, row in lines if any(row[len(header) :])]


def _guarded(cell: object) -> object:
    if isinstance(cell, Real):
        return None if math.isnan(cell) else cell
    return cell if cell is None else f"'{cell}" if MISREAD.fullmatch(str(cell)) else str(cell)


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if MISREAD.fullmatch(cell) else cell
