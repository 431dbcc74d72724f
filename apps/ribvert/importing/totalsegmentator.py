"""TotalSegmentator: CT of any part of the body, with one mask for each structure."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ribvert.errors import InputError
from ribvert.imaging.scan import Scan
from ribvert.importing.download import NIFTI, Download
from ribvert.importing.masks import read_mask
from ribvert.importing.members import Collection, Made, Member, Part
from ribvert.importing.spines import NO_BODY, spine_label
from ribvert.ribs.names import LABELS, PAIRS
from ribvert.studies.understanding import from_rib_map
from ribvert.vertebrae.levels import LEVELS

RIBS = list(LABELS)[: 2 * PAIRS]
TABLE, MASKS = "meta.csv", "segmentations"
Files = Mapping[str, Path | None]


def members(download: Download) -> Iterator[Member]:
    images = download.one_each((file.parent.name, file) for _, file in download.matching(f"ct{NIFTI}"))
    masked = [file.parents[1] for _, file in download.matching(RIBS[0] + NIFTI) if file.parent.name == MASKS]
    folders = {one.name: one for one in (*masked, *(file.parent for file in images.values()))}
    splits = download.splits(TABLE, "image_id", "split") if folders else {}
    for name, folder in sorted(folders.items()):
        mask = partial(download.within, folder / MASKS)
        ribs = {rib: mask(rib) for rib in RIBS}
        spine = {level: mask(f"vertebrae_{level}") for level in LEVELS if level not in NO_BODY}
        yield Member(
            public_id=name,
            image=images.get(name),
            split=(split := splits.get(name.lower())),
            fault="" if split else f"{TABLE} gives it no split.",
            parts={
                task: Part(found, partial(make, files)) if (found := list(filter(None, files.values()))) else Part()
                for task, make, files in (("ribs", _ribs, ribs), ("vertebrae", _vertebrae, spine))
            },
        )


def _ribs(files: Files, scan: Scan, scratch: Path) -> Made:
    ribs = np.zeros(scan.grid.shape, np.uint8, order="F")
    for name, file in files.items():
        if not file:
            raise InputError(f"Its segmentations lack {name}.nii.gz, so they are not wholly unpacked.")
        ribs[tuple(read_mask(file, scan.grid).at.T)] = LABELS[name]
    return Made(from_rib_map(ribs, scan, scratch)) if ribs.any() else Made()


def _vertebrae(files: Files, scan: Scan, scratch: Path) -> Made:
    voxels = {level: at for level, file in files.items() if file and len(at := read_mask(file, scan.grid).at)}
    return spine_label(voxels, scan, scratch)


TOTALSEGMENTATOR = Collection(
    name="totalsegmentator",
    title="TotalSegmentator",
    credit="TotalSegmentator (Wasserthal et al. 2023), CC BY 4.0",
    example="s0001/ct.nii.gz",
    members=members,
)
