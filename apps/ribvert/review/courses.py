"""The lines along which the page straightens ribs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from ribvert.findings import rounded
from ribvert.fractures.search import straightened
from ribvert.imaging.polyline import distances_mm, length_mm
from ribvert.imaging.strip import Strip
from ribvert.review.reading import Reading
from ribvert.ribs.cage import Rib
from ribvert.ribs.spine import HEAD_REACH_MM, Spine

STEP_MM = 2.0
PAST_ENDS_MM = 18.0  # a little further than fractures are sought
NEIGHBOUR_MM, ABREAST_MM = 55.0, 6.0  # how far off, and how far ahead or behind, the next rib may be
TILT_SMOOTHING_MM = 16.0


def courses(reading: Reading) -> list[dict[str, Any]]:
    """Each is the line that the fracture model follows, which does not bend with a break and so does not hide one."""
    result = []
    for rib in reading.ribs:
        assert reading.spine
        side = [one for one in reading.ribs if one.side == rib.side]
        strip = straightened(rib.centerline, rib.side, STEP_MM, PAST_ENDS_MM)
        _, outward, up = strip.axes.round(3).transpose(1, 0, 2).tolist()
        result.append(
            {
                "step": STEP_MM,
                "past": PAST_ENDS_MM,
                "missing": round(_missing_mm(rib, side, reading.spine)),
                "centres": rounded(strip.centres),
                "outward": outward,
                "up": up,
                "tilts": _wall_tilts(strip, side, side.index(rib)).round(1).tolist(),
            }
        )
    return result


def _wall_tilts(strip: Strip, side: list[Rib], at: int) -> NDArray[np.float64]:
    """In degrees from upright, with the top outwards. A rib lies flat in the chest wall, which leans in at the top."""
    towards = np.zeros((len(strip.centres), 2))
    for neighbour, sign in ((at - 1, 1), (at + 1, -1)):
        if 0 <= neighbour < len(side):
            line = side[neighbour].centerline
            gaps, nearest = KDTree(line).query(strip.centres)
            offsets = np.einsum("nax,nx->na", strip.axes, line[nearest] - strip.centres)
            beside = (
                (gaps < NEIGHBOUR_MM) & (np.abs(offsets[:, 0]) < ABREAST_MM + gaps / 3) & (sign * offsets[:, 2] > 0)
            )
            towards += sign * offsets[:, 1:] * (beside / np.maximum(gaps, 1))[:, None]
    out, up = gaussian_filter1d(towards, TILT_SMOOTHING_MM / STEP_MM, axis=0, mode="nearest").T
    return np.asarray(np.degrees(np.arctan2(out, up + 0.05)))


def _missing_mm(rib: Rib, side: list[Rib], spine: Spine) -> float:
    """About how much of a rib lies between the spine and the point where it comes into view."""

    def is_rooted(one: Rib) -> bool:
        return bool(np.linalg.norm(spine.offset(one.centerline[:1])) < 1.5 * HEAD_REACH_MM)

    if is_rooted(rib) or not (rooted := [one.centerline for one in side if is_rooted(one)]):
        return 0
    guide = max(rooted, key=length_mm)
    sweep = np.maximum.accumulate(spine.sweep_degrees(guide))
    return float(np.interp(spine.sweep_degrees(rib.centerline[:1])[0], sweep, distances_mm(guide)))
