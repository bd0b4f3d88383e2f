"""Integrals of posteriors that are known as logarithms on an even grid.

Positions are in steps from the first of the `inner` nodes, which are as for `patches.resolve`.
An unfinished row, or a truth of NaN, gives NaN.
"""

from collections.abc import Callable

import numpy as np

from sirenscale.diagnostics.patches import WHOLE, Patch, resolve, trapezoid
from sirenscale.physics.arrays import Floats


def _integrate(
    kernel: Callable[[Patch, Floats], Floats],
    log_p: Floats,
    truth: Floats | float,
    inner: slice,
    *size: int,
) -> Floats:
    position = np.broadcast_to(truth, log_p.shape[:-1]).ravel()
    out = np.full((len(position), *size), np.nan)
    flat = log_p.reshape(-1, log_p.shape[-1])
    with np.errstate(invalid="ignore", divide="ignore"):
        for patch in resolve(flat, np.flatnonzero(~np.isnan(position + flat[:, 0])), inner):
            out[patch.rows] = kernel(patch, position[patch.rows])
    return out.reshape((*log_p.shape[:-1], *size))


def _rank_and_moments(patch: Patch, position: Floats) -> Floats:
    p, total, nodes = patch.density, patch.total, patch.density.shape[1]
    node, into, left, right = patch.locate(position)
    first = nodes * np.arange(len(p))
    upto = np.add.reduceat(p.ravel(), np.column_stack([first, first + node + 1]).ravel())[::2]
    below = upto - (left + p[:, 0]) / 2 + into * (left + (right - left) * into / 2)
    # The variance is a small difference of large numbers if the grid is long.
    x = np.arange(nodes, dtype=p.dtype if nodes < 600 else float) - nodes // 2
    mean = trapezoid(p, x) / total
    std = np.sqrt(np.maximum(trapezoid(p, x**2) / total - mean**2, 0))
    rank = np.clip(below / total, 0, 1)
    return np.column_stack([rank, patch.start + patch.step * (nodes // 2 + mean), patch.step * std])


def rank_and_moments(log_p: Floats, truth: Floats, inner: slice = WHOLE) -> Floats:
    """The probability below `truth`, mean and standard deviation: (..., node) → (..., 3)."""
    return _integrate(_rank_and_moments, log_p, truth, inner, 3)


def _mass_and_median(patch: Patch, _: Floats) -> Floats:
    p, row = patch.density, np.arange(len(patch.rows))
    running = np.cumsum(p, axis=1)  # reaches half a step past its last node
    half = (patch.total + p[:, 0]) / 2
    node = (running >= half[:, None]).argmax(1)
    median = node + 0.5 - (running[row, node] - half) / p[row, node]
    log_mass = patch.log_peak + np.log(patch.total * patch.step, dtype=float)
    return np.column_stack([log_mass, patch.start + patch.step * median])


def mass_and_median(log_p: Floats, inner: slice = WHOLE) -> Floats:
    """ln ∫p and the median: (..., node) → (..., 2)."""
    return _integrate(_mass_and_median, log_p, 0.0, inner, 2)


def _mass_above(patch: Patch, position: Floats) -> Floats:
    p, last = patch.density, patch.density.shape[1] - 1
    _, into, left, right = patch.locate(position)
    floor = (left + (right - left) * into).astype(p.dtype)
    above = p > floor[:, None]
    row, node = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), last)
    left, right = p[row, node] - floor[row], p[row, node + 1] - floor[row]
    into = left / (left - right)
    # The mass is what stands above the floor, plus the floor's height times the region's length.
    # Where the density crosses the floor, the trapezoid rule counts too much of the first.
    surplus = np.where(left > 0, left * (1 - into), right * into) / 2
    ends = np.where(left > 0, 1, -1) * (node + into) * floor[row] - surplus
    mass = trapezoid(np.maximum(p, floor[:, None])) - floor * last * ~above[:, -1]
    return np.asarray(np.clip((mass + np.bincount(row, ends, len(p))) / patch.total, 0, 1))


def mass_above(log_p: Floats, truth: Floats) -> Floats:
    """The probability where the density exceeds that at `truth`: (..., node) → (...).

    It is the level of the smallest highest-density region that holds the truth.
    """
    return _integrate(_mass_above, log_p, truth, WHOLE)
