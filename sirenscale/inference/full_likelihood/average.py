"""The full likelihood, which marginalises the true redshifts after it multiplies the events.

That is an average of the exact-redshift likelihood over the redshifts' posteriors: an integral for
one galaxy (Gair et al. 2023, Eq. 33), and an average over draws for more (Eq. 31).
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import eye_array

from sirenscale.errors import InputError
from sirenscale.inference.events import Events
from sirenscale.inference.full_likelihood import importance
from sirenscale.inference.observed_catalog import Catalog
from sirenscale.inference.posterior.grid import Grid
from sirenscale.inference.standard_likelihood import jacobian
from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import AnyFloats, Floats, Ints, batches
from sirenscale.numerics.log_sums import log_sum, log_total, small_exp
from sirenscale.numerics.panels import Panels
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.detector import (
    log_detection_probability,
    log_distance_likelihood,
    narrowest_width,
)
from sirenscale.physics.hosts import HostModel, own_weights, rates
from sirenscale.physics.redshift_errors import RedshiftPosteriors

MAX_GALAXIES = 10_000

# Of ln L, from all galaxies that are not drawn. Half of it bounds their effect on ln L.
_NEGLIGIBLE_VARIANCE = 0.02


def require_sparse(galaxies: int) -> None:
    if not 0 < galaxies <= MAX_GALAXIES:
        raise InputError(
            f'redshift_likelihood = "full" takes from 1 to {MAX_GALAXIES:,} galaxies, '
            f"not {galaxies:,}."
        )


def full_log_likelihood(
    events: Events,
    catalog: Catalog,
    model: HostModel,
    analysis: Analysis,
    grid: Grid,
    H0: Floats,
    step: float,
    generator: Callable[[int], np.random.Generator],
) -> tuple[Floats, Floats]:
    """ln L (realization, threshold, n_gw, H0), and the effective sample size without H0.

    The first points of `H0` are the `grid`. A posterior that does not converge is NaN.
    """
    weight = own_weights(model, catalog.galaxies())
    require_sparse(len(weight))
    values, ess = np.empty((*events.shape, len(H0))), np.full(events.shape, np.inf)
    for row, column, shell in np.ndindex(events.shape):
        realization = int(events.realizations[row])
        dl = events.dl[row, column, : events.n_gw[shell]]
        cell = Events.single(dl, float(events.thresholds[column]), events.sigma_dl)
        z, chance = _redshift_posteriors(catalog, realization, analysis, cell)
        rate = rates(model, z) * (z < analysis.z_max)
        if not (weight @ chance * rate).any():
            raise InputError("The analysis sees no possible host.")
        if len(weight) == 1:
            exact = _ExactLikelihood(cell, z[rate > 0], analysis, H0, step)
            values[row, column, shell] = exact.integral(chance[0, rate > 0])
        else:
            exact = _ExactLikelihood(cell, z, analysis, H0, step)
            values[row, column, shell], ess[row, column, shell] = _average(
                exact, z, chance, weight, rate, grid, generator(realization)
            )
    return values, ess


def _average(
    exact: "_ExactLikelihood",
    z: Floats,
    chance: Floats,
    weight: Floats,
    rate: Floats,
    grid: Grid,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """Only the galaxies whose redshifts matter are drawn. The others stay smoothed."""
    log_sums = exact.log_sums(weight @ chance * rate)
    variance = exact.variances(log_sums, chance, weight, rate)
    order = np.argsort(variance, kind="stable")
    idle = min(np.searchsorted(np.cumsum(variance[order]), _NEGLIGIBLE_VARIANCE), len(order) - 1)
    smoothed, drawn = order[:idle], order[idle:]
    used = np.flatnonzero(chance[drawn].any(axis=0))
    own, shared = chance[drawn][:, used], weight[smoothed] @ chance[smoothed] * rate
    most = np.maximum(((own > 0) * weight[drawn, None]).max(axis=0) * rate[used], 1e-300)
    level = exact.peak(log_sums)
    of_draws = exact.for_draws(shared, used, most, level)
    mean, ess = importance.average(of_draws, z[used], own, weight[drawn], rate[used], grid, rng)
    return mean + level, ess


def _redshift_posteriors(
    catalog: Catalog, realization: int, analysis: Analysis, cell: Events
) -> tuple[Floats, Floats]:
    """Redshifts, and each galaxy's probability (galaxy, z) to be at them."""
    error, depth = analysis.redshift_error, catalog.extent.z_range[1]
    observed = catalog.observed(realization) - error.bias
    order = np.argsort(observed)
    within = error.may_be_outlier(observed[order], depth).astype(float)
    posteriors = RedshiftPosteriors(observed[order], within, error, depth, analysis.Om0)
    # All events could share one host. Among many galaxies few do, and draws are noisier anyway.
    width = narrowest_width(cell.sigma_dl, cell.n_gw[0]) * (1.5 if len(observed) == 1 else 4)
    low, high = posteriors.z_range
    panels = Panels.spanning(
        low,
        high,
        lambda z: np.minimum(1.5 * error.width(z), min(width, cell.sigma_dl) * z),
        (*posteriors.breaks, analysis.z_max),
    )
    chance = posteriors.mix(eye_array(len(observed), format="csr"), panels.z) * panels.dz
    used = chance.max(axis=0) > (0 if len(observed) == 1 else 1e-7)
    return panels.z[used], chance[np.argsort(order)][:, used]


