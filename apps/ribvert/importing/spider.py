"""SPIDER: sagittal lumbar MR, with masks that count upwards from L5."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ribvert.imaging.scan import Scan
from ribvert.importing.download import Download
from ribvert.importing.masks import read_mask, voxels_by_value
from ribvert.importing.members import Collection, Made, Member, Part
from ribvert.importing.spines import spine_label
from ribvert.vertebrae.levels import LEVELS, S1

TABLE = "overview.csv"


def members(download: Download) -> Iterator[Member]:
    found = [(file.parent.name.lower(), match[1], file) for match, file in download.matching(r"(\d+_t[12]\w*)\.mha")]
    images, masks = (
        download.one_each((name, file) for folder, name, file in found if folder == kind)
        for kind in ("images", "masks")
    )
    splits = download.splits(TABLE, "new_file_name", "subset") if images or masks else {}
    for name in sorted({*images, *masks}):
        yield Member(
            public_id=name,
            prefix="spider_",
            image=images.get(name),
            split=(split := splits.get(name.lower())),
            fault="" if split else f"{TABLE} gives it no subset.",
            patient=name.partition("_")[0],
            parts={"vertebrae": Part([mask], partial(_vertebrae, mask)) if (mask := masks.get(name)) else Part()},
        )


def _vertebrae(mask: Path, scan: Scan, scratch: Path) -> Made:
    """Values from 100 are the canal, vertebrae that are partly in view, and discs."""
    voxels = voxels_by_value(read_mask(mask, scan.grid))
    return spine_label({LEVELS[S1 - value]: voxels[value] for value in reversed(voxels) if value <= S1}, scan, scratch)


SPIDER = Collection(
    name="spider",
    title="SPIDER",
    credit="SPIDER (van der Graaf et al. 2024), CC BY 4.0",
    example="images/1_t1.mha",
    members=members,
)
