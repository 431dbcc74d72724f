"""From a picture or a volume to named and measured vertebrae."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ribvert.imaging.padding import trimmed, unpadded
from ribvert.imaging.picture import finite, in_own_units
from ribvert.imaging.scan import Scan
from ribvert.learning.store import SHIPPED
from ribvert.ribs.cage import Rib
from ribvert.vertebrae.edges import landmarks_in_view
from ribvert.vertebrae.finding import SpineFindings, Vertebra
from ribvert.vertebrae.grading import deformities
from ribvert.vertebrae.in_picture import find_in_picture
from ribvert.vertebrae.in_volume import find_in_volume
from ribvert.vertebrae.landmarks import depth
from ribvert.vertebrae.levels import name_levels, places, shifted_level
from ribvert.vertebrae.measuring import Measured
from ribvert.vertebrae.model import VertebraModel
from ribvert.vertebrae.morphometry import lordosis_degrees
from ribvert.vertebrae.scaling import display_limits, without_strays

NOTHING = SpineFindings(warnings=("No vertebral bodies were found; they need a sagittal or lateral view.",))


@functools.lru_cache(2)
def stored_model(folder: Path) -> VertebraModel:
    """For a folder whose weights never change."""
    return VertebraModel(folder)


def shipped_model() -> VertebraModel:
    return stored_model(SHIPPED / "vertebrae")


def find_vertebrae(
    scan: Scan,
    *,
    is_ct: bool = False,
    ribs: Iterable[Rib] = (),
    model: VertebraModel | None = None,
    shift: int = 0,
    top: str | None = None,
) -> SpineFindings:
    """`is_ct` says that the values are Hounsfield units. Numbered `ribs`, which are read last, name the bodies.

    Bodies with no levels are counted from `top`, if that is given. Each level is then moved `shift` down the spine. A
    body that either takes past S1 is left out.
    """
    scan = unpadded(scan) if is_ct and not scan.is_picture else scan
    model, scan = model or shipped_model(), trimmed(without_strays(in_own_units(finite(scan)), is_ct))
    limits = display_limits(scan, is_ct)
    found = find_in_picture(scan, limits, model) if scan.is_picture else find_in_volume(scan, limits, is_ct, model)
    return _described(found, scan, is_ct, tuple(ribs), shift, top) if found and found.scores else NOTHING


def _described(
    found: Measured, scan: Scan, is_ct: bool, ribs: Sequence[Rib], shift: int, top: str | None
) -> SpineFindings:
    bodies, in_view = found.landmarks, landmarks_in_view(found.landmarks, scan, is_ct)
    levels, warnings = name_levels(bodies, found.ends_in_sacrum, ribs)
    place, seen, named = places(bodies), in_view.all(axis=1), [bool(level) for level in levels]
    if top and not any(named):
        levels, named = [shifted_level(top, steps) for steps in place - place[seen.argmax()]], [True] * len(named)
    levels = [shifted_level(level, shift) for level in levels]
    whole = np.flatnonzero(seen & [bool(level) or not had for level, had in zip(levels, named, strict=True)])
    lost = deformities(bodies, levels, whole, scan.grid, found.height_errors)
    if np.diff(whole).max(initial=0) > 1:
        warnings.append("A vertebra between others reaches out of the scan, so it is not measured.")

    def vertebra(at: int) -> Vertebra:
        return Vertebra(
            level=levels[at],
            score=found.scores[at],
            landmarks=bodies[at, :, :2] if scan.units == "px" else bodies[at],
            deformity=lost.get(at),
            spread=float(found.height_errors[at].mean() / depth(bodies[at])),
        )

    # An angle needs only the upper endplate of S1.
    usable = [own[:3].all() if level == "S1" else own.all() for level, own in zip(levels, in_view, strict=True)]
    return SpineFindings(
        vertebrae=tuple(vertebra(int(at)) for at in whole),
        lordosis_degrees=lordosis_degrees(
            {level: bodies[at] for at, level in enumerate(levels) if level and usable[at]}
        ),
        chosen_slice=found.chosen_slice,
        warnings=tuple(warnings),
    )
