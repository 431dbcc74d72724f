"""A collection's masks, on the grid of their scan."""

from contextlib import suppress
from pathlib import Path

import nibabel
import numpy as np

from ribvert.errors import InputError
from ribvert.imaging.geometry import Grid
from ribvert.imaging.lattice import onto
from ribvert.imaging.reader import read_volume
from ribvert.ribs.painted import Painted

SAME_AXES = 0.02  # of a voxel, in each step
HIGHEST = 255


def read_mask(file: Path, grid: Grid) -> Painted:
    """Collections pair voxels by index, so a mask whose header has lost its place is taken as it is stored."""
    try:
        stored, own = read_volume(_placed(file))
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error.__cause__
    if (voxels := onto(stored, own, grid)) is None:
        parallel = np.allclose(own.index_to_index(grid)[:3, :3], np.eye(3), atol=SAME_AXES)
        if own.shape != grid.shape or not (parallel or np.array_equal(np.abs(own.index_to_lps), np.eye(4))):
            raise InputError(f"{file.name} is not on the grid of its scan.")
        voxels = stored
    if voxels.dtype != np.uint8 and not 0 <= voxels.min() <= voxels.max() <= HIGHEST:
        raise InputError(f"{file.name} is no mask: its values run from {voxels.min()} to {voxels.max()}.")
    return Painted.of(np.rint(voxels) if voxels.dtype.kind == "f" else voxels, grid)


def _placed(file: Path) -> Path | nibabel.Nifti1Image:
    """A NIfTI file with no orientation, which the reader refuses, gets the default one."""
    with suppress(Exception):  # the reader says what is wrong with it
        image = nibabel.Nifti1Image.from_filename(file)
        if not (image.header["sform_code"] or image.header["qform_code"]):
            return nibabel.Nifti1Image(image.dataobj, np.eye(4))
    return file


def voxels_by_value(mask: Painted) -> dict[int, np.ndarray]:
    return {value: mask.at[mask.values == value] for value in np.flatnonzero(np.bincount(mask.values)).tolist()}
