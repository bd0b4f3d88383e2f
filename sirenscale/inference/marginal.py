"""Marginalising a likelihood over parameters that have a range."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from sirenscale.inference.likelihood import Curves, E, H0Points, Jumps, Likelihood
from sirenscale.inference.posterior.grid import Grid
from sirenscale.numerics.arrays import Bools, Floats, batches
from sirenscale.numerics.log_sums import log_total

#: The most values of the parameters at which one posterior may need its likelihood.
MAX_MODELS = 20_000
FAILURE = f"The integral over the ranges needs more than {MAX_MODELS:,} nodes. Narrow them."

# The nodes stop doubling when the CDF changes by less than this. The error that is left is far
# smaller, because each doubling divides it by 64 or more.
_TOLERANCE = 5e-3
_BATCH = 8  # The curves of so many nodes are in memory at once.


@dataclass(frozen=True)
class Marginalised(Likelihood[E]):
    """The mean of a likelihood over some parameters, each with a flat prior."""

    #: Takes each parameter's quantile of its prior, from 0 to 1, to the likelihood there.
    at: Callable[[Floats], Likelihood[E]]
    #: The number of parameters.
    dimensions: int

    @cached_property
    def _extremes(self) -> list[Likelihood[E]]:
        return [self.at(np.full(self.dimensions, end)) for end in (0.0, 1.0)]

    def narrowest_width(self, events: E) -> float:
        return min(each.narrowest_width(events) for each in self._extremes)

    @property
    def needs_grid(self) -> bool:
        return True

    @property
    def has_jumps(self) -> bool:
        return self._extremes[0].has_jumps

    @property
    def jumps_vary(self) -> bool:
        return self._extremes[0].jumps_vary

    def jumps(self, events: E) -> Jumps:
        return Jumps(*np.hstack([each.jumps(events) for each in self._extremes]))

    def curves(self, events: E, points: H0Points) -> Curves:
        """A posterior that fails at any value of the parameters fails as a whole."""
        assert points.grid is not None
        failures: dict[str, Bools] = {}

        def at_node(quantiles: Floats) -> Curves:
            curves = self.at(quantiles).curves(events, points)
            if not curves.failures:
                return curves
            for reason, where in curves.failures.items():
                failures[reason] = where | failures.get(reason, False)
            failed = curves.failed()[..., None]
            values, level = (np.where(failed, 0, own) for own in (curves.values, curves.level))
            return replace(curves, values=values, level=level)

        values, unsettled = _integrate(at_node, self.dimensions, points.grid)
        failures = {FAILURE: unsettled} | failures if unsettled.any() else failures
        return Curves(values, np.zeros((*events.shape, 1)), failures)


def _integrate(
    curves_at: Callable[[Floats], Curves], dimensions: int, grid: Grid
) -> tuple[Floats, Bools]:
    """ln ∫ L dθ over the unit cube, and which of the posteriors did not converge.

    The trapezoid rule in t, with θ = t - sin(2πt) / 2π (Sidi's sin² transformation), converges fast
    and reuses its nodes. They double along one parameter at a time, until the posteriors on the
    `grid` stop changing.
    """
    intervals = [8] * dimensions
    # The nodes are summed in groups, by whether each of their indices is odd or even. The groups
    # with an even index make up the rule with half the nodes along that parameter.
    sums: dict[tuple[int, ...], Floats] = {}

    def add(parity: tuple[int, ...]) -> None:
        axes = [np.arange(2 - odd, n, 2) / n for odd, n in zip(parity, intervals, strict=True)]
        nodes = np.array(list(product(*axes)))
        quantiles = nodes - np.sin(2 * np.pi * nodes) / (2 * np.pi)
        log_weights = np.log(2 * np.sin(np.pi * nodes) ** 2).sum(axis=1)
        for some in batches(len(nodes), _BATCH):
            part = _weighted_sum(list(map(curves_at, quantiles[some])), log_weights[some])
            sums[parity] = log_total(np.array([sums[parity], part])) if parity in sums else part

    while True:
        for parity in product((0, 1), repeat=dimensions):
            if parity not in sums:
                add(parity)
        total = log_total(np.array(list(sums.values())))
        change = np.array([_change(sums, axis, total, grid) for axis in range(dimensions)])
        unsettled = change.max(axis=0) > _TOLERANCE
        if not unsettled.any() or 2 * np.prod(intervals) > MAX_MODELS:
            return total - np.log(np.prod(intervals)), unsettled
        axis = int(change.reshape(dimensions, -1).max(axis=1).argmax())
        intervals[axis] *= 2
        for odd in [parity for parity in sums if parity[axis]]:
            even = (*odd[:axis], 0, *odd[axis + 1 :])
            sums[even] = log_total(np.array([sums[even], sums.pop(odd)]))


def _weighted_sum(curves: list[Curves], log_weights: Floats) -> Floats:
    """ln Σ weight × L. The highest level is taken out first, so that single precision serves."""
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
