"""The files with which ITK-SNAP shows and edits landmarks."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ribvert.atomic import store
from ribvert.formats.dots import FINE, VALUES
from ribvert.formats.label_map import write_label_map
from ribvert.formats.markups import write_bodies
from ribvert.formats.masks import COLOURS_BY_PLACE, dot_map
from ribvert.imaging.geometry import Points
from ribvert.imaging.scan import Scan

IMAGE, DOTS, DESCRIPTIONS, EXACT = "image.nii.gz", "landmarks.nii.gz", "labels.txt", "exported.mrk.json"


def export_landmarks(scan: Scan, bodies: Mapping[str, Points], folder: Path) -> None:
    """The scan, its dots, a name and colour for each value, and the landmarks finer than a voxel."""
    folder.mkdir(parents=True, exist_ok=True)
    write_label_map(scan.voxels, scan.grid, folder / IMAGE)
    write_label_map(dot_map(bodies, scan.grid, FINE, np.uint16), scan.grid, folder / DOTS)
    write_bodies(bodies, folder / EXACT)
    colours = {name: " ".join(map(str, colour)) for name, colour in COLOURS_BY_PLACE.items()}
    rows = (f'{value} {colours[name]} 1 1 1 "{body} {name}"\n' for (body, name), value in VALUES.items())
    store(folder / DESCRIPTIONS, "".join(['0 0 0 0 0 0 0 "Clear Label"\n', *rows]).encode())
