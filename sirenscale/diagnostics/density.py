"""Integrals of posteriors that are known as logarithms on an even grid.

Positions are in steps from the first of the `inner` nodes, which are as for `patches.resolve`.
An unfinished row, or a truth of NaN, gives NaN.
"""

from collections.abc import Callable

import numpy as np

from sirenscale.diagnostics.patches import WHOLE, Patch, resolve, trapezoid
from sirenscale.numerics.arrays import Floats


def rank_and_moments(log_p: Floats, truth: Floats, inner: slice = WHOLE) -> Floats:
    """The probability below `truth`, mean and standard deviation: (..., node) → (..., 3)."""
    return _integrate(_rank_and_moments, log_p, truth, inner, shape=(3,))


def mass_and_median(log_p: Floats, inner: slice = WHOLE) -> Floats:
    """ln ∫p and the median: (..., node) → (..., 2)."""
    return _integrate(_mass_and_median, log_p, 0.0, inner, shape=(2,))


def mass_above(log_p: Floats, truth: Floats) -> Floats:
    """The probability where the density exceeds that at `truth`: (..., node) → (...).

    It is the level of the smallest highest-density region that holds the truth.
    """
    return _integrate(_mass_above, log_p, truth, WHOLE, shape=())


def _integrate(
    kernel: Callable[[Patch, Floats], Floats],
    log_p: Floats,
    truth: Floats | float,
    inner: slice,
    shape: tuple[int, ...],
) -> Floats:
    """What `kernel` makes of each posterior's finest patch, which has this `shape`."""
    truths = np.broadcast_to(truth, log_p.shape[:-1]).ravel()
    flat = log_p.reshape(-1, log_p.shape[-1])
    usable = np.flatnonzero(~np.isnan(truths) & ~np.isnan(flat[:, 0]))
    out = np.full((len(flat), *shape), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        for patch in resolve(flat, usable, inner):
            out[patch.rows] = kernel(patch, truths[patch.rows])
    return out.reshape((*log_p.shape[:-1], *shape))


def _rank_and_moments(patch: Patch, truth: Floats) -> Floats:
    p, total, nodes = patch.density, patch.total, patch.density.shape[1]
    node, into, left, right = patch.locate(truth)
    # Each row's sum up to its `node`: cut the flat array there, and keep every other piece.
    row_starts = nodes * np.arange(len(p))
    cuts = np.column_stack([row_starts, row_starts + node + 1]).ravel()
    whole_steps = np.add.reduceat(p.ravel(), cuts)[::2] - (left + p[:, 0]) / 2
    last_step = into * (left + (right - left) * into / 2)
    rank = np.clip((whole_steps + last_step) / total, 0, 1)

    # The variance is a small difference of large numbers if the grid is long.
    x = np.arange(nodes, dtype=p.dtype if nodes < 600 else float) - nodes // 2
    mean = trapezoid(p, x) / total
    std = np.sqrt(np.maximum(trapezoid(p, x**2) / total - mean**2, 0))
    return np.column_stack([rank, patch.start + patch.step * (nodes // 2 + mean), patch.step * std])


def _mass_and_median(patch: Patch, _: Floats) -> Floats:
    p, row = patch.density, np.arange(len(patch.rows))
    running = np.cumsum(p, axis=1)  # reaches half a step past its last node
    half = (patch.total + p[:, 0]) / 2
    node = (running >= half[:, None]).argmax(1)
    median = node + 0.5 - (running[row, node] - half) / p[row, node]
    log_mass = patch.log_peak + np.log(patch.total * patch.step, dtype=float)
    return np.column_stack([log_mass, patch.start + patch.step * median])


def _mass_above(patch: Patch, truth: Floats) -> Floats:
    """What stands above the density at `truth`, the floor, plus the floor times the length."""
    p, steps = patch.density, patch.density.shape[1] - 1
    _, into, left, right = patch.locate(truth)
    floor = (left + (right - left) * into).astype(p.dtype)
    above = p > floor[:, None]

    # The intervals in which the density crosses the floor, and where in them.
    row, node = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), steps)
    before, after = p[row, node] - floor[row], p[row, node + 1] - floor[row]
    falling, crossing = before > 0, before / (before - after)

    # There the trapezoid rule counts too much of what stands above the floor.
    surplus = np.where(falling, before * (1 - crossing), after * crossing) / 2
    raised = trapezoid(np.maximum(p, floor[:, None]))
    standing = raised - floor * steps - np.bincount(row, surplus, len(p))
    # The region's length is the sum of its right ends less the sum of its left ends.
    ends = np.where(falling, 1, -1) * (node + crossing)
    length = np.bincount(row, ends, len(p)) + steps * above[:, -1]
    return np.asarray(np.clip((standing + floor * length) / patch.total, 0, 1))
