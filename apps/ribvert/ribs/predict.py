"""Running the network on a scan: the coarse level everywhere, the middle on the cage, the fine only along ribs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ribvert.imaging.geometry import Box, Grid, Points, Z, as_box
from ribvert.imaging.resample import coverage, resample, sample
from ribvert.imaging.scan import Scan
from ribvert.learning import store
from ribvert.learning.device import best_device, fast_dtype
from ribvert.learning.inference import fold_batch_norms
from ribvert.learning.winograd import use_winograd
from ribvert.ribs import network as net
from ribvert.ribs.plan import RibPlan
from ribvert.ribs.spine import Spine, fit_spine

TILE = 16  # fine voxels; tiles abut, since the fine level is unpadded
TILES_PER_BATCH = 16
WORTH_A_LOOK = 0.2  # rib probability at which the next finer level runs
FAINTEST_RIB = 0.3
MUSCLE_HU = 30.0
USUAL_BONE_HU = (200.0, 600.0)  # the 96th percentile in and around the ribs
# No rib lies further than this below, above or beside the part of the spine that carries ribs.
REACH_BELOW_MM, REACH_ABOVE_MM, REACH_BESIDE_MM = 260.0, 50.0, 300.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Survey:
    """The coarse level's view of a whole scan."""

    grid: Grid
    features: Tensor
    output: Tensor
    rib: Tensor  # probabilities
    spine: Tensor


@dataclass(frozen=True, eq=False, kw_only=True)
class RibMap:
    """The network's answer. `points` lists the voxels that may be rib; the arrays after it have a row for each."""

    grid: Grid
    probability: Tensor  # (1, i, j, k)
    spine: Spine
    points: Points
    rib: NDArray[np.float32]
    core: NDArray[np.float32]
    first: NDArray[np.float32]  # given that it is rib
    twelfth: NDArray[np.float32]
    place: NDArray[np.float32]  # a rough rib number


