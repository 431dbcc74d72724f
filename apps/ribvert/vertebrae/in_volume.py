"""Finding the bodies in a volume: in its sagittal slices, and then each on its own plane."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from ribvert.imaging.geometry import Grid, Points, as_box, reversed_header
from ribvert.imaging.scan import Scan
from ribvert.vertebrae import closeup
from ribvert.vertebrae.column import Column, chain, column_of, tracks_of
from ribvert.vertebrae.cortex import on_cortex
from ribvert.vertebrae.landmarks import axes, centre, depth
from ribvert.vertebrae.measuring import Measured, measure
from ribvert.vertebrae.midplane import on_own_plane
from ribvert.vertebrae.model import VertebraModel
from ribvert.vertebrae.sections import Block
from ribvert.vertebrae.slices import choose_slice, read_stack, sagittal_stack, sure, sweep

LUMBAR_DEPTH_MM = 33.0
HEADER_ODDS = 6.0  # in logs, that the header has the patient the right way round
CLEARLY_TURNED = 6.0  # in logs, and beyond the header's own odds
IN_SLICE_MM, IN_SLICE_DEGREES = 2.0, 5.0  # a body this near the chosen slice is measured in it
THINNEST_SLAB_MM = 16.0  # in less, a body has no two halves to compare
TAKES = 3
SURROUNDINGS = np.array(list(itertools.product((-1.4, 1.4), (-1.9, 1.9), (-1.9, 1.9))))  # in body depths


def find_in_volume(scan: Scan, limits: tuple[float, float], is_ct: bool, model: VertebraModel) -> Measured | None:
    """Raises `InputError` if a CT or a DICOM series lies the other way round from what its header says.

    Any other volume may be a stack of pictures whose header means nothing, so there the anatomy decides.
    """
    pixel_mm = LUMBAR_DEPTH_MM / model.plan.body_px
    stack = sagittal_stack(scan, pixel_mm, is_ct)
    pictures = read_stack(scan, limits, stack)
    sightings = sweep(pictures, model.look)
    in_columns = [sure([track.best for track in chain(tracks_of([own], 1))]) for own in sightings]
    middle = stack.to_index(scan.grid.corners().mean(axis=0))[0]
    chosen = choose_slice([[one.box for one in own] for own in in_columns], middle)
    thin = stack.shape[0] * stack.spacing_mm[0] < THINNEST_SLAB_MM
    column = column_of(
        tracks_of(sightings, 1 if thin else 2, first=chosen), HEADER_ODDS, stack.spacing_mm[0] / pixel_mm
    )
    if column is None:
        return None
    if (is_ct or scan.modality) and (what := _reversal(column, pictures[chosen], model)):
        raise reversed_header(what)

    rough = _placed(column.landmarks, [track.middle for track in column.tracks], stack)
    blocks = [
        Block.around(scan, limits, centre(body) + depth(body) * SURROUNDINGS, pixel_mm / closeup.ZOOM) for body in rough
    ]
    planes, normal = _placed(column.landmarks, chosen, stack), stack.directions[:, 0]
    if not thin:
        own = np.array([on_own_plane(body, block) for body, block in zip(rough, blocks, strict=True)])
        # Near the side of a slab there is little to compare, and a plane can swing out of it.
        astray = scan.grid.depth_mm(own).min(axis=1) < np.minimum(scan.grid.depth_mm(rough).min(axis=1), 0)
        own[astray] = rough[astray]
        outside = np.abs((centre(own) - centre(planes)) @ normal) / IN_SLICE_MM
        oblique = np.linalg.norm(axes(own) @ normal, axis=-1) / np.sin(np.radians(IN_SLICE_DEGREES))
        # By degrees, or a body at the limit would jump with the least change in the scan.
        planes += (own - planes) * np.clip(np.maximum(outside, oblique) - 1, 0, 1)[:, None, None]
    chosen_slice = stack.cropped(as_box((chosen, 0, 0), (chosen + 1, *stack.shape[1:])))
    found = measure(column, planes, blocks, model, TAKES)
    landmarks = np.array([on_cortex(body, scan) for body in found.landmarks]) if is_ct else found.landmarks
    return replace(found, landmarks=landmarks, chosen_slice=chosen_slice)


def _reversal(column: Column, picture: Tensor, model: VertebraModel) -> str | None:
    """What the header clearly has the wrong way round, if anything.

    The network is unsure of the top of a body that is upside down, so it also sees one slice turned over.
    """
    turned = column_of(tracks_of(model.look(picture.flip(0)[None]), 1), HEADER_ODDS)
    if turned and turned.upright_odds - column.upright_odds > HEADER_ODDS + CLEARLY_TURNED:
        return "head and feet"
    if column.turned_odds > CLEARLY_TURNED:
        return "front and back" if column.upright_odds > 0 else "head and feet"
    return None


def _placed(pixels: Points, slices: ArrayLike, stack: Grid) -> Points:
    """Each body's (x, y) landmarks, in its slice of the stack."""
    indices = np.broadcast_to(np.reshape(slices, (-1, 1, 1)), (*pixels.shape[:2], 1))
    return stack.to_mm(np.concatenate([indices, pixels[..., ::-1]], axis=-1))
