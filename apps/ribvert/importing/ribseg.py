"""RibSeg v2: rib masks and centrelines for RibFrac's scans."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ribvert.errors import InputError
from ribvert.imaging.geometry import Points, X
from ribvert.imaging.scan import Scan
from ribvert.importing.download import NIFTI, Download
from ribvert.importing.masks import read_mask, voxels_by_value
from ribvert.importing.members import Collection, Made, Member, Part
from ribvert.importing.ribfrac import IMAGES, RIBFRAC, member, numbered
from ribvert.ribs.names import LABELS, PAIRS
from ribvert.ribs.painted import Painted
from ribvert.studies.origins import CENTRELINES
from ribvert.studies.understanding import from_rib_map

UNFINISHED = (452, 462, 471, 485, 487, 490)
ON_RIB_MM = 5.0


def members(download: Download) -> Iterator[Member]:
    images, lines = numbered(download, IMAGES), numbered(download, r"\.npz")
    for number, mask in sorted(numbered(download, rf"-rib-seg{NIFTI}").items()):
        part = Part([mask, *filter(None, [lines.get(number)])], partial(_ribs, mask, lines.get(number), number))
        yield member(number, images.get(number), "ribs", part)


def _ribs(mask_file: Path, lines_file: Path | None, number: int, scan: Scan, scratch: Path) -> Made:
    mask = read_mask(mask_file, scan.grid)
    if not 0 < mask.values.max(initial=0) <= 2 * PAIRS:
        raise InputError(f"{mask_file.name} must hold ribs from 1 to {2 * PAIRS}.")
    if mask.values.max() == 1:
        raise InputError(f"{mask_file.name} has one value for all ribs, as RibSeg v1 has: v2 is needed.")
    ours = _our_values(mask)
    mask = replace(mask, values=ours[mask.values])
    label = from_rib_map(mask.label_map(), scan, scratch)
    label.faults.extend(["RibSeg leaves some of its ribs unlabelled"] * (number in UNFINISHED))
    if not lines_file:
        return Made(label)
    if not (lines := _centrelines(lines_file, mask, ours)):
        return Made(label, notes=[f"the centrelines in {lines_file.name} do not lie on its ribs, and are left out"])
    np.savez_compressed(scratch / CENTRELINES, allow_pickle=False, **lines)
    return Made(label, {"centrelines_file": scratch / CENTRELINES})


def _our_values(mask: Painted) -> np.ndarray:
    """By theirs. Which dozen is the left one is told by where they lie; with one alone, by the scan's middle."""
    middle = mask.grid.corners()[:, X].mean()
    halves = (mask.points[own, X] for own in (mask.values <= PAIRS, mask.values > PAIRS))
    first, second = (one.mean() if len(one) else middle for one in halves)
    return np.array([0, *np.roll(np.arange(1, 2 * PAIRS + 1), 0 if first > second else PAIRS)], np.uint8)


def _centrelines(file: Path, mask: Painted, ours: np.ndarray) -> dict[str, Points]:
    """A row of zeros stands for a rib that is not there."""
    with np.load(file) as stored:
        rows = stored.get("cl", np.empty(0))
    if rows.ndim != 3 or rows.shape[::2] != (2 * PAIRS, 3):
        raise InputError(f"{file.name} must hold `cl`, with a row of points for each of {2 * PAIRS} ribs.")
    voxels, names = voxels_by_value(mask), {value: name for name, value in LABELS.items()}
    lines = {
        value: mask.grid.to_mm(row).round(2)
        for value, row in zip(ours[1:].tolist(), rows, strict=True)
        if value in voxels and np.isfinite(row).all() and np.ptp(row, axis=0).any()
    }
    gaps = [np.median(KDTree(mask.grid.to_mm(voxels[value][::5])).query(line)[0]) for value, line in lines.items()]
    return {names[value]: line for value, line in lines.items()} if gaps and np.median(gaps) < ON_RIB_MM else {}


RIBSEG = Collection(
    name="ribseg",
    title="RibSeg v2",
    credit=f"RibSeg v2 (Jin et al. 2023), on the scans of {RIBFRAC.credit}",
    example="RibFrac1-rib-seg.nii.gz",
    members=members,
)
