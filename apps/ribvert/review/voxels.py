"""A scan's voxels, packed small enough for a page and in a form that browsers decode themselves.

Values become 8-bit codes. Each slice is cut into JPEG's own 8 x 8 blocks, and those near bone go into sheets of a
higher quality than the rest. `web/volume.js` puts them back.
"""

import base64
import io
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ribvert.imaging.geometry import Grid
from ribvert.imaging.picture import finite, in_own_units, reordered
from ribvert.imaging.scan import Scan
from ribvert.review.skeleton import Skeleton
from ribvert.vertebrae.scaling import display_limits

BLOCK = 8
SHEET_BLOCKS = 256  # in a row
SLAB_VOXELS = 1 << 22
MOST_VOXELS, MOST_PIXELS = 400_000_000, 20_000_000  # a larger scan is averaged down, so that a browser can hold it
USUAL_VOXELS = 512 * 512 * 300  # a larger scan's allowance grows with it
# Steps of 16 HU in lung, 6 in soft tissue, 12 in bone and 80 in metal.
KNOTS_HU, KNOT_CODES = (-1024, -200, 300, 1500, 3071), (0, 50, 140, 236, 255)
HEADROOM = 0.25  # above the default window, in a scan with no Hounsfield units
QUALITIES = (
    (96, 92),
    (95, 85),
    (94, 78),
    (93, 70),
    (92, 60),
    (90, 50),
    (87, 40),
    (82, 30),
    (75, 20),
    (60, 10),
    (35, 5),
)
TRIAL_SLICES = 10
NEAR_MM = 7.0
DISTANCE_STEP_MM = 0.25
CT_WINDOWS = {"Bone": (-400, 1200), "Soft tissue": (-160, 240), "Lung": (-1350, 150), "Metal": (-900, 3071)}
Qualities = tuple[int, int]  # near bone, and elsewhere


@dataclass(frozen=True, eq=False)
class _Slab:
    """Some slices' blocks."""

    blocks: NDArray[np.uint8]  # (blocks, 8, 8), by slice, row and column
    near: NDArray[np.bool_]

    def sheets(self, qualities: Qualities) -> list[bytes]:
        return [
            _sheet(self.blocks[own], quality) for own, quality in zip((self.near, ~self.near), qualities, strict=True)
        ]


class _Slicer:
    def __init__(self, scan: Scan, is_ct: bool, skeleton: Skeleton | None) -> None:
        low, high = display_limits(scan, is_ct)
        self.windows = CT_WINDOWS if is_ct else {"Default": (low, high)}
        knots = (KNOT_CODES, KNOTS_HU) if is_ct else ((0, 255), (low, high + HEADROOM * (high - low)))
        self.values = np.interp(np.arange(256), *knots)
        every = np.arange(1 << 16).astype(np.int16)
        self._table = np.interp(every, *knots[::-1]).round().astype(np.uint8) if is_ct else None
        if not scan.is_picture:  # slices run across the coarsest axis, and rows as they lie in memory
            order = np.lexsort(
                (np.abs(scan.voxels.strides), scan.grid.spacing_mm.round(3) == scan.grid.spacing_mm.round(3).max())
            )
            scan = reordered(scan, tuple(order.tolist()))
        self._voxels, self._skeleton, self._factors = scan.voxels.T, skeleton, _factors(scan)
        self.grid = scan.grid.coarsened(self._factors)
        self.is_reduced = bool(self._factors.max() > 1)

    def slab(self, first: int, count: int) -> _Slab:
        voxels = self._voxels[first * self._factors[2] : (first + count) * self._factors[2]]
        if self.is_reduced:
            voxels = _in_blocks(voxels, self._factors[::-1]).mean(axis=(3, 4, 5), dtype=np.float32).astype(voxels.dtype)
        blocks = _in_blocks(self._codes(voxels), np.array([1, BLOCK, BLOCK]))
        if not self._skeleton:
            return _Slab(blocks.reshape(-1, BLOCK, BLOCK), np.ones(math.prod(blocks.shape[:3]), dtype=bool))
        k, j, i = np.indices(blocks.shape[:3]).reshape(3, -1)
        to_cells = self.grid.coarsened((BLOCK, BLOCK, 1)).index_to_index(self._skeleton.grid)[:3]
        cells = np.rint(
            sum(np.outer(*pair) for pair in zip(to_cells.T, (i, j, k + first, np.ones(1)), strict=True))
        ).astype(int)
        distance_mm = self._skeleton.distance_mm.flat[
            np.ravel_multi_index(tuple(cells), self._skeleton.grid.shape, "clip")
        ]
        return _Slab(blocks.reshape(-1, BLOCK, BLOCK), distance_mm < NEAR_MM + self.grid.spacing_mm[0] * BLOCK / 4)

    def _codes(self, voxels: NDArray[Any]) -> NDArray[np.uint8]:
        if self._table is not None:
            return np.asarray(self._table[voxels.view(np.uint16)])
        shares = (np.nan_to_num(voxels.astype(np.float32), nan=-np.inf) - self.values[0]) / np.ptp(self.values)
        return np.asarray((shares.clip(0, 1) * 255).round().astype(np.uint8))


