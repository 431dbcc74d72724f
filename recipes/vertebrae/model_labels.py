"""The model-labelled landmarks in `labels/`: an earlier network's output, checked and corrected by a model's eye.

Each entry has `bodies`, an unbroken run from head to foot, and says whether the last is S1. Points are LPS
millimetres for CT, and (column, row) for pictures.
"""

import json
from pathlib import Path

import numpy as np

from ribvert.imaging.geometry import Points

FOLDER = Path(__file__).parent / "labels"


def read_labels(collection: str) -> dict[str, tuple[Points, bool]]:
    entries = json.loads((FOLDER / f"{collection}.json").read_text(encoding="utf-8"))
    return {name: (np.array(entry["bodies"]), entry["ends_in_sacrum"]) for name, entry in entries.items()}
