"""Simultaneous bands for a PP curve, and the test that goes with them.

The curve F is the fraction of n ranks below each of `LEVELS`. Its departure from the diagonal is

    T = max over levels x of  n [F ln(F / x) + (1 - F) ln((1 - F) / (1 - x))],

the Berk-Jones statistic on a grid. The curves with T < t fill a band that is narrow at its ends,
so it notices posteriors of the wrong width as well as shifted ones. A curve's p-value is the
probability that uniform ranks leave, anywhere, the widest band that the curve leaves.
"""

import math
from functools import cache

import numpy as np

from sirenscale.numerics.arrays import Floats

#: The curve is tested every 2%. A finer grid costs more, and shifts and wrong widths are smooth.
BINS = 50
LEVELS = np.arange(BINS + 1) / BINS
_INNER = LEVELS[1:-1]
# T is rounded down to a multiple of this, so that many curves share one computation. That makes a
# p-value too large by at most a tenth.
_STEP = 0.1
_LARGEST_T = 25.0  # beyond it p < 1e-9, and an upper bound on p is enough
_LARGEST_N = 200  # beyond it the distribution of T hardly depends on n


def count_below(ranks: Floats) -> Floats:
    """How many draws lie below each level: (..., draw, cell) → (..., level).

    The finished cells of a draw share a weight of 1, so the last level holds the number of draws.
    """
    rows = math.prod(ranks.shape[:-2])
    # Unfinished cells go to bin 0, which is then emptied.
    bins = np.fmax(np.clip(ranks * BINS + 1, 1, BINS), 0).astype(np.intp).reshape(rows, -1)
    bins += (BINS + 1) * np.arange(rows)[:, None]  # so that one `bincount` serves all rows
    weights = None
    if ranks.shape[-1] > 1:
        there = ~np.isnan(ranks)
        weights = (there / np.maximum(there.sum(-1, keepdims=True), 1)).ravel()
    counts = np.bincount(bins.ravel(), weights, rows * (BINS + 1)).reshape(rows, BINS + 1)
    counts[:, 0] = 0
    return counts.cumsum(-1, dtype=float).reshape(*ranks.shape[:-2], BINS + 1)


def distance(fraction: Floats) -> Floats:
    """The largest distance of curves (..., level) from the diagonal."""
    return np.asarray(abs(fraction - LEVELS).max(-1))


def _divergence(fraction: Floats, level: Floats | float) -> Floats:
    """The square bracket in T."""
    f = np.clip(fraction, 1e-15, 1 - 1e-15)
    return np.asarray(f * np.log(f / level) + (1 - f) * np.log((1 - f) / (1 - level)))


def _probability_to_leave(n: int, bounds: Floats) -> Floats:
    """P(T ≥ bound) for n uniform ranks.

    The number of ranks below a level grows with the level as a Poisson process does, given that it
    ends at n. This carries the distribution of that number from one level to the next, and adds
    up the probability of stepping outside each band for the first time.
    """
    count = np.arange(n + 1)
    log_factorial = np.cumsum(np.log(np.maximum(count, 1)))

    def poisson(mean: float) -> Floats:
        probability: Floats = np.exp(count * math.log(mean) - mean - log_factorial)
        return np.where(
            probability > 1e-40, probability, 0
        )  # denormal numbers would slow the products

    jump = count - count[:, None]
    advance = np.where(jump >= 0, poisson(n / BINS)[jump], 0)  # from one level's count to the next
    # Four bands at a time. For larger products BLAS starts threads, which stall on a busy machine.
    stacked = np.resize(bounds, (math.ceil(len(bounds) / 4), 4, 1))
    inside = np.zeros((len(stacked), 4, n + 1))
    inside[..., 0] = 1
    left = np.zeros((len(stacked), 4))
    for level in _INNER:
        inside = inside @ advance
        leaving = inside * (n * _divergence(count / n, level) >= stacked)
        left += leaving @ poisson(n * (1 - level))[::-1].copy()  # and then ends at n
        inside -= leaving
    probability: Floats = np.minimum(left.ravel()[: len(bounds)] / poisson(n)[n], 1)
    return probability


def p_value(fraction: Floats, n: Floats) -> Floats:
    """The p-value of curves (..., level) made of `n` (...) draws; NaN where there are none."""
    t = n * _divergence(fraction[..., 1:-1], _INNER).max(-1)
    steps = np.floor(np.minimum(t, _LARGEST_T) / _STEP)
    sizes = np.broadcast_to(np.minimum(n, _LARGEST_N), t.shape)
    p = np.full(t.shape, np.nan)
    for size in np.unique(sizes[sizes > 0]):
        rows = sizes == size
        bounds, index = np.unique(steps[rows], return_inverse=True)
        p[rows] = _probability_to_leave(int(size), bounds * _STEP)[index]
    chernoff = 2 * len(_INNER) * np.exp(-t)  # an upper bound, which holds beyond `_LARGEST_T` too
    return np.asarray(np.minimum(p, chernoff))


@cache
def _bound(n: int, sigma: float) -> float:
    """The smallest t whose band holds uniform ranks as often as a normal's ±sigma does."""
    bounds = np.arange(0, sigma**2 / 2 + 6, _STEP, dtype=np.float64)
    probability = _probability_to_leave(n, bounds)
    return float(bounds[np.argmax(probability <= math.erfc(sigma / math.sqrt(2)))])


def band(n: int, sigma: float) -> Floats:
    """The lower and upper edge (2, level) of the simultaneous `sigma` band for `n` draws."""
    if n == 0:
        return np.full((2, BINS + 1), np.nan)
    bound = _bound(min(n, _LARGEST_N), sigma) / n
    # Bisection, at each level, between the diagonal and 0 or 1.
    near, far = np.stack([_INNER, _INNER]), np.array([[0.0], [1.0]])
    for _ in range(40):
        middle = (near + far) / 2
        inside = _divergence(middle, _INNER) < bound
        near, far = np.where(inside, middle, near), np.where(inside, far, middle)
    return np.pad(far, [(0, 0), (1, 1)], constant_values=[(0, 0), (0, 1)])