def packed(scan: Scan, is_ct: bool, skeleton: Skeleton | None, allowance: int) -> dict[str, Any]:
    """At the best quality that fits `allowance` bytes, before base64. A CT must be in Hounsfield units."""
    slicer = _Slicer(in_own_units(finite(scan) if scan.is_picture else scan), is_ct, skeleton)
    columns, rows, slices = slicer.grid.shape
    allowance = round(allowance * max(columns * rows * slices / USUAL_VOXELS, 1))
    trials = [slicer.slab(int(at), 1) for at in np.unique((np.arange(TRIAL_SLICES) + 0.5) * slices // TRIAL_SLICES)]
    trial = _Slab(np.concatenate([one.blocks for one in trials]), np.concatenate([one.near for one in trials]))
    thickness = max(SLAB_VOXELS // (columns * rows), 1)

    def pack(first: int) -> list[bytes]:
        slab = slicer.slab(first, thickness)
        return [np.packbits(slab.near).tobytes(), *slab.sheets(qualities)]

    for qualities in QUALITIES:
        if (
            qualities == QUALITIES[-1]
            or sum(map(len, trial.sheets(qualities))) * slices / len(trials) < 0.97 * allowance
        ):
            with ThreadPoolExecutor(2) as pool:
                slabs = list(pool.map(pack, range(0, slices, thickness)))
            if sum(len(part) for slab in slabs for part in slab) <= allowance:
                break
    return {
        **_placed(slicer.grid),
        "values": slicer.values.round(6).tolist() if is_ct else slicer.values.tolist(),
        "windows": slicer.windows,
        "isCt": is_ct,
        "isReduced": slicer.is_reduced,
        "qualities": qualities,
        "thickness": thickness,
        "slabs": [dict(zip(("isNear", "near", "far"), map(_text, slab), strict=True)) for slab in slabs],
        "skeleton": skeleton and _packed_skeleton(skeleton),
    }


def _packed_skeleton(skeleton: Skeleton) -> dict[str, Any]:
    """As one lossless picture, with a slice in each row."""
    codes = np.minimum(skeleton.distance_mm.T / DISTANCE_STEP_MM, 255).astype(np.uint8)
    picture = _encoded(codes.reshape(len(codes), -1), "PNG", compress_level=3)
    return {
        **_placed(skeleton.grid),
        "step": DISTANCE_STEP_MM,
        "boneHu": skeleton.bone_hu,
        "noiseHu": skeleton.noise_hu,
        "picture": _text(picture),
    }


def _placed(grid: Grid) -> dict[str, Any]:
    return {"shape": grid.shape, "toLps": grid.index_to_lps[:3].tolist(), "toIndex": grid.lps_to_index[:3].tolist()}


def _factors(scan: Scan) -> NDArray[np.int_]:
    """By how much each axis is averaged down: the finest first."""
    factors, shape = np.ones(3, dtype=int), np.array(scan.grid.shape)
    while np.prod(np.ceil(shape / factors)) > (MOST_PIXELS if scan.is_picture else MOST_VOXELS):
        steps = np.where(factors < shape, scan.grid.spacing_mm * factors, np.inf)
        factors += steps < 1.01 * steps.min()
    return factors


def _in_blocks(values: NDArray[Any], sizes: NDArray[np.int_]) -> NDArray[Any]:
    """With three axes for the blocks and three within them. The last block on an axis repeats the edge."""
    spare = -np.array(values.shape) % sizes
    values = np.pad(values, [(0, one) for one in spare], mode="edge") if spare.any() else values
    return values.reshape(np.column_stack([values.shape // sizes, sizes]).ravel().tolist()).transpose(0, 2, 4, 1, 3, 5)


def _sheet(blocks: NDArray[np.uint8], quality: int) -> bytes:
    if not len(blocks):
        return b""
    rows = np.pad(blocks, ((0, -len(blocks) % SHEET_BLOCKS), (0, 0), (0, 0))).reshape(-1, SHEET_BLOCKS, BLOCK, BLOCK)
    return _encoded(rows.swapaxes(1, 2).reshape(-1, SHEET_BLOCKS * BLOCK), "JPEG", quality=quality, optimize=True)


def _encoded(pixels: NDArray[np.uint8], kind: str, **options: Any) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
