"""The scans of a studies folder that is tied to an archive: its own files, and each series by its UID."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ribvert.archive.catalogue import Catalogue, Listed
from ribvert.archive.client import Archive, hurried
from ribvert.atomic import PART
from ribvert.errors import ArchiveError, NotFoundError, SeriesError
from ribvert.imaging.dicom.picture import Picture
from ribvert.imaging.dicom.series import Series
from ribvert.imaging.reader import list_scans
from ribvert.studies.scans import Place, Scans, digest

FETCHED_KEPT = 30  # beside the labelled ones, which an archive may purge


class ArchiveScans(Scans):
    """Listing never waits for the archive, except for the first time. A series is fetched when it is read."""

    def __init__(self, folder: Path, cache: Path, address: str, labelled: Callable[[], Iterable[str]]) -> None:
        super().__init__(folder, cache)
        self.archive, self._labelled = Archive(address), labelled
        self.catalogue = Catalogue(self.archive, cache / "catalogue.json")

    def refresh(self) -> None:
        self.catalogue.refresh(also=self._labelled())

    def places(self, thorough: bool = False) -> dict[str, Place]:
        if thorough and not self.catalogue.is_listed:
            self.refresh()
        listed = self.catalogue.series.values()
        return super().places(thorough) | {one.uid: self._place_of(one) for one in listed if one.is_scan}

    def place(self, name: str) -> Place:
        if listed := self.catalogue.series.get(name):
            return self._place_of(listed)
        with suppress(NotFoundError):
            return super().place(name)
        if listed := self.catalogue.find(name):
            return self._place_of(listed)
        raise NotFoundError(f"The archive has no series with the UID {name!r}.")

    def fetch(self, name: str) -> None:
        """Images may have come in since the listing. If the archive is down, what was fetched before will do."""
        if (place := self.place(name)).series:
            if place.is_here:
                with suppress(ArchiveError), hurried():
                    self.catalogue.find(name)
            else:
                self.catalogue.find(name)
            self._download(self.place(name))

    def source(self, name: str, place: Place) -> Path | Series | Picture:
        """Of several stacks or echoes in one series, the longest."""
        if not place.series:
            return super().source(name, place)
        self._download(place)
        return max(
            (one for _, one in list_scans(place.path)),
            key=lambda one: (len(one.slices), one.dixon != "fat") if isinstance(one, Series) else (0, False),
        )

    def _place_of(self, series: Listed) -> Place:
        stamp = f"{series.instances} instances"
        return Place(self._cache / "series" / digest(series.uid + stamp), stamp, series)

    def _download(self, place: Place) -> None:
        assert place.series
        home = place.path.parent
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._cache / "locks" / place.path.name):
            if place.is_here:
                os.utime(place.path)
                return
            listed = self.catalogue.series
            labelled = {self._place_of(listed[uid]).path for uid in self._labelled() if uid in listed}
            for old in sorted(set(home.glob("[!.]*")) - labelled, key=os.path.getmtime)[:-FETCHED_KEPT]:
                shutil.rmtree(old, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix=".", suffix=PART, dir=home) as scratch:
                (draft := Path(scratch, "series")).mkdir()
                count = self.archive.download(place.series.study, place.series.uid, draft)
                # Some archives count an instance twice if it was sent to them twice.
                if count < place.series.instances and count < (wanted := len(self.catalogue.instances(place.series))):
                    raise SeriesError(f"The archive sent {count} of the series' {wanted} images.")
                draft.rename(place.path)
