"""Settling a CT's landmarks on the cortex of their endplates, which the voxels place more finely than the network."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import ndtr

from ribvert.imaging.geometry import Points
from ribvert.imaging.polyline import unit
from ribvert.imaging.scan import Scan
from ribvert.imaging.separable import box_around
from ribvert.vertebrae.landmarks import axes

CORTEX_MM = 1.05
SCANNER_BLUR_MM = 0.6
LENGTH, HALF_WIDTH_MM, REACH_MM = 0.83, 4.5, 2.0  # of the patch that is fitted; the walls take the rest of the length
NETWORK_ERROR_MM = 0.5
TRUST = 0.1  # the voxels that count as evidence, for each time that the fit explains more than it leaves
LARGEST_CHANGES = (2.5, 2.5, 2.5, 0.6)  # three shifts in millimetres, and the log of the blur
RAGGED = 0.65  # the share of the variance that is left before fitting, from which a fit is not worth its time
FEWEST_VOXELS, MOST_VOXELS = 40, 800


def on_cortex(body: Points, scan: Scan) -> Points:
    """Each landmark moves square to its endplate: all the way to a clean, even cortex, and hardly to a ragged one."""
    back, down = axes(body)
    side = np.cross(back, down)
    return np.concatenate([_settled(body[:3], down, side, scan), _settled(body[3:], -down, side, scan)])


def _settled(plate: Points, inwards: Points, side: Points, scan: Scan) -> Points:
    middle, half = (plate[0] + plate[2]) / 2, (plate[2] - plate[0]) / 2
    normal = unit(np.cross(half, side))
    normal *= np.sign(normal @ inwards)
    thickness = float(np.linalg.norm(normal @ scan.grid.axes))
    half_width = max(HALF_WIDTH_MM, 0.6 * np.abs(side @ scan.grid.axes).max())
    reach = REACH_MM + 0.8 * thickness

    corners = [
        plate + across * side + deep * normal for across in (-half_width, half_width) for deep in (-reach, reach)
    ]
    box = box_around(scan.grid, np.array(corners), 1)
    voxels, grid = scan.voxels[box], scan.grid.cropped(box)
    offsets = grid.to_mm(np.indices(grid.shape).reshape(3, -1).T) - middle
    along = offsets @ half / (half @ half)
    # The endplate is the parabola through its three landmarks, and these are their shares of it.
    shares = np.column_stack([along * (along - 1) / 2, 1 - along**2, along * (along + 1) / 2])
    inside = offsets @ normal - shares[:, 1] * ((plate[1] - middle) @ normal)
    near = np.flatnonzero(
        (np.abs(along) < LENGTH) & (np.abs(offsets @ side) < half_width) & (np.abs(inside - CORTEX_MM / 2) < reach)
    )
    if len(near) < FEWEST_VOXELS:
        return plate
    near = near[:: len(near) // MOST_VOXELS + 1]
    blur = float(np.hypot(SCANNER_BLUR_MM, thickness / 12**0.5))
    shifts = _shifts(voxels.ravel()[near].astype(float), inside[near], shares[near], blur)
    return np.asarray(plate + np.outer(shifts, normal))


def _shifts(
    hu: NDArray[np.float64], inside: NDArray[np.float64], shares: NDArray[np.float64], blur: float
) -> NDArray[np.float64]:
    """Fit disc, cortex and marrow as three blurred layers, and weigh the fit against the network's answer."""

    def misfit(guess: NDArray[np.float64]) -> NDArray[np.float64]:
        depths = (inside - shares @ guess[:3])[:, None] - (-np.inf, 0, CORTEX_MM)
        layers = ndtr(depths / (blur * np.exp(guess[3])))
        return np.asarray(layers @ np.linalg.lstsq(layers, hu, rcond=None)[0] - hu)

    if np.var(misfit(np.zeros(4))) >= RAGGED * hu.var():
        return np.zeros(3)
    fit = least_squares(misfit, np.zeros(4), bounds=np.outer((-1, 1), LARGEST_CHANGES), xtol=1e-2, ftol=1e-3)
    # Ragged bone departs from the model in patches, so the worse the fit, the fewer of its voxels count as evidence.
    left = 2 * fit.cost + 1
    certainty = fit.jac.T @ fit.jac / left * TRUST * max(hu.var() * len(hu) / left - 1, 0)
    prior = np.diag([*[NETWORK_ERROR_MM**-2] * 3, 1])
    return np.asarray(np.linalg.solve(certainty + prior, certainty @ fit.x)[:3])
