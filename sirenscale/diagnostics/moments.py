"""The bias of the posterior mean, and the part of it that the prior's edges explain."""

from functools import cache, partial

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import finished, prior_range, true_values, truth_is_fixed
from sirenscale.diagnostics.fair_sample import checked
from sirenscale.diagnostics.lazy_arrays import TableColumns, apply, described
from sirenscale.diagnostics.parameters import about, subject
from sirenscale.diagnostics.pooling import Dims, Pooling
from sirenscale.numerics.arrays import Floats

# How far `edge_pull` may be off, in posterior widths. Structure along a line of sight makes the
# width depend on H0 in a way that its model does not know. Correct analyses of clustered lines of
# sight were seen to differ from it by up to this much.
_PULL_TOLERANCE = 0.5


@cache
def _faultless_analysis(truth: float, low: float, high: float) -> tuple[Floats, Floats]:
    """The mean variance and the bias of a correct analysis, for 60 ever wider likelihoods.

    The likelihood is Gaussian in ln H0, and the prior is flat from `low` to `high`. The arrays
    inside are (width, noise, H0), and Gauss-Hermite quadrature averages over the noise.
    """
    sigma = np.geomspace(2e-3, 20, 60)[:, None, None] * np.log(high / low)
    noise, weight = np.polynomial.hermite_e.hermegauss(16)
    weight = weight / weight.sum()
    H0 = np.geomspace(low, high, 1001)[1::2]  # midpoints in ln H0, hence the factor H0 below
    log_p = -0.5 * (np.log(H0 / truth) / sigma - noise[:, None]) ** 2
    p = H0 * np.exp(np.maximum(log_p - log_p.max(-1, keepdims=True), -50))
    p /= p.sum(-1, keepdims=True)
    mean = p @ H0
    return np.maximum.accumulate((p @ H0**2 - mean**2) @ weight), mean @ weight - truth


def edge_pull(variance: Floats, truth: Floats, prior: tuple[float, float]) -> Floats:
    """The bias that a flat `prior` alone gives to posteriors of this mean `variance`.

    H0 scales distances, so the model is an unbiased likelihood that is Gaussian in ln H0, as wide
    as it must be to give that variance once the prior has cut it. Far from the edges the pull is
    2 variance / H0. Without data it is the distance to the prior's centre.
    """
    variance, truth = np.broadcast_arrays(variance, np.round(truth, 3))
    pull = np.full(variance.shape, np.nan)
    for value in np.unique(truth[~np.isnan(truth)]):
        rows = truth == value
        pull[rows] = np.interp(variance[rows], *_faultless_analysis(float(value), *prior))
    return pull


def _linear_edge_pull(variance: Floats, truth: Floats, prior: tuple[float, float]) -> Floats:
    """For a likelihood that is Gaussian in the parameter, as it is in H0 over a narrow prior."""
    low, high = 10_000.0, 10_100.0
    scale = (high - low) / (prior[1] - prior[0])
    place = np.round(low + scale * (truth - prior[0]).astype(float), 1)
    return edge_pull(variance * scale**2, place, (low, high)) / scale


def beyond_prior(table: TableColumns) -> xr.Variable:
    """Which rows have a bias, at a fixed true H0, that the prior's pull cannot explain."""
    excess = abs(table["bias"] - table["edge_pull"])
    return excess > _PULL_TOLERANCE * table["width"] + 3 * table["bias_error"]


def bias(results: xr.Dataset, dim: Dims = "realization", *, parameter: str = "H0") -> xr.Dataset:
    """The mean of (posterior mean - true H0), with Monte Carlo errors.

    `bias` is in km/s/Mpc, `bias_percent` in per cent of the mean true H0, and `bias_sigma` in
    units of `width`, the posteriors' mean standard deviation. That too comes in per cent.

    Where the true H0 is drawn from the prior, all three vanish for a correct analysis and
    `edge_pull` is 0. At a fixed true H0 the prior and its edges pull the mean even then:
    `edge_pull` estimates by how much, from the posteriors' width.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    pool = Pooling.of(results, dim)
    cells = finished(checked(results, pool))
    return pool.table(bias_columns(cells, pool) | pool.counts(cells["rank"].variable, cells))


def bias_columns(cells: xr.Dataset, pool: Pooling) -> TableColumns:
    """The columns of `bias`. The `cells` must have passed through `finished`."""
    name, units = subject(cells)
    mean, std = cells["mean"].variable, cells["std"].variable
    shift, error = pool.mean(mean - true_values(cells))
    width, width_error = pool.mean(std)
    truth = pool.mean(mean)[0] - shift  # the mean true H0 of these same cells
    in_widths = shift / width
    in_widths_error = (error**2 + (in_widths * width_error) ** 2) ** 0.5 / width
    pull = 0 * width
    if truth_is_fixed(cells):
        variance, _ = pool.mean(std**2)
        estimate = partial(edge_pull, prior=prior_range(cells))
        if prior := cells.attrs.get("parameter_prior"):
            estimate = partial(_linear_edge_pull, prior=prior)
        pull = apply(estimate, variance, truth)
    return {
        "bias": described(shift, f"bias of {name}", units),
        "bias_error": described(error, "Monte Carlo error", units),
        "bias_percent": described(100 * shift / truth, f"bias of {name}", "%"),
        "bias_percent_error": described(100 * error / truth, "Monte Carlo error", "%"),
        "bias_sigma": described(in_widths, f"bias of {name} in posterior widths"),
        "bias_sigma_error": described(in_widths_error, "Monte Carlo error"),
        "width": described(width, "posterior standard deviation", units),
        "width_error": described(width_error, "Monte Carlo error", units),
        "width_percent": described(100 * width / truth, "posterior standard deviation", "%"),
        "width_percent_error": described(100 * width_error / truth, "Monte Carlo error", "%"),
        "edge_pull": described(pull, "bias expected from the prior alone", units),
    }
