"""From a likelihood to posteriors: the one path that campaigns and single calls share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from sirenscale.inference.likelihood import E, H0Points, Likelihood, with_grid
from sirenscale.inference.posterior.grid import MAX_INTERVALS, JumpGrid, SmoothGrid
from sirenscale.inference.posterior.summaries import summarise
from sirenscale.numerics.arrays import Floats, batches

#: Arrays with the shape (realization, threshold, n_gw, ...), under their names in the results.
#: One more, "failure", holds the reason where the others are NaN, and None elsewhere.
Posteriors = dict[str, NDArray[Any]]

_SUMMARIES = ("rank", "mean", "std", "median")
_MAX_VALUES = 2**21  # of ln L at one time, which take 16 MB
_MAX_JUMPS = MAX_INTERVALS  # A grid is cut at so many of the largest jumps of ln L.


@dataclass(frozen=True)
class Inference(Generic[E]):
    """Turns a likelihood into posteriors under a flat prior on H0."""

    likelihood: Likelihood[E]

    def posteriors(self, events: E, stored: H0Points, H0_true: Floats) -> Posteriors:
        """`log_posterior` at the `stored` points, which span the prior, its summaries and `ess`."""
        low, high = stored.values[[0, -1]]
        if not self.likelihood.has_jumps:
            return self._on_grid(events, stored, H0_true, self.grid(events, low, high))

        # Each threshold has jumps of its own, and so has each observation of the redshifts.
        batch = 1 if self.likelihood.jumps_vary else len(H0_true)

        def of_threshold(own: E) -> Iterator[Posteriors]:
            for rows in batches(len(H0_true), batch):
                some = own[rows]
                yield self._on_grid(some, stored, H0_true[rows], self.grid(some, low, high))

        return joined((joined(of_threshold(own)) for own in events.by_threshold()), axis=1)

    def grid(self, events: E, low: float, high: float) -> SmoothGrid | JumpGrid:
        """A grid from `low` to `high` for the posteriors of events that share their jumps."""
        width = self.likelihood.narrowest_width(events)
        if not self.likelihood.has_jumps:
            return SmoothGrid.resolving(low, high, width)
        H0, size = self.likelihood.jumps(events)
        inside = (low < H0) & (high > H0)
        largest = H0[inside][size[inside].argsort(stable=True)[-_MAX_JUMPS:]]
        return JumpGrid.resolving(low, high, width, events.n_gw[-1], largest)

    def _on_grid(
        self, events: E, stored: H0Points, H0_true: Floats, grid: SmoothGrid | JumpGrid
    ) -> Posteriors:
        """Posteriors that turn out too narrow for the `grid` are done again on a finer one."""
        points, shape = with_grid(stored, grid), events.shape
        batch = max(1, _MAX_VALUES // (shape[1] * shape[2] * len(points.values)))
        if len(H0_true) > batch:
            return joined(
                self._on_grid(events[rows], stored, H0_true[rows], grid)
                for rows in batches(len(H0_true), batch)
            )

        curves = self.likelihood.curves(events, points)
        values, failed = curves.values.reshape(-1, len(points.values)), curves.failed().ravel()
        values[failed] = 0
        summary = summarise(values[:, : len(grid)], grid, np.repeat(H0_true, shape[1] * shape[2]))
        log_posterior = np.empty((len(values), len(stored.values)), np.float32)
        log_evidence = summary.log_evidence.astype(values.dtype)
        np.subtract(values[:, len(grid) :], log_evidence[:, None], out=log_posterior)

        ess = np.full(shape, np.inf) if curves.ess is None else curves.ess
        flat = {name: getattr(summary, name).astype(np.float32) for name in _SUMMARIES}
        flat |= {"log_posterior": log_posterior, "ess": ess.ravel().astype(np.float32)}
        if curves.densities is not None:
            flat["densities"] = curves.densities.reshape(-1, *curves.densities.shape[3:])
        for array in flat.values():
            array[failed] = np.nan
        result = {name: array.reshape(shape + array.shape[1:]) for name, array in flat.items()}
        result["failure"] = np.empty(shape, object)
        for reason, where in curves.failures.items():
            result["failure"][where] = reason

        coarse = np.flatnonzero(~summary.resolved.reshape(shape[0], -1).all(axis=1))
        if len(coarse) and grid.intervals < MAX_INTERVALS:
            again = self._on_grid(events[coarse], stored, H0_true[coarse], grid.finer(4))
            for name, array in result.items():
                array[coarse] = again[name]
        return result


def joined(parts: Iterable[Posteriors], axis: int = 0) -> Posteriors:
    """The posteriors of several batches, one after the other along an axis."""
    first, *rest = parts
    if not rest:
        return first
    return {name: np.concatenate([part[name] for part in (first, *rest)], axis) for name in first}
