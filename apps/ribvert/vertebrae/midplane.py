"""A vertebra's own mid-sagittal plane: the one about which its body and arch are most nearly mirror images."""

import itertools

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ribvert.imaging.geometry import Points
from ribvert.vertebrae.landmarks import axes, centre, depth
from ribvert.vertebrae.sections import Block

# The region compared, in body depths from the body's centre.
BACK, DOWN = np.linspace(-0.45, 1.25, 16), np.linspace(-0.6, 0.6, 9)
STEP, HALF_STEPS, SHIFT_STEPS = 0.06, 13, 6
TURNS_DEGREES = (-24, -12, 0, 12, 24)
NUDGES = np.array(list(itertools.product((-1, 0, 1), repeat=3))) * (0.03, 0.03, STEP / 2)  # radians, and depths
# What a first guess is worth, as the cost of a shift of one depth and of a turn of one radian, each squared.
SHIFT_COST, TURN_COST = 0.8, 0.35
AS_GOOD = 0.03  # a cost this much above the least has 1/e of its weight


def on_own_plane(landmarks: Points, block: Block) -> Points:
    """The same rough landmarks, moved as one onto the plane."""
    middle, size, (back, down) = centre(landmarks), float(depth(landmarks)), axes(landmarks)
    frame = np.array([np.cross(back, down), back, down])

    def mean_of_the_good(planes: NDArray[np.float64], steps: int) -> NDArray[np.float64]:
        """Each plane is two turns and a shift, and is also tried `steps` to either side."""
        sideways = np.arange(-HALF_STEPS - steps, HALF_STEPS + steps + 1) * STEP
        local = torch.cartesian_prod(*(torch.from_numpy(along * size).float() for along in (sideways, BACK, DOWN)))
        frames = _turned(frame, planes[:, :2])
        middles = middle + size * planes[:, 2:] * frames[:, 0]
        values = block.at(local @ torch.from_numpy(frames).float() + torch.from_numpy(middles[:, None]).float())
        tried = planes[:, None] + np.arange(-steps, steps + 1)[:, None] * (0, 0, STEP)
        costs = _asymmetry(values.view(len(planes), len(sideways), -1)) + tried**2 @ (TURN_COST, TURN_COST, SHIFT_COST)
        # The best one alone would jump with the least change in the scan.
        near = np.exp((costs.min() - costs) / AS_GOOD)
        return np.asarray(np.average(tried.reshape(-1, 3), axis=0, weights=near.ravel()))

    best = np.zeros(3)
    for offsets in (TURNS_DEGREES, (-6, 0, 6), (-2.5, 0, 2.5)):
        turns = np.radians(list(itertools.product(offsets, offsets, [0])))
        best = mean_of_the_good(best * (1, 1, 0) + turns, SHIFT_STEPS)
    for _ in range(2):  # a sharp cortex holds the mean to the planes that were tried
        best = mean_of_the_good(best + NUDGES, 0)
    shifted = (landmarks - middle) @ frame.T + (best[2] * size, 0, 0)
    return np.asarray(middle + shifted @ _turned(frame, best[None, :2])[0])


def _turned(frame: Points, turns: NDArray[np.float64]) -> Points:
    return np.asarray(Rotation.from_rotvec(np.pad(turns, ((0, 0), (1, 0)))).as_matrix() @ frame)


def _asymmetry(values: torch.Tensor) -> NDArray[np.float64]:
    """From (frames, sideways, lines) to (frames, shifts): 0 for a mirror image, and 1 for unrelated halves."""
    lines = values.transpose(1, 2).unfold(2, 2 * HALF_STEPS + 1, 1)
    left, right = lines[..., :HALF_STEPS].flip(-1), lines[..., HALF_STEPS + 1 :]
    # Only what changes sideways says anything of the midline, and only where the scan has both halves.
    even, odd = left + right, left - right
    even = even - even.nanmean(dim=-1, keepdim=True)
    alike, unlike = (part.square().nansum(dim=(1, 3)) for part in (even, odd))
    return ((2 * unlike + 1e-3) / (alike + unlike + 1e-3)).double().numpy()
