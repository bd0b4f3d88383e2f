"""The full likelihood, which marginalises the true redshifts after it multiplies the events.

That is an average of the exact-redshift likelihood over the redshifts' posteriors: an integral for
one galaxy (Gair et al. 2023, Eq. 33), and an average over draws for more (Eq. 31).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import eye_array

from sirenscale.errors import InputError
from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.distance_only.full_likelihood import importance
from sirenscale.inference.distance_only.full_likelihood.exact_redshifts import ExactLikelihood
from sirenscale.inference.distance_only.standard_likelihood import NO_HOST, lattice_step
from sirenscale.inference.likelihood import Curves, H0Points, Likelihood
from sirenscale.inference.observed_catalog import CachedCatalog
from sirenscale.inference.posterior.grid import Grid
from sirenscale.inference.smooth_hosts import AssumedRedshifts
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import Panels
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.hosts import HostModel, own_weights, rates
from sirenscale.physics.redshift_posteriors import RedshiftPosteriors

MAX_GALAXIES = 10_000

# The galaxies that are not drawn may together give ln L this variance. Their effect on ln L is
# at most half of it.
_NEGLIGIBLE_VARIANCE = 0.02


def require_sparse(galaxies: int) -> None:
    if not 0 < galaxies <= MAX_GALAXIES:
        raise InputError(
            f'redshift_likelihood = "full" takes from 1 to {MAX_GALAXIES:,} galaxies, '
            f"not {galaxies:,}."
        )


@dataclass(frozen=True)
class FullLikelihood(Likelihood[DistanceEvents]):
    """For the events of one line of sight. `model` is the analysis's `f_rate`."""

    catalog: CachedCatalog
    analysis: Analysis
    model: HostModel
    #: Takes a realization's number to the generator for its draws of the redshifts.
    generator: Callable[[int], np.random.Generator]

    @property
    def needs_grid(self) -> bool:
        return True

    def narrowest_width(self, events: DistanceEvents) -> float:
        return self.analysis.detector.narrowest_width(events.n_gw[-1])

    def curves(self, events: DistanceEvents, points: H0Points) -> Curves:
        assert points.grid is not None
        weight = own_weights(self.model, self.catalog.load().galaxies)
        require_sparse(len(weight))
        values, ess = np.zeros((*events.shape, len(points.values))), np.full(events.shape, np.inf)
        no_host = np.zeros(events.shape, bool)
        step = lattice_step(self.analysis.detector, events.n_gw[-1])
        for place in np.ndindex(events.shape):
            row, column, shell = place
            realization, n_gw = int(events.realizations[row]), int(events.n_gw[shell])
            threshold = float(events.thresholds[column])
            own = DistanceEvents.single(events.dl[row, column, :n_gw], threshold)
            z, probability = self._redshift_posteriors(realization, n_gw)
            rate = rates(self.model, z) * (z < self.analysis.z_max)
            if not (weight @ probability * rate).any():
                no_host[place] = True
            elif len(weight) == 1:
                exact = ExactLikelihood(own, z[rate > 0], self.analysis, points, step)
                values[place] = exact.integral(probability[0, rate > 0])
            else:
                exact = ExactLikelihood(own, z, self.analysis, points, step)
                galaxies = importance.GalaxiesToDraw(z, probability, weight, rate)
                rng = self.generator(realization)
                values[place], ess[place] = _average(exact, galaxies, points.grid, rng)
        failures = {importance.FAILURE: np.isnan(ess), NO_HOST: no_host}
        failures = {reason: where for reason, where in failures.items() if where.any()}
        return Curves(values, np.zeros((*events.shape, 1)), failures, ess)

    def _redshift_posteriors(self, realization: int, n_gw: int) -> tuple[Floats, Floats]:
        """Some redshifts, and each galaxy's probability (galaxy, z) to be at them."""
        analysis, error = self.analysis, self.analysis.redshift_error
        model = self.catalog.get(AssumedRedshifts.of(analysis, self.model))
        observed = self.catalog.load().observed(realization) - error.bias
        order, count = np.argsort(observed), len(observed)
        classes = np.zeros(count, np.intp) if model.prior.classes is None else model.prior.classes
        may_be_outlier = error.may_be_outlier(observed[order], model.depth)
        posteriors = RedshiftPosteriors(observed[order], classes[order], may_be_outlier, model)
        # All events could share one host. Among many galaxies few do, and draws are noisier anyway.
        width = analysis.detector.narrowest_width(n_gw) * (1.5 if count == 1 else 4)
        width = min(width, analysis.detector.resolution)
        panels = Panels.spanning(
            *posteriors.z_range,
            lambda z: np.minimum(1.5 * model.scale(z), width * z),
            (*posteriors.breaks, analysis.z_max),
        )
        probability = posteriors.mix(eye_array(count, format="csr"), panels.z) * panels.dz
        used = probability.max(axis=0) > (0 if count == 1 else 1e-7)
        return panels.z[used], probability[np.argsort(order)][:, used]


def _average(
    exact: ExactLikelihood,
    galaxies: importance.GalaxiesToDraw,
    grid: Grid,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """ln of the mean likelihood over the redshifts, and its effective sample size.

    Only the galaxies whose redshifts matter are drawn. The others stay smoothed.
    """
    z, probability, weight, rate = galaxies
    log_sums = exact.log_sums(weight @ probability * rate)
    variance = exact.variances(log_sums, probability, weight, rate)
    order = np.argsort(variance, kind="stable")
    idle = min(np.searchsorted(np.cumsum(variance[order]), _NEGLIGIBLE_VARIANCE), len(order) - 1)
    smoothed, drawn = order[:idle], order[idle:]
    used = np.flatnonzero(probability[drawn].any(axis=0))
    own, shared = probability[drawn][:, used], weight[smoothed] @ probability[smoothed] * rate
    most = np.maximum(((own > 0) * weight[drawn, None]).max(axis=0) * rate[used], 1e-300)
    level = exact.peak(log_sums)
    of_draws = exact.for_draws(shared, used, most, level)
    to_draw = importance.GalaxiesToDraw(z[used], own, weight[drawn], rate[used])
    mean, ess = importance.average(of_draws, to_draw, grid, rng, lambda: exact.work)
    return mean + level, ess
