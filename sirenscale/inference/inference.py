"""From events and catalogues to posteriors: the one path that campaigns and single calls share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from sirenscale.inference import marginal
from sirenscale.inference.events import Events
from sirenscale.inference.full_likelihood import average, importance
from sirenscale.inference.observed_catalog import Catalog
from sirenscale.inference.posterior.grid import MAX_INTERVALS, Grid, JumpGrid, SmoothGrid
from sirenscale.inference.posterior.summaries import summarise
from sirenscale.inference.standard_likelihood import Curves, lattice_step, log_likelihood
from sirenscale.numerics.arrays import Floats, batches
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.detector import narrowest_width
from sirenscale.physics.hosts import HostFamily, extremes

Posteriors = dict[str, NDArray[np.float32]]

_SUMMARIES = ("rank", "mean", "std", "median")
_MAX_VALUES = 2**21  # of ln L at one time
# A grid is cut at the largest jumps of ln L. Smaller ones average out.
_MAX_JUMPS, _SMALLEST_JUMP = 2**17, 0.02


@dataclass(frozen=True)
class Inference:
    """One analysis of some lines of sight."""

    catalogs: Sequence[Catalog]
    analysis: Analysis
    #: Takes a realization's number to the generator for its draws of the full likelihood.
    generator: Callable[[int], np.random.Generator]

    @property
    def needs_grid(self) -> bool:
        return self.analysis.is_full or isinstance(self.analysis.f_rate, HostFamily)

    @property
    def failure(self) -> str:
        """Why a posterior is NaN."""
        return importance.FAILURE if self.analysis.is_full else marginal.FAILURE

    def grid(self, events: Events, low: float, high: float) -> SmoothGrid | JumpGrid:
        """For the posteriors of `events`, which must all have the same jumps."""
        n_gw = events.n_gw[-1]
        width = narrowest_width(events.sigma_dl, n_gw)
        if self.analysis.has_jumps:
            return JumpGrid.resolving(low, high, width, n_gw, self._jumps(events, low, high))
        return SmoothGrid.resolving(low, high, width)

    def _jumps(self, events: Events, low: float, high: float) -> Floats:
        """The H0 at which a host's true distance passes the threshold, and ln L drops by much."""
        places, sizes = [], []
        for catalog, model in product(self.catalogs, extremes(self.analysis.f_rate)):
            z, gain = catalog.steps(model, self.analysis, events.realizations[0])
            size = gain * events.n_gw[-1] / len(self.catalogs)
            large = size > _SMALLEST_JUMP
            H0 = scaled_distance(z[large], self.analysis.Om0) / events.thresholds[0]
            inside = (low < H0) & (high > H0)
            places.append(H0[inside])
            sizes.append(size[large][inside])
        return np.concatenate(places)[np.concatenate(sizes).argsort(stable=True)[-_MAX_JUMPS:]]

    def log_likelihood(
        self, events: Events, grid: Grid | None, H0: Floats
    ) -> tuple[Curves, Floats]:
        """ln L on the grid and then at `H0`, and the effective sample size.

        That is infinite where nothing is drawn.
        """
        if grid is not None:
            H0 = np.append(grid.H0, H0)
        analysis, model = self.analysis, self.analysis.f_rate
        step = lattice_step(events.sigma_dl, events.n_gw[-1])
        plain = partial(log_likelihood, events, self.catalogs, analysis=analysis, H0=H0, step=step)
        ess = np.full(events.shape, np.inf)
        if isinstance(model, HostFamily):
            assert grid is not None
            values = marginal.marginalise(plain, model, grid)
        elif analysis.is_full:
            assert grid is not None
            values, ess = average.full_log_likelihood(
                events, self.catalogs[0], model, analysis, grid, H0, step, self.generator
            )
        else:
            return plain(model), ess
        return Curves(values, np.zeros((*events.shape, 1))), ess

    def posteriors(self, events: Events, H0: Floats, H0_true: Floats) -> Posteriors:
        """`log_posterior` at `H0` under a flat prior over its range, its summaries and `ess`.

        Each has the shape (realization, threshold, n_gw, ...). They are NaN where `failure` holds.
        """
        if not self.analysis.has_jumps:
            return self._on_grid(events, H0, H0_true, self.grid(events, H0[0], H0[-1]))

        # Each threshold has jumps of its own, and so has each observation of the redshifts.
        batch = 1 if any(catalog.observe for catalog in self.catalogs) else len(H0_true)

        def of_threshold(own: Events) -> Iterator[Posteriors]:
            for rows in batches(len(H0_true), batch):
                some = own[rows]
                yield self._on_grid(some, H0, H0_true[rows], self.grid(some, H0[0], H0[-1]))

        return _joined((_joined(of_threshold(own)) for own in events.by_threshold()), axis=1)

    def _on_grid(
        self, events: Events, H0: Floats, H0_true: Floats, grid: SmoothGrid | JumpGrid
    ) -> Posteriors:
        batch = max(1, _MAX_VALUES // (events.shape[1] * events.shape[2] * (len(grid) + len(H0))))
        if len(H0_true) > batch:
            return _joined(
                self._on_grid(events[rows], H0, H0_true[rows], grid)
                for rows in batches(len(H0_true), batch)
            )

        curves, ess = self.log_likelihood(events, grid, H0)
        values = curves.values.reshape(ess.size, -1)
        failed = np.isnan(values[:, 0])
        values[failed] = 0
        truth = np.repeat(H0_true, ess[0].size)
        summary = summarise(values[:, : len(grid)], grid, truth)
        log_posterior = np.empty((len(values), len(H0)), np.float32)
        log_evidence = summary.log_evidence.astype(values.dtype)
        np.subtract(values[:, len(grid) :], log_evidence[:, None], out=log_posterior)

        flat = {name: getattr(summary, name).astype(np.float32) for name in _SUMMARIES}
        flat |= {"log_posterior": log_posterior, "ess": ess.ravel().astype(np.float32)}
        for array in flat.values():
            array[failed] = np.nan
        result = {name: array.reshape(ess.shape + array.shape[1:]) for name, array in flat.items()}
        coarse = np.flatnonzero(~summary.resolved.reshape(len(ess), -1).all(axis=1))
        if len(coarse) and grid.intervals < MAX_INTERVALS:
            again = self._on_grid(events[coarse], H0, H0_true[coarse], grid.finer(4))
            for name, array in result.items():
                array[coarse] = again[name]
        return result


def _joined(parts: Iterable[Posteriors], axis: int = 0) -> Posteriors:
    first, *rest = parts
    if not rest:
        return first
    return {name: np.concatenate([part[name] for part in (first, *rest)], axis) for name in first}
