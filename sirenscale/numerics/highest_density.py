"""Highest-density regions of densities whose logarithms are known on an even grid.

The region's ends lie wherever the density crosses a level, so the density is interpolated until
straight lines between its nodes describe it. Positions are counted in steps from the first node.
"""

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.resampling import blocks, resample
from sirenscale.numerics.windows import NEGLIGIBLE, find_windows, row_maxima

# With straight lines, a cumulative probability errs by at most the density's roughness / 12. A
# Gaussian has this roughness at 7 steps to the standard deviation, where the error is 4e-4.
_ROUGH = 0.02
_FEWEST_NODES = 24  # a density on fewer nodes is refined however smooth it looks
_REFINEMENT = 4  # each refinement makes the step this much finer
_MOST_REFINEMENTS = 8  # a step of 1.5e-5 of the first, at which single precision gives out
_INTERVAL_NODES = 8001  # over all of a density, which places its mode to 0.001 standard deviations


def mass_above(log_p: Floats, position: Floats) -> Floats:
    """The probability where the density exceeds that at `position`: (..., node) → (...).

    It is the level of the smallest highest-density region that holds the position. It is NaN for
    a row or a position that is NaN.
    """
    positions = np.broadcast_to(position, log_p.shape[:-1]).ravel()
    with np.errstate(invalid="ignore", divide="ignore"):
        mass = _refined(log_p.reshape(-1, log_p.shape[-1]), positions, _MOST_REFINEMENTS)
    return mass.reshape(log_p.shape[:-1])


def mode_and_interval(log_p: Floats, probability: float) -> tuple[float, float, float]:
    """The peak of one density, and the ends of the shortest interval with this probability.

    If the density has one peak, that interval is its highest-density region.
    """
    held = np.flatnonzero(log_p > log_p.max() + NEGLIGIBLE)
    position = np.linspace(max(held[0] - 1, 0), min(held[-1] + 1, len(log_p) - 1), _INTERVAL_NODES)
    p = np.exp((resample(log_p, position) - log_p.max()).clip(2 * NEGLIGIBLE))
    below = np.append(0, np.cumsum(p[1:] + p[:-1]))
    start = np.linspace(0, 1 - probability, _INTERVAL_NODES)
    low, high = (
        np.interp(own * below[-1], below, position) for own in (start, start + probability)
    )
    shortest = np.argmin(high - low)
    return float(position[p.argmax()]), float(low[shortest]), float(high[shortest])


def _refined(log_p: Floats, position: Floats, refinements_left: int) -> Floats:
    """`mass_above` for (row, node). It calls itself with finer nodes for the rough rows."""
    mass, rough = np.full(len(log_p), np.nan), np.zeros(len(log_p), bool)
    usable = np.flatnonzero(~np.isnan(position) & ~np.isnan(log_p[:, 0]))
    for part in blocks(len(usable), log_p.shape[1]):
        rows = usable[part]
        p = log_p[rows]
        p -= row_maxima(p)[:, None]
        np.exp(p.clip(2 * NEGLIGIBLE, 0, out=p), out=p)  # the clip avoids slow denormal numbers
        total = _trapezoid(p)
        if refinements_left:
            rough[rows] = _is_rough(p, total)
        if not rough[rows].all():
            mass[rows] = np.clip(_area_above(p, position[rows]) / total, 0, 1)

    again = np.flatnonzero(rough)
    for windows in find_windows(log_p[again]):
        rows, nodes = again[windows.rows], np.arange(windows.steps * _REFINEMENT + 1)
        finer = resample(windows.log_p, windows.margin + nodes / _REFINEMENT)
        place = (position[rows] - windows.start) * _REFINEMENT
        mass[rows] = _refined(finer, place, refinements_left - 1)
    return mass


def _trapezoid(values: Floats) -> Floats:
    """The integral of each row at unit steps. `np.trapezoid` would copy the array twice."""
    weights = np.ones(values.shape[1], values.dtype)
    weights[[0, -1]] = 0.5
    return np.asarray(np.vecdot(values, weights))


def _is_rough(p: Floats, total: Floats) -> NDArray[np.bool_]:
    """Which rows need a finer step. The roughness is √Σ(p[i+1] - p[i])² / ∫p."""
    # The sum is multiplied out, so that the differences need no array of their own.
    squares = 2 * (np.vecdot(p, p) - np.vecdot(p[:, 1:], p[:, :-1])) - p[:, 0] ** 2 - p[:, -1] ** 2
    return np.asarray((squares > (_ROUGH * total) ** 2) | (p.shape[1] < _FEWEST_NODES))


def _area_above(p: Floats, position: Floats) -> Floats:
    """The integral of each row of `p` over the region where it exceeds its value at `position`.

    Call that value the floor. The integral is the area that stands above the floor, plus the floor
    times the length of the region.
    """
    steps, row = p.shape[1] - 1, np.arange(len(p))
    place = np.clip(position, 0, steps)
    node = np.minimum(place.astype(np.intp), steps - 1)
    left, right = p[row, node], p[row, node + 1]
    floor = (left + (right - left) * (place - node)).astype(p.dtype)
    above = p > floor[:, None]

    # The intervals in which the density crosses the floor, and where in them.
    row, node = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), steps)
    before, after = p[row, node] - floor[row], p[row, node + 1] - floor[row]
    falling, crossing = before > 0, before / (before - after)

    # In those intervals the trapezoid rule counts too much of what stands above the floor.
    surplus = np.where(falling, before * (1 - crossing), after * crossing) / 2
    raised = _trapezoid(np.maximum(p, floor[:, None]))
    standing = raised - floor * steps - np.bincount(row, surplus, len(p))
    # The region's length is the sum of its right ends minus the sum of its left ends.
    ends = np.where(falling, 1, -1) * (node + crossing)
    length = np.bincount(row, ends, len(p)) + steps * above[:, -1]
    return np.asarray(standing + floor * length)
