"""Marginalising the likelihood over the parameters of a host model."""

from collections.abc import Callable
from itertools import product

import numpy as np

from sirenscale.inference.posterior.grid import Grid
from sirenscale.inference.standard_likelihood import Curves
from sirenscale.numerics.arrays import Floats, batches
from sirenscale.numerics.log_sums import log_total
from sirenscale.physics.hosts import HostFamily, HostModel

#: The most models that one posterior may need.
MAX_MODELS = 20_000
FAILURE = (
    f"The integral over the host model's range needs more than {MAX_MODELS:,} nodes. Narrow it."
)

# The change of the CDF at which the doubling stops. The error left is far smaller, because each
# doubling divides it by 64 or more.
_TOLERANCE = 5e-3
_BATCH = 8  # models whose curves are held at once


def marginalise(
    log_likelihood: Callable[[HostModel], Curves], family: HostFamily, grid: Grid
) -> Floats:
    """ln ∫ L dθ under a flat prior, for curves (..., H0) whose first points are the `grid`.

    The trapezoid rule in t, with θ = t - sin(2πt) / 2π (Sidi's sin² transformation), converges fast
    and reuses its nodes. They double along each parameter until the posteriors stop changing;
    those that do not are NaN.
    """
    dimensions = len(family.ranges)
    intervals = [8] * dimensions
    # The sum over nodes, kept apart by whether each index is odd, which gives the coarser rules.
    sums: dict[tuple[int, ...], Floats] = {}

    def add(parity: tuple[int, ...]) -> None:
        axes = [np.arange(2 - odd, n, 2) / n for odd, n in zip(parity, intervals, strict=True)]
        nodes = np.array(list(product(*axes)))
        quantiles = nodes - np.sin(2 * np.pi * nodes) / (2 * np.pi)
        log_weights = np.log(2 * np.sin(np.pi * nodes) ** 2).sum(axis=1)
        for some in batches(len(nodes), _BATCH):
            curves = [log_likelihood(family.at(quantile)) for quantile in quantiles[some]]
            part = _weighted_sum(curves, log_weights[some])
            sums[parity] = log_total(np.array([sums[parity], part])) if parity in sums else part

    while True:
        for parity in product((0, 1), repeat=dimensions):
            if parity not in sums:
                add(parity)
        total = log_total(np.array(list(sums.values())))
        change = np.array([_change(sums, axis, total, grid) for axis in range(dimensions)])
        unsettled = change.max(axis=0) > _TOLERANCE
        if not unsettled.any() or 2 * np.prod(intervals) > MAX_MODELS:
            total[unsettled] = np.nan
            return np.asarray(total - np.log(np.prod(intervals)))
        axis = int(change.reshape(dimensions, -1).max(axis=1).argmax())
        intervals[axis] *= 2
        for odd in [parity for parity in sums if parity[axis]]:
            even = (*odd[:axis], 0, *odd[axis + 1 :])
            sums[even] = log_total(np.array([sums[even], sums.pop(odd)]))


def _weighted_sum(curves: list[Curves], log_weights: Floats) -> Floats:
    """ln Σ weight × L, in the curves' own precision below the highest of their levels."""
    levels = np.array(
        [each.level + weight for each, weight in zip(curves, log_weights, strict=True)]
    )
    terms, top = np.array([each.values for each in curves]), levels.max(axis=0)
    terms += (levels - top).astype(terms.dtype)
    return np.asarray(log_total(terms) + top)


def _change(sums: dict[tuple[int, ...], Floats], axis: int, total: Floats, grid: Grid) -> Floats:
    """How far each CDF, normalisation included, is from that with half the nodes along `axis`."""
    coarse = np.log(2) + log_total(np.array([s for parity, s in sums.items() if not parity[axis]]))
    top = total[..., : len(grid)].max(axis=-1, keepdims=True)
    fine, coarse = (np.exp(curve[..., : len(grid)] - top) * grid.dH0 for curve in (total, coarse))
    return np.asarray(np.abs(np.cumsum(fine - coarse, axis=-1)).max(axis=-1) / fine.sum(axis=-1))
