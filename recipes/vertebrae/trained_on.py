"""Writes whom the recipes train on beside their weights, so that `ribvert evaluate` leaves those patients out."""

import argparse
from pathlib import Path

import spine_mr
from lessons import TEST_FILMS, UNIMAGED
from model_labels import read_labels
from ribvert.atomic import store_json
from ribvert.imaging.reader import read_scan
from ribvert.learning.store import SHIPPED
from ribvert.scoring.exposure import TRAINED_ON
from scans import TRAINING


def patients() -> dict[Path, list[str]]:
    """By the weights' folder, those whose public names tell who they are."""
    unimaged = [Path(name).name for name in UNIMAGED]
    spines = [*read_labels("ct"), *unimaged]
    spines += [f"sub-{name}" for name in spines if name.startswith("verse")]
    spines += [f"spider {int(name.partition('_')[0])}" for name in read_labels("spider")]
    return {
        SHIPPED / "ribs": [*TRAINING, *(name for name in unimaged if not name.startswith("verse"))],
        Path(__file__).parents[1] / "fractures" / "measured": TRAINING,
        SHIPPED / "fractures": [*TRAINING, "LIDC-IDRI-0314"],
        SHIPPED / "vertebrae": sorted(set(spines)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as for training")
    data = parser.parse_args().data
    pictures = [path for one in spine_mr.patients(data)["training"] for path in spine_mr.slices(data, one)]
    pictures += [data / "spine-xray" / f"{name}.jpg" for name in read_labels("films") if name not in TEST_FILMS]
    for folder, names in patients().items():
        files = [
            path
            for name in names
            for path in data.glob(f"*-ct/**/{name}.nii.gz")
            if path.parent.name in ("chest-ct", "images")
        ]
        files += pictures * (folder.name == "vertebrae")
        store_json(
            folder / TRAINED_ON, {"patients": names, "scan_ids": sorted(read_scan(one).fingerprint() for one in files)}
        )


if __name__ == "__main__":
    main()
