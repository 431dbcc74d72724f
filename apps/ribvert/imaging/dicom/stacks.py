"""Parting the images of one series into stacks of slices that share a grid."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ribvert.imaging.dicom.order import MIN_SLICES, count_positions, is_one_run, steps_between
from ribvert.imaging.dicom.slices import Origin, Slice

SAME_AXES_MM = 2e-3
ROUNDED_COSINES = 6e-3  # to two decimals
SAME_PLANE_COSINE = 0.85  # a gantry tilts by up to 30 degrees
MOST_STRAYS = 0.2  # a share of the positions


def stacks_of(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Stacks whose axes differ only by rounding are joined, where they continue each other."""
    exact = [_without_strays(stack) for stack in grouped(slices, same_grid)]
    stacks = []
    for parts in grouped(exact, lambda a, b: _same_field(a[0], b[0]) and _same_cosines(a[0], b[0])):
        if len(parts) > 1:
            axes = max(parts, key=len)[0].axes
            whole = _without_strays([replace(one, axes=axes) for part in parts for one in part])
            parts = [whole] if is_one_run(whole) else parts  # noqa: PLW2901
        stacks += parts
    return stacks


def split_warnings(stack: list[Slice], stacks: list[list[Slice]]) -> tuple[str, ...]:
    """That the series goes on in other stacks. A few images in another plane, or of a later origin, are not its own."""
    first = stack[0]
    others = [
        other
        for other in stacks
        if other is not stack
        and (
            count_positions(other) >= MIN_SLICES
            or (other[0].origin <= first.origin and abs(other[0].axes[:, 2] @ first.axes[:, 2]) > SAME_PLANE_COSINE)
        )
    ]
    if not others:
        return ()
    cause = "orientation" if all(_same_field(first, other[0]) for other in others) else "field of view"
    total = len(stack) + sum(map(len, others))
    return (f"The DICOM series was split where its {cause} changes, and this part has {len(stack)} of {total} images.",)


def grouped[T](items: Iterable[T], alike: Callable[[T, T], bool]) -> list[list[T]]:
    """Each item goes to the first group whose first item it is like."""
    groups: list[list[T]] = []
    for item in items:
        if group := next((one for one in groups if alike(one[0], item)), None):
            group.append(item)
        else:
            groups.append([item])
    return groups


def same_grid(a: Slice, b: Slice) -> bool:
    return a.size == b.size and bool(np.abs(a.axes - b.axes).max() < SAME_AXES_MM)


def _same_field(a: Slice, b: Slice) -> bool:
    spacings = np.linalg.norm([a.axes, b.axes], axis=1)
    return a.size == b.size and bool(np.abs(spacings[0] - spacings[1]).max() < SAME_AXES_MM)


def _same_cosines(a: Slice, b: Slice) -> bool:
    return bool((np.abs(a.axes - b.axes) / np.linalg.norm(a.axes, axis=0)).max() < ROUNDED_COSINES)


def _without_strays(stack: list[Slice]) -> list[Slice]:
    """A few images of a later origin than the rest are reports, unless they fill places that the rest leave open."""
    for origin in (Origin.ACQUIRED, Origin.DERIVED):
        own, strays = [one for one in stack if one.origin <= origin], [one for one in stack if one.origin > origin]
        if not strays or not own or len(steps := steps_between(own)) + 1 < MIN_SLICES:
            continue
        if (count := count_positions(strays)) <= max(1, MOST_STRAYS * count_positions(stack)):
            places, step = np.array([one.position for one in own]), np.median(np.linalg.norm(steps, axis=1))
            away = {one: np.linalg.norm(places - one.position, axis=1).min() / step for one in strays}
            return [one for one in stack if one not in away or 0.1 < away[one] < count + 0.5]
    return stack
