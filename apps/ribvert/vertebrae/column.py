"""From sightings in one or more pictures of a spine to its column of bodies, head to foot."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import unit
from ribvert.vertebrae.landmarks import axes, centre, depth, heights
from ribvert.vertebrae.model import Sighting

SAME_BODY = 0.3  # the most that two sightings' centres differ, in body depths
NEIGHBOUR_DEPTHS = 1.6
SURE = 0.8
FEWEST_SURE = 2
NARROWEST_S1 = 0.75  # its upper endplate against the one that it faces; S2 looks like it, but is narrower
UPRIGHT_ODDS = 4.0  # in logs: pictures are seldom upside down
LEAST_FACING_ODDS = 1.5  # in logs: a frontal view has no front and back


@dataclass(frozen=True, eq=False)
class Track:
    """One body's sightings, by the index of their picture. The first gives its shape."""

    seen: dict[int, Sighting]
    score: float

    @property
    def best(self) -> Sighting:
        return next(iter(self.seen.values()))

    @cached_property
    def shape(self) -> Points:
        return _likeliest(self.best)

    @property
    def sacral(self) -> float:
        """Slices through the middle of the body count most, as its sides look alike at every level."""
        near = np.exp(-0.5 * np.square(np.subtract(list(self.seen), self.middle))) + 1e-6
        return float(np.average([one.sacral for one in self.seen.values()], weights=self.weights * near))

    @property
    def middle(self) -> float:
        """As an index of the pictures."""
        return float(np.average(list(self.seen), weights=self.weights))

    @property
    def weights(self) -> NDArray[np.float64]:
        return np.array([one.score**3 for one in self.seen.values()])


@dataclass(frozen=True, eq=False, kw_only=True)
class Column:
    tracks: list[Track]
    landmarks: Points  # rough, in the pictures' pixels
    ends_in_sacrum: bool
    evidence: float  # log odds, to compare with other readings of the same picture
    facing_odds: float  # in logs and for each body, that its front is not its back
    upright_odds: float  # in logs, that the head is on top
    turned_odds: float  # in logs, that the patient is not upright and facing left


def _likeliest(sighting: Sighting) -> Points:
    return np.asarray(sighting.namings[sighting.fits.argmax()])


def tracks_of(pictures: Sequence[Sequence[Sighting]], confirmations: int, first: int | None = None) -> list[Track]:
    """Group sightings at one place. A score is the mean over a body's best `confirmations` pictures.

    The sure sightings of picture `first` start their tracks, and the rest follow by score.
    """
    sightings = [(index, one) for index, own in enumerate(pictures) for one in own]
    sightings.sort(key=lambda pair: (not (pair[0] == first and pair[1].score > SURE), -pair[1].score))
    groups: list[dict[int, Sighting]] = []
    places, reaches = np.zeros((0, 2)), np.zeros(0)
    for index, one in sightings:
        place = one.box.reshape(2, 2).mean(axis=0)
        gaps = np.linalg.norm(places - place, axis=1) / reaches
        if gaps.min(initial=1) < 1:
            groups[gaps.argmin()].setdefault(index, one)
        else:
            groups.append({index: one})
            places, reaches = (
                np.vstack([places, place]),
                np.append(reaches, SAME_BODY * (one.box[2:] - one.box[:2]).max()),
            )
    if first is not None:  # that slice may only graze a body, so the one with the clearest corners gives its shape
        groups = [
            dict(sorted(own.items(), key=lambda pair: -pair[1].score * np.exp(pair[1].fits.max()))) for own in groups
        ]
    return [
        Track(group, sum(sorted(one.score for one in group.values())[-confirmations:]) / confirmations)
        for group in groups
    ]


def chain(tracks: Sequence[Track], step_px: float = 0) -> list[Track]:
    """The likeliest run of bodies down the picture. It takes in a faint body between two others, and no stray one."""
    tracks = sorted(tracks, key=lambda track: centre(track.shape)[1])
    if not tracks:
        return []
    links = _links(np.array([track.shape for track in tracks]), step_px * np.array([track.middle for track in tracks]))
    totals, before = _log_odds(tracks), np.full(len(tracks), -1)
    for at in range(1, len(tracks)):
        if (options := totals[:at] + links[:at, at]).max() > 0:
            totals[at], before[at] = totals[at] + options.max(), options.argmax()
    order = [int(totals.argmax())]
    while before[order[-1]] >= 0:
        order.append(before[order[-1]])
    run = [tracks[at] for at in reversed(order)]
    return run if sum(track.score > SURE for track in run) >= FEWEST_SURE else []