class _ExactLikelihood:
    """The likelihood of one set of events, for many catalogues on the same redshifts `z`."""

    def __init__(
        self, cell: Events, z: Floats, analysis: Analysis, H0: Floats, step: float
    ) -> None:
        self._position = np.log(H0) / step
        nodes = lattice.curve_nodes(self._position)
        histogram = cell.histograms(step)[0]
        u, starts = histogram.products(nodes, step)
        index = np.add.outer(starts, np.arange(len(nodes)))
        distance = scaled_distance(z, analysis.Om0)
        normalized = analysis.gw_likelihood == "exact"
        reach = cell.thresholds * np.exp(step * nodes)
        self._log_kernel = np.vstack([
            log_distance_likelihood(u[:, None], distance, cell.sigma_dl, normalized=normalized),
            log_detection_probability(distance, reach[:, None], cell.sigma_dl),
        ])  # fmt: skip
        # Takes the logarithms of the sums over the catalogue to ln L at the nodes.
        self._combine = np.zeros((len(u) + len(nodes), len(nodes)))
        self._combine[index, np.arange(len(nodes))] = histogram.dense(slice(None))[0][:, None]
        self._combine[len(u) :] = -cell.n_gw[0] * np.eye(len(nodes))
        self._offset = cell.n_gw[0] * jacobian(analysis, nodes, step)

    def log_sums(self, weight: Floats) -> Floats:
        """ln of the sums over one catalogue, as (1, sum)."""
        return log_sum(self._log_kernel, weight[None])

    def peak(self, log_sums: Floats) -> float:
        """The greatest ln L on the nodes."""
        return float(np.max(log_sums @ self._combine + self._offset))

    def variances(self, log_sums: Floats, chance: Floats, weight: Floats, rate: Floats) -> Floats:
        """Of ln L over each galaxy's redshift, to first order, at the H0 where it is greatest."""
        gradient = np.exp(np.minimum(self._log_kernel - log_sums.T, 200)).T @ self._combine
        gradient *= rate[:, None]
        spread = chance @ gradient**2 - (chance @ gradient) ** 2
        return np.asarray(np.maximum(spread.max(axis=1), 0) * weight**2)

    def for_draws(
        self, shared: Floats, used: Ints, scale: Floats, level: float
    ) -> Callable[[Floats], AnyFloats]:
        """A function from host weights (catalogue, used z) to ln L - `level` (catalogue, H0).

        All catalogues also hold hosts of the `shared` weight. `scale` is the most at each z.
        """
        extra = [self.log_sums(shared).T] if shared.any() else []
        log_kernel = np.hstack([self._log_kernel[:, used], *extra])
        scale = np.append(scale, np.ones(len(extra)))
        terms = log_kernel + np.log(scale)
        top = terms.max(axis=1, keepdims=True)
        kernel, combine = small_exp(terms - top).T.copy(), self._combine.astype(np.float32)
        offset = top.T @ self._combine

        def log_likelihood(weight: Floats) -> AnyFloats:
            weight = np.hstack([weight, np.ones((len(weight), len(extra)))])
            # Single precision is twice as fast, but serves only while its floor is far away.
            sums = (weight / scale).astype(np.float32) @ kernel
            if sums.mean(axis=0).min() > 1e-12:
                on_nodes = np.log(np.maximum(sums, 1e-35, out=sums)) @ combine + offset
            else:
                on_nodes = log_sum(log_kernel, weight) @ self._combine
            on_nodes += self._offset - level
            return lattice.interpolate(on_nodes.astype(np.float32), self._position)

        return log_likelihood

    def integral(self, chance: Floats) -> Floats:
        """ln Σ chance × L for one galaxy at each z."""
        parts = []
        for rows in batches(len(chance), 256):
            on_nodes = self._log_kernel[:, rows].T @ self._combine + self._offset
            on_nodes += np.log(chance[rows, None])
            parts.append(log_total(lattice.interpolate(on_nodes, self._position)))
        return log_total(np.array(parts))
