"""Marginalising a likelihood over parameters that have a range."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Generic

import numpy as np

from sirenscale.inference.likelihood import Curves, E, H0Points, Jumps, Likelihood
from sirenscale.inference.ranges import densities
from sirenscale.inference.ranges.integral import IntegralColumns, integrate
from sirenscale.inference.ranges.search import MAX_NODES, NodeSearch, Solved
from sirenscale.numerics.arrays import Floats, Ints, batches
from sirenscale.physics.assumptions import Analysis

FAILURE = (
    "The likelihood changes too sharply within the ranges for its integral over them to converge. "
    "Narrow them, or fit fewer parameters."
)

# For one, two and three ranges: the most cuts of the prior of one posterior. Each adds a search.
_MAX_CUTS = (40, 40, 4)
_MAX_VALUES = 2**25  # of ln L at all nodes of one search, which take 256 MB


def marginalised(
    analysis: Analysis, likelihood: Callable[[Analysis], Likelihood[E]], together: int | None = None
) -> Likelihood[E]:
    """The likelihood of any analysis, given the `likelihood` of one that has no ranges."""
    if not analysis.ranges:
        return likelihood(analysis)
    return Marginalised(
        lambda quantiles: likelihood(analysis.at(quantiles)), len(analysis.ranges), together
    )


@dataclass(frozen=True)
class Marginalised(Likelihood[E]):
    """The mean of a likelihood over some parameters, each with a flat prior."""

    #: Takes each parameter's quantile of its prior, from 0 to 1, to the likelihood there.
    at: Callable[[Floats], Likelihood[E]]
    #: The number of parameters.
    dimensions: int
    #: Realizations share their nodes until they have about so many events together. Shared nodes
    #: are more, but each needs its tables only once. With None, as many share as memory allows.
    together: int | None = None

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
        """Far in its tails a curve is too low, as it is summed only where the posterior lies."""
        assert points.grid is not None
        count, length = prod(events.shape), len(points.values)
        log_weights = np.full(length, -np.inf)
        log_weights[: len(points.grid)] = np.log(points.grid.dH0)
        columns = IntegralColumns(np.arange(length), log_weights)
        values, reasons = np.zeros((count, length)), np.empty(count, object)
        fitted = np.full((count, self.dimensions, densities.LENGTH), np.nan)
        evidence = np.full(count, -np.inf)
        for own in self.solutions(events, points, reasons):
            integral = integrate(
                own.polynomial, own.rows, columns, own.windows, own.counts, with_sizes=False
            )
            numbers, curves = own.posteriors, integral.curves
            packed = np.stack(
                [densities.packed(own.windows[:, a], d) for a, d in enumerate(integral.densities)],
                1,
            )
            total = np.logaddexp(evidence[numbers], integral.log_evidence)
            for row in np.flatnonzero(np.isfinite(evidence[numbers])):  # It has earlier parts.
                number = numbers[row]
                shares = np.exp(
                    np.append(evidence[number], integral.log_evidence[row]) - total[row]
                )
                pairs = np.stack([fitted[number], packed[row]], axis=1)
                packed[row] = [densities.mixed(pair, shares) for pair in pairs]
                curves[row] = np.logaddexp(values[number], curves[row])
            values[numbers], fitted[numbers], evidence[numbers] = curves, packed, total
        return Curves(
            values.reshape(*events.shape, -1),
            np.zeros((*events.shape, 1)),
            {why: (reasons == why).reshape(events.shape) for why in set(reasons) if why},
            densities=fitted.reshape(*events.shape, *fitted.shape[1:]),
        )

    def solutions(self, events: E, points: H0Points, reasons: np.ndarray) -> Iterator[Solved]:
        """The polynomials for ln L. Posteriors are numbered as in the flattened `events.shape`.

        Where one polynomial does not converge, the prior is cut into parts, each with its own. If
        that does not help, or the likelihood fails where it is greatest, `reasons` gets the cause.
        """
        realizations, per_row = events.shape[0], prod(events.shape[1:])
        rows = _MAX_VALUES // (MAX_NODES[self.dimensions - 1] * per_row * len(points.values))
        if self.together:
            rows = min(rows, self.together // (events.shape[1] * int(events.n_gw[-1])))
        prior = np.tile([0.0, 1.0], (self.dimensions, 1))
        searches = [
            (np.arange(some.start * per_row, some.stop * per_row), prior)
            for some in batches(realizations, max(rows, 1))
        ]
        best, cuts = np.full(len(reasons), -np.inf), np.zeros(len(reasons), int)
        most_cuts = _MAX_CUTS[self.dimensions - 1]
        for wanted, box in searches:
            if not len(group := wanted[cuts[wanted] <= most_cuts]):
                continue
            assert points.grid is not None
            nodes = _Nodes(self.at, events, points)
            search = NodeSearch(nodes.log_likelihood, group, box, points.grid)
            is_hopeless = np.all([own[group].astype(bool) for own in nodes.reasons], axis=0)
            if box is prior:
                reasons[group[is_hopeless]] = nodes.reasons[0][group[is_hopeless]]
            search.keep(~is_hopeless)
            for solved in () if is_hopeless.all() else search.solutions():
                for number, own in zip(solved.posteriors, solved.evidence, strict=True):
                    if own.max() > best[number]:
                        best[number] = own.max()
                        reasons[number] = nodes.reasons[own.argmax()][number]
                yield solved
            if len(search.posteriors):
                cuts[search.posteriors] += 1
                searches += search.halves()
        reasons[cuts > most_cuts] = FAILURE


class _Nodes(Generic[E]):
    """Computes ln L at one node after another, for the realizations that are still wanted."""

    def __init__(self, at: Callable[[Floats], Likelihood[E]], events: E, points: H0Points) -> None:
        self._at, self._all, self._points = at, events, points
        self._events, self._rows = events, np.arange(events.shape[0])
        #: For each node so far, why each posterior failed there, or None.
        self.reasons: list[np.ndarray] = []

    def log_likelihood(self, quantiles: Floats, posteriors: Ints) -> Floats:
        per_row = prod(self._all.shape[1:])
        rows, place = np.divmod(posteriors, per_row)
        # Fewer events lose the work that was kept with the others, so a few spare ones may stay.
        if len(wanted := np.unique(rows)) < len(self._rows) * (0.6 if self.reasons else 1):
            self._events, self._rows = self._all[wanted], wanted
        curves = self._at(quantiles).curves(self._events, self._points)
        own = self._rows.searchsorted(rows) * per_row + place
        self.reasons.append(np.empty(prod(self._all.shape), object))
        for reason, where in curves.failures.items():
            self.reasons[-1][posteriors[where.ravel()[own]]] = reason
        return curves.whole().reshape(-1, len(self._points.values))[own]
