"""Seeded CT phantoms with known answers. `python sample_data/phantoms.py DIR` writes a chest, a spine and a slice."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from ribvert.formats.label_map import write_label_map
from ribvert.phantoms.chest import ChestPhantom, chest_phantom
from ribvert.phantoms.spine import SpinePhantom, spine_phantom

__all__ = ["ChestPhantom", "SpinePhantom", "chest_phantom", "spine_phantom", "write_samples"]


def write_samples(folder: Path) -> None:
    """Write the images alone, since a server would take a truth file for another scan. Existing files stay."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in (("phantom_chest.nii.gz", chest_phantom), ("phantom_spine.nii.gz", spine_phantom)):
        if not (folder / name).exists():
            scan = draw().scan
            write_label_map(scan.voxels, scan.grid, folder / name)
    if not (picture := folder / "phantom_slice.png").exists():
        voxels = spine_phantom(spacing_mm=(6, 0.6, 0.6), wedges={"L2": 0.3}).scan.voxels
        grey = np.interp(voxels[len(voxels) // 2].T[::-1], (-250, 1000), (0, 255))
        Image.fromarray(grey.astype(np.uint8)).save(picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a chest and a spine CT phantom, and a sagittal slice.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    write_samples(parser.parse_args().folder)
