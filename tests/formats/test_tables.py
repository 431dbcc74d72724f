import csv

import numpy as np
import pytest

from ribvert.errors import InputError
from ribvert.formats.tables import read_table, write_table

PLAIN = "path,id\nMüller/a.nii,007\nb c.nii,\n"
ROWS = [{"path": "Müller/a.nii", "id": "007"}, {"path": "b c.nii", "id": ""}]
SAVED = {
    **{encoding: PLAIN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    **{f"by {one!r}": PLAIN.replace(",", one).encode() for one in (";", "\t", " , ")},
    **{f"ends {one!r}": PLAIN.replace("\n", one).encode() for one in ("\r\n", "\r", "\n\n,\n", ",,\n")},
    "capitals": PLAIN.replace("path,id", "Path, ID").encode(),
    "title": ("sep=;\nOur cohort, 2024;\n\n" + PLAIN.replace(",", ";")).encode(),
    "title with a column's name": ("File,site A\n" + PLAIN).encode(),
    **{f"title {one}": f"{one} cohort\n{PLAIN}".encode() for one in ('"Ribs"', '"Ribs')},
    "short row": PLAIN.removesuffix(",\n").encode(),
    "joined": PLAIN.replace("b c", "path,id\nb c").encode(),
    "synonym": PLAIN.replace("path", "File").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_is_read_however_it_was_saved(tmp_path, form):
    (path := tmp_path / "list.csv").write_bytes(SAVED[form])
    assert read_table(path, [("path", "file"), "id"]) == ROWS


@pytest.mark.parametrize("cell", ["≥65", "≤65", "肋骨", "é"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, cell):
    (path := tmp_path / "list.csv").write_bytes(f"id,path\n{cell},a.png\n".encode())
    assert read_table(path, ["path"]) == [{"id": cell, "path": "a.png"}]


def test_a_comma_does_not_split_the_only_column(tmp_path):
    (path := tmp_path / "list.csv").write_text("path\nDoe, Jane/a.nii\n")
    assert read_table(path, ["path"]) == [{"path": "Doe, Jane/a.nii"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row with a column called 'path'"),
        (b"name,id\na,b\n", "no header row with a column called 'path'"),
        (b"PK\x03\x04", "is a workbook"),
        (b"path,Path\na,b\n", "two columns called 'path'"),
        (b"path,id\na,b\nc,d,e\n", "Line 3 .* more cells"),
        (b'path,id\na,b\n"c,d\ne,f\n', "Line 3 .* quotation mark"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, content, cause):
    (path := tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(path, ["path"])


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    risky = ["=1+1", "+a", "-a", "@a", "007", "1E5", "1-2", "MAR1", "SEPT2", "12:30", "50%", "TRUE", "'007"]
    safe = ["rib_left_5", "T12", "L1", "1a2b", "患者", 'a "b", c', "'a"]
    path = tmp_path / "table.csv"
    write_table(path, ["id", "x", "y"], [{"id": text, "x": np.float32(-1.5), "y": np.nan} for text in risky + safe])
    with path.open(encoding="utf-8-sig", newline="") as file:
        _, *rows = csv.reader(file, quoting=csv.QUOTE_STRINGS)
    assert rows == [[text, -1.5, None] for text in [f"'{one}" for one in risky] + safe]
    assert [row["id"] for row in read_table(path, ["id"])] == risky + safe
