"""Taking in the labels of format 1, which was MONAI Label's own: `labels/TAG/NAME.nii.gz`, one for each scan and tag.

Each becomes a version, after those that it replaced. The old files are only read. A label whose scan is away waits
until that is back.
"""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ribvert.atomic import load_json
from ribvert.errors import InputError
from ribvert.journal import timestamp
from ribvert.studies.folder import Studies
from ribvert.studies.labels import FILES, ScanLabels
from ribvert.studies.scans import extension_of
from ribvert.studies.submissions import add_version
from ribvert.studies.understanding import Submission, Understood, understand


def open_studies(folder: str | Path) -> Studies:
    studies = Studies(folder)
    migrate(studies)
    return studies


def migrate(studies: Studies) -> None:
    if not (old := list(_old_labels(studies))):
        return
    studies.scratch.mkdir(exist_ok=True)
    with FileLock(studies.scratch / "migration.lock"):
        places = studies.scans.places()
        done = {
            one.entry.record.get("migrated_from")
            for labels in map(ScanLabels, studies.folder.glob("labels/scans/*@*"))
            for tag in labels.tags()
            for one in labels.versions(tag)
        }
        for tag, name, file in old:
            if name in places and file.relative_to(studies.folder).as_posix() not in done:
                with suppress(InputError):  # the scan cannot be read, or is another one
                    _take_in(studies, tag, name, file)


def _old_labels(studies: Studies) -> Iterator[tuple[str, str, Path]]:
    """Each one's tag, scan and file, oldest first."""
    replaced = [(file.parents[2].name, file) for file in sorted(studies.scratch.glob("replaced/*/*/*/*"))]
    for tag, file in [*replaced, *((file.parent.name, file) for file in sorted(studies.folder.glob("labels/*/*")))]:
        if (extension := extension_of(file.name)) and not file.name.startswith(".") and file.is_file():
            yield tag, file.name[: -len(extension)], file


def _take_in(studies: Studies, tag: str, name: str, file: Path) -> None:
    record, scan_id = load_json(file.with_name(f"{name}.json"), {}), studies.scans.identity(name).scan_id
    if record.get("scan_id", scan_id) != scan_id:
        return
    indexed = load_json(studies.folder / "datastore_v2.json", {}).get("objects", {}).get(name, {}).get("labels", {})
    info, scan = record.get("info") or indexed.get(tag, {}).get("info", {}), studies.scans.read(name)
    by, when = str(info.get("client_id") or "unknown"), timestamp(info.get("ts") or file.stat().st_mtime)
    old = Submission(scan=name, file=file, by=by, tag=tag, label_info=info.get("label_info"))
    with tempfile.TemporaryDirectory(prefix="ribvert-") as scratch:
        try:
            (part,) = understand(studies, old, scan, Path(scratch))
            if part.tag == "fractures":
                raise InputError("Format 1 had no fracture labels.")
            if part.file and not old.label_info:
                part.faults.append("nothing says that its values are ribs")
        except InputError:  # format 1 took any segments, and those stay as they were sent
            part = Understood(f"{tag}_map" if tag in FILES else tag, None, [])
        add_version(studies, old, part, at=when, migrated_from=file.relative_to(studies.folder).as_posix())