def _log_odds(tracks: Sequence[Track]) -> NDArray[np.float64]:
    scores = np.clip([track.score for track in tracks], 0.02, 0.98)
    odds = scores / (1 - scores)
    return np.asarray(np.log(odds))


def _links(shapes: Points, lateral: NDArray[np.float64]) -> NDArray[np.float64]:
    """What it adds to a chain's log odds to go from each body (rows) to each lower one."""

    def means(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray((values[:, None] + values) / 2 + 1e-6)

    steps, sizes = centre(shapes) - centre(shapes)[:, None], depth(shapes) + 1e-6
    distance = np.linalg.norm(steps, axis=-1)
    # How far the next body lies off the line along which the two are stacked.
    sideways = np.abs(np.einsum("ijd,id->ij", steps, axes(shapes)[:, 0])) / means(sizes)
    sideways, apart = np.minimum(sideways, sideways.T), distance / means(sizes)
    alike = np.abs(np.log(sizes[:, None] / sizes)) < 0.5 + 0.05 * apart
    possible = alike & (distance > 0.8 * means(heights(shapes)[:, 1])) & (sideways < 0.25 + 0.35 * apart)
    possible &= np.abs(lateral[:, None] - lateral) / means(sizes) < 0.4 + 0.6 * apart
    return np.asarray(np.where(possible, np.where(apart < NEIGHBOUR_DEPTHS, 0.3, -2 - 0.5 * apart), -np.inf))


def column_of(tracks: Sequence[Track], faces_left_odds: float = 0, step_px: float = 0) -> Column | None:
    """The chain, with its front, its top and its sacrum settled by all its bodies together.

    `faces_left_odds` is the log odds that a header gives for an upright patient who faces left. `step_px` is the
    distance between the pictures, if they are slices.
    """
    if not (run := chain(tracks, step_px)):
        return None
    downs = unit(np.gradient([centre(track.shape) for track in run], axis=0))
    totals, picks = {}, {}
    for up, left in itertools.product((1, -1), repeat=2):
        fits = [
            [_fits(one, up * down, up * left) for one in track.seen.values()]
            for track, down in zip(run, downs, strict=True)
        ]
        totals[up, left] = UPRIGHT_ODDS * (up > 0) + faces_left_odds * (up > 0 and left > 0)
        totals[up, left] += sum(
            np.average(np.max(own, axis=1), weights=track.weights) for own, track in zip(fits, run, strict=True)
        )
        picks[up, left] = [track.best.namings[own[0].argmax()] for own, track in zip(fits, run, strict=True)]
    up, left = max(totals, key=lambda key: totals[key])
    if (facing := totals[up, left] - totals[up, -left]) < LEAST_FACING_ODDS:
        return None
    run, landmarks = run[::up], np.array(picks[up, left][::up])
    sacrum = _sacrum(run, landmarks)
    kept = slice(None if sacrum is None else sacrum + 1)
    return Column(
        tracks=run[kept],
        landmarks=landmarks[kept],
        ends_in_sacrum=sacrum is not None,
        evidence=_log_odds(run).sum() + totals[up, left],
        facing_odds=facing / len(run),
        upright_odds=max(totals[1, 1], totals[1, -1]) - max(totals[-1, 1], totals[-1, -1]),
        turned_odds=totals[up, left] - totals[1, 1],
    )


def _fits(sighting: Sighting, down: Points, handedness: int) -> NDArray[np.float64]:
    """How well each naming suits a spine that runs along `down`. Those of the other handedness cannot."""
    frames = axes(sighting.namings)
    fits = sighting.fits + 4 * (frames[:, 1] @ down - 1)
    return np.asarray(np.where(np.linalg.det(frames) * handedness >= 0, fits, -50))


def _sacrum(run: Sequence[Track], landmarks: Points) -> int | None:
    """Which body is S1: all above it are ordinary, and all below it are more of the sacrum, or mistakes."""
    sacral = np.clip([track.sacral for track in run], 1e-3, 1 - 1e-3)
    scores = np.clip([track.score for track in run], 0, 0.9)
    ordinary, below = np.log(scores * (1 - sacral)), np.log(1 - scores * (1 - sacral))
    odds = np.log(scores * sacral) + [below[at + 1 :].sum() - ordinary[at:].sum() for at in range(len(run))]
    upper, lower = (np.linalg.norm(landmarks[:, at] - landmarks[:, at + 2], axis=1) for at in (0, 3))
    odds[1:][upper[1:] < NARROWEST_S1 * lower[:-1]] = -np.inf
    return int(odds.argmax()) if odds.max() > 0 else None
