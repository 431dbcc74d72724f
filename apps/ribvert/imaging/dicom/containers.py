"""The files in a folder or a zip, up to limits that are checked before any of them is opened."""

import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from ribvert.errors import InputError

MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 16 * 10**9
MAX_LISTING_BYTES = 300 * MAX_FILES
ENTRY_MARK = b"PK\x01\x02"
END_RECORD_BYTES = 1 << 17  # with the longest comment
DEFLATE64 = 9  # what Windows uses for an archive past 2 GB


@dataclass(frozen=True)
class Member:
    """A file in a zip. It is read in place, so its name is never a path on the disk."""

    archive: zipfile.ZipFile
    at: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.at).name

    def open(self, _mode: Literal["rb"]) -> IO[bytes]:
        return self.archive.open(self.at)


type File = Path | Member


def size_of(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.archive.getinfo(file.at).file_size


def files_in(path: Path) -> list[File]:
    """Every file under a folder or in a zip, or else the file itself."""
    if path.is_dir():
        return _in_folder(path)
    if path.suffix.lower() != ".zip":
        return [path]
    try:
        _check_listing(path)
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, UnicodeError, NotImplementedError) as error:
        raise InputError("The zip archive is cut short or damaged.") from error
    members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise InputError("The zip archive needs a password; unpack it first.")
    if any(member.compress_type == DEFLATE64 for member in members):
        raise InputError("The zip archive is compressed with Deflate64; unpack it first.")
    if (unpacked := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The zip archive unpacks to {unpacked / 1e9:,.1f} GB, past the limit of {MAX_UNPACKED_BYTES // 10**9} GB."
        )
    return [Member(archive, at) for at in sorted(member.filename for member in members if not member.is_dir())]


def _in_folder(path: Path) -> list[File]:
    listed, count = [], 0
    for folder, _, names in path.walk():
        listed.append((folder, names))
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"The folder is past the limit of {MAX_FILES:,} files; give one study at a time.")
    return [file for file in sorted(folder / name for folder, names in listed for name in names) if file.is_file()]


def _check_listing(path: Path) -> None:
    """`ZipFile` parses every entry of the listing as it opens, whatever count the archive states."""
    with path.open("rb") as file:
        if not (end := zipfile._EndRecData(file)):  # type: ignore[attr-defined]
            raise zipfile.BadZipFile
        listing_bytes = end[zipfile._ECD_SIZE]  # type: ignore[attr-defined]
        file.seek(max(size_of(path) - listing_bytes - END_RECORD_BYTES, 0))
        if listing_bytes > MAX_LISTING_BYTES or file.read().count(ENTRY_MARK) > MAX_FILES:
            raise InputError(f"The zip archive is past the limit of {MAX_FILES:,} files; give one study at a time.")
