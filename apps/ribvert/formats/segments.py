"""Reading a label map that a client made: onto its scan's own grid, and from segment names to our values."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ribvert.errors import InputError
from ribvert.formats.scene import words
from ribvert.imaging.geometry import Grid
from ribvert.imaging.lattice import onto
from ribvert.imaging.reader import read_volume
from ribvert.imaging.streams import read_fields
from ribvert.ribs.names import LABELS

MAX_VALUE = 65_535
NOT_RIBS = ("background", "foreground_scribbles", "background_scribbles")  # the plugin's own segments


def read_label_map(path: Path, grid: Grid, part: bool = False) -> NDArray[np.unsignedinteger[Any]]:
    """Whole numbers on `grid`. With `part`, the file may cover less than all of it."""
    voxels = onto(*read_volume(path), grid, part)
    if voxels is None:
        raise InputError("The label map is not on the grid of its scan.")
    low, high = voxels.min(), voxels.max()
    if not 0 <= low <= high <= MAX_VALUE or (voxels.dtype.kind == "f" and (voxels % 1).any()):
        raise InputError(f"A label map holds whole numbers from 0 to {MAX_VALUE}, and this has {low} to {high}.")
    return voxels.astype(np.min_scalar_type(int(high)), copy=False)


def read_ribs(path: Path, grid: Grid, label_info: Any) -> NDArray[np.uint8]:
    """A voxel's value is its segment's position in `label_info`, from 1. With no segments listed, values are ours."""
    in_header = _names_in_header(path)
    names = in_header or _names_by_position(label_info) or {value: name for name, value in LABELS.items()}
    voxels = read_label_map(path, grid, part=bool(in_header))
    painted = voxels > 0
    present, owners = np.unique(voxels[painted], return_inverse=True)
    ribs = np.zeros_like(voxels, dtype=np.uint8)
    ribs[painted] = np.array([_value(int(one), names) for one in present], np.uint8)[owners]
    return ribs


def _value(given: int, names: Mapping[int, str]) -> int:
    if given not in names:
        raise InputError(f"The label map holds the value {given}, but names only {len(names)} segments.")
    name = re.sub(r"_0(?=\d$)", "_", words(names[given]))
    if name not in LABELS and name not in NOT_RIBS:
        raise InputError(f"The segment {names[given]!r} is no rib: name it as 'rib_left_5', or delete it.")
    return LABELS.get(name, 0)


def _names_by_position(label_info: Any) -> dict[int, str]:
    """The plugin's `idx` also counts the segments that it skips, so it is not the voxels' value."""
    listed = label_info or []
    if not isinstance(listed, list) or not all(isinstance(one, dict) and "name" in one for one in listed):
        raise InputError('label_info must be a list of segments, each with a "name".')
    return {position: str(one["name"]) for position, one in enumerate(listed, start=1)}


def _names_in_header(path: Path) -> dict[int, str]:
    """Slicer's own `.seg.nrrd` names its segments."""
    if path.suffix.lower() != ".nrrd":
        return {}
    with path.open("rb") as file:
        fields = read_fields(file, separator=":=", last="")
    segments = [key.removesuffix("_name") for key in fields if re.fullmatch(r"segment\d+_name", key)]
    if any(fields.get(f"{one}_layer", "0") != "0" for one in segments):
        raise InputError("Some segments overlap, or lie in separate layers: save them as one label map.")
    values = (fields.get(f"{one}_labelvalue", "") for one in segments)
    return {int(value): fields[f"{one}_name"] for one, value in zip(segments, values, strict=True) if value.isdecimal()}
