"""The full likelihood, which marginalises the true redshifts after it multiplies the events.

That is an average of the exact-redshift likelihood over the redshifts' posteriors: an integral for
one galaxy (Gair et al. 2023, Eq. 33), and an average over draws for more (Eq. 31).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array

from sirenscale.errors import InputError
from sirenscale.physics import lattice
from sirenscale.physics.arrays import Floats
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.catalog import Catalog
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.detector import log_detection_probability, log_distance_likelihood
from sirenscale.physics.events import Events
from sirenscale.physics.hosts import HostModel, own_weights, rates
from sirenscale.physics.likelihood import jacobian
from sirenscale.physics.panels import Panels
from sirenscale.physics.posterior import Grid, narrowest_width
from sirenscale.physics.redshifts import RedshiftPosteriors
from sirenscale.physics.sources import log_sum, log_total

MAX_GALAXIES = 10_000
MAX_DRAWS = 200_000
MIN_EFFECTIVE_DRAWS = 400
#: How far the CDFs from the two halves of the draws may differ.
MAX_DISAGREEMENT = 0.03
FAILURE = (
    f"The full likelihood did not reach an effective sample size of {MIN_EFFECTIVE_DRAWS} and a "
    f"stable CDF in {MAX_DRAWS:,} draws: the events fix the redshifts far better than the "
    "catalogue "
    "does. Use fewer events, a larger sigma_dl or smaller redshift errors."
)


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
        realization, n_gw = int(events.realizations[row]), events.n_gw[shell : shell + 1]
        cell = replace(
            events[row : row + 1],
            dl=events.dl[row, column, : n_gw[0]][None, None],
            los=np.zeros((1, 1, n_gw[0]), np.intp),
            thresholds=events.thresholds[column : column + 1],
            n_gw=n_gw,
        )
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
                exact, chance, weight, rate, grid, generator(realization)
            )
    return values, ess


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
    used = chance.max(axis=0) > (0 if len(observed) == 1 else 1e-9)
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

    def _curves(self, log_sums: Floats) -> Floats:
        return lattice.interpolate(log_sums @ self._combine + self._offset, self._position)

    def __call__(self, weight: Floats) -> Floats:
        """From host weights (catalogue, z) to ln L (catalogue, H0)."""
        return self._curves(log_sum(self._log_kernel, weight))

    def integral(self, chance: Floats) -> Floats:
        """ln Σ chance × L for one galaxy at each z."""
        parts = [
            log_total(self._curves(self._log_kernel[:, rows].T) + np.log(chance[rows, None]))
            for rows in (slice(start, start + 256) for start in range(0, len(chance), 256))
        ]
        return log_total(np.array(parts))


def _average(
    exact: _ExactLikelihood,
    chance: Floats,
    weight: Floats,
    rate: Floats,
    grid: Grid,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """ln of the mean likelihood over draws of the redshifts, and its effective sample size."""
    placed = chance.any(axis=1)
    chance, weight = chance[placed] / chance[placed].sum(axis=1, keepdims=True), weight[placed]
    batch, nodes = int(np.clip(2**20 // len(weight), 100, 1000)), len(rate)
    labels = np.tile(np.arange(nodes), len(weight))
    halves: list[list[Floats]] = [[], []]
    log_evidence = np.empty(0)
    for number in range(MAX_DRAWS // batch):
        # Counting the draws at each node and then shuffling them is the same as drawing each.
        drawn = np.repeat(labels, rng.multinomial(batch, chance).ravel()).reshape(-1, batch)
        rng.permuted(drawn, axis=1, out=drawn)
        drawn += nodes * np.arange(batch)
        placed_weight = np.bincount(drawn.ravel(), np.repeat(weight, batch), batch * nodes)
        hosts: Floats = rate * placed_weight.reshape(batch, nodes)
        if not hosts.any():
            continue
        curves = exact(hosts[hosts.any(axis=1)])
        evidence = log_total((curves[:, : len(grid)] + np.log(grid.dH0)).T)
        log_evidence = np.append(log_evidence, evidence)
        halves[number % 2] = [log_total(np.array([*halves[number % 2], log_total(curves)]))]

        importance = np.exp(log_evidence - log_evidence.max())
        ess = float(importance.sum() ** 2 / np.sum(importance**2))
        if ess >= MIN_EFFECTIVE_DRAWS and all(halves):
            both = np.vstack(halves)
            on_grid = both[:, : len(grid)]
            cdf = np.cumsum(np.exp(on_grid - on_grid.max(axis=1, keepdims=True)) * grid.dH0, axis=1)
            if np.ptp(cdf / cdf[:, -1:], axis=0).max() <= MAX_DISAGREEMENT:
                return log_total(both) - np.log((number + 1) * batch), ess
    return np.array(np.nan), np.nan