class RibModel:
    """A trained network, ready to run on the best device."""

    def __init__(self, folder: Path) -> None:
        self.plan = RibPlan.from_json(store.read_plan(folder))
        self.device = best_device()
        self.dtype = fast_dtype(self.device)
        self.network = net.FovealNet(self.plan)
        store.load_weights(folder, self.network)
        fold_batch_norms(self.network)
        self.network.to(self.device, self.dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        use_winograd(self.network)

    @torch.inference_mode()
    def survey(self, scan: Scan) -> Survey:
        plan = self.plan
        grid = scan.grid.lattice_cover(plan.spacings_mm[0]).grown(3 + plan.middle.context_margin)
        seen = grid.grown(plan.coarse.margin)
        features = self.network.coarse(self._input(_seen(_averaged(scan, seen), seen, scan)[None]))
        output = _output(self.network.coarse, features)
        # Beyond the scan the network was never trained, so what it says there means nothing.
        in_view = coverage(scan.grid, grid)
        rib, spine = net.rib_logit(output)[0].sigmoid() * in_view, output[0, net.SPINE].sigmoid() * in_view
        return Survey(grid=grid, features=features, output=output[0], rib=rib, spine=spine)

    @torch.inference_mode()
    def predict(
        self, scan: Scan, survey: Survey, progress: Callable[[float], None], reach_mm: float = REACH_BESIDE_MM
    ) -> RibMap | None:
        """None if the survey shows no spine with ribs. They are sought up to `reach_mm` from the spine."""
        plan = self.plan
        spine = fit_spine(*_above(survey.spine, survey.grid, 0.5))
        box = None if spine is None else _cage_box(survey, spine, reach_mm)
        if spine is None or box is None:
            return None
        cage = survey.grid.cropped(box)
        # A rim of one coarse voxel gives the outermost tiles their context.
        middle_grid, rim = cage.grown(1).coarsened(1 / 2), 1 + plan.middle.context_margin
        seen = middle_grid.grown(plan.middle.margin)
        hu = _averaged(scan, seen.coarsened(1 / 2))
        blocks = _tiled(net.centre_crop(hu, cage.coarsened(1 / 4).shape), 4, 0)
        _bring_to_usual_density(hu, blocks[survey.rib[box] > WORTH_A_LOOK])
        progress(0.3)
        context = functional.pad(survey.features, (rim + TILE // 4,) * 6)
        i, j, k = (slice(part.start + TILE // 4, part.stop + TILE // 4 + 2 * rim) for part in box)
        context = context[..., i, j, k]
        features = self.network.middle(self._input(_seen(functional.avg_pool3d(hu[None], 2), seen, scan)), context)
        middle = _output(self.network.middle, features)
        progress(0.7)

        grid = cage.coarsened(1 / 4)
        seen = grid.grown(plan.fine.margin)
        candidates = net.centre_crop(net.rib_logit(middle), grid.coarsened(2).shape).sigmoid()
        probability, core = self._fine(
            _seen(net.centre_crop(hu, seen.shape), seen, scan),
            net.centre_crop(features, grid.coarsened(2).grown(plan.fine.context_margin).shape),
            (functional.max_pool3d(candidates, TILE // 2)[0] > WORTH_A_LOOK).nonzero(),
            grid,
        )
        progress(1.0)

        in_view = probability * coverage(scan.grid, grid)
        points, rib = _above(in_view, grid, FAINTEST_RIB)
        # Which rib this is shows best from afar, so the two wider levels vote on it.
        votes = (sample(survey.output, survey.grid, points) + sample(middle[0], middle_grid, points)) / 2
        first, twelfth, _ = votes[net.RIB_CLASSES].softmax(dim=0).numpy()
        return RibMap(
            grid=grid,
            probability=probability[None],
            spine=spine,
            points=points,
            rib=rib,
            core=core[in_view > FAINTEST_RIB].numpy(),
            first=first,
            twelfth=twelfth,
            place=(votes[net.PLACE] * net.PLACE_SCALE + net.PLACE_MIDDLE).numpy(),
        )

    def _fine(self, hu: Tensor, context: Tensor, tiles: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
        """Rib and centreline probabilities on `grid`; zero outside `tiles`."""
        level = self.network.fine
        result = torch.zeros(2, *grid.shape)
        images = _tiled(hu, TILE, level.plan.margin)
        contexts = _tiled(context[0].movedim(0, -1), TILE // 2, level.plan.context_margin).movedim(3, -1)
        targets = _tiled(result.movedim(0, -1), TILE, 0)
        for batch in tiles.split(TILES_PER_BATCH) if len(tiles) else ():
            at = tuple(batch.T)
            output = _output(level, level(self._input(images[at]), contexts[at].movedim(-1, 1)))
            targets[at] = torch.stack([net.rib_logit(output), output[:, net.CORE]], dim=1).sigmoid()
        return result[0], result[1]

    def _input(self, hu: Tensor) -> Tensor:
        return net.windows(hu.to(self.device), self.dtype)


def _averaged(scan: Scan, grid: Grid) -> Tensor:
    return resample(scan.voxels, scan.grid, grid, limits=net.HU_LIMITS)


def _bring_to_usual_density(hu: Tensor, around_ribs: Tensor) -> None:
    """Scale what is denser than muscle, in place. A very dense first rib would pass for a vein full of contrast."""
    level = max(float(np.percentile(around_ribs.numpy(), 96)), 2 * MUSCLE_HU)
    gain = np.clip((np.clip(level, *USUAL_BONE_HU) - MUSCLE_HU) / (level - MUSCLE_HU), 0.4, 2)
    if gain != 1:
        hu.add_((hu - MUSCLE_HU).clamp_(min=0), alpha=gain - 1)


def _seen(hu: Tensor, grid: Grid, scan: Scan) -> Tensor:
    return hu.where(coverage(scan.grid, grid), net.OUTSIDE_HU)


def _output(level: net.Level, features: Tensor) -> Tensor:
    """The head as a matrix product, which a CPU does several times faster than the convolution."""
    output = functional.linear(features.movedim(1, -1), level.head.weight.flatten(1), level.head.bias)
    return output.movedim(-1, 1).contiguous().to("cpu", torch.float32)


def _above(probability: Tensor, grid: Grid, threshold: float) -> tuple[Points, NDArray[np.float32]]:
    at = (probability > threshold).nonzero()
    return grid.to_mm(at.numpy()), probability[tuple(at.T)].numpy()


def _cage_box(survey: Survey, spine: Spine, reach_mm: float) -> Box | None:
    """The coarse voxels around the ribs, in whole tiles."""
    points, _ = _above(survey.rib, survey.grid, WORTH_A_LOOK)
    low, high = spine.line[0, Z] - REACH_BELOW_MM, spine.line[-1, Z] + REACH_ABOVE_MM
    beside = np.linalg.norm(spine.offset(points), axis=1) < reach_mm
    at = np.rint(survey.grid.to_index(points[beside & (points[:, Z] > low) & (points[:, Z] < high)])).astype(int)
    if not len(at):
        return None
    size = np.ceil((np.ptp(at, axis=0) + 3) / (TILE // 4)).astype(int) * (TILE // 4)
    start = (at.min(axis=0) + at.max(axis=0) + 1 - size) // 2
    return as_box(start, start + size)


def _tiled(volume: Tensor, size: int, margin: int) -> Tensor:
    """A view of (i, j, k, ...) as (tile i, tile j, tile k, ..., i, j, k), each tile with its margin."""
    for axis in range(3):
        volume = volume.unfold(axis, size + 2 * margin, size)
    return volume
