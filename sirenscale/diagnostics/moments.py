"""The bias of the posterior mean, and the part of it that the prior's edges explain."""

from functools import cache, partial

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import apply, described, finished, prior_range, truth_is_fixed
from sirenscale.diagnostics.pooling import Dims, Pool
from sirenscale.physics.arrays import Floats

H0_UNITS = "km/s/Mpc"


@cache
def _faultless_analysis(truth: float) -> tuple[Floats, Floats]:
    """Mean width and mean offset of posteriors on [0, 1], for ever wider Gaussian likelihoods."""
    sigma = np.geomspace(2e-3, 20, 60)[:, None, None]
    noise, weight = np.polynomial.hermite_e.hermegauss(16)
    weight = weight / weight.sum()
    x = (np.arange(500) + 0.5) / 500
    log_p = -0.5 * ((x - truth) / sigma - noise[:, None]) ** 2
    p = np.exp(np.maximum(log_p - log_p.max(-1, keepdims=True), -50))
    p /= p.sum(-1, keepdims=True)
    mean = p @ x
    return np.sqrt(p @ x**2 - mean**2) @ weight, mean @ weight - truth


def edge_pull(width: Floats, truth: Floats, prior: tuple[float, float]) -> Floats:
    """The bias that a flat `prior` alone gives to posteriors of this mean `width`.

    It is that of an unbiased Gaussian likelihood, as wide as it must be to give the same mean
    width once the prior has cut it. It runs from 0 to the distance to the prior's centre.
    """
    span = prior[1] - prior[0]
    width, place = np.broadcast_arrays(width / span, np.round((truth - prior[0]) / span, 5))
    pull = np.full(width.shape, np.nan)
    for value in np.unique(place[~np.isnan(place)]):
        rows = place == value
        pull[rows] = span * np.interp(width[rows], *_faultless_analysis(float(value)))
    return pull


def bias(results: xr.Dataset, dim: Dims = "realization") -> xr.Dataset:
    """The mean of (posterior mean - true H0), with Monte Carlo errors.

    `bias` is in km/s/Mpc, `bias_percent` in per cent of the mean true H0, and `bias_sigma` in
    units of each posterior's standard deviation, whose mean is `width`.

    Where the true H0 is drawn from the prior, all three vanish for a correct analysis and
    `edge_pull` is 0. At a fixed true H0 the prior's edges pull the mean toward its centre:
    `edge_pull` estimates by how much, and `bias - edge_pull` is what needs another explanation.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    """
    pool, cells = Pool.of(results, dim), finished(results)
    offset = cells["mean"] - cells["H0_true"]
    shift, error = pool.mean(offset)
    pull, pull_error = pool.mean(offset / cells["std"].where(cells["std"] > 0))
    width, width_error = pool.mean(cells["std"])
    truth = pool.mean(cells["mean"])[0] - shift
    edges = 0 * width
    if truth_is_fixed(results):
        edges = apply(partial(edge_pull, prior=prior_range(results)), width, truth)
    estimates = {
        "bias": described(shift, "bias of H0", H0_UNITS),
        "bias_error": described(error, "Monte Carlo error", H0_UNITS),
        "bias_percent": described(100 * shift / truth, "bias of H0", "%"),
        "bias_percent_error": described(100 * error / truth, "Monte Carlo error", "%"),
        "bias_sigma": described(pull, "bias of H0 in posterior widths"),
        "bias_sigma_error": described(pull_error, "Monte Carlo error"),
        "width": described(width, "posterior standard deviation", H0_UNITS),
        "width_error": described(width_error, "Monte Carlo error", H0_UNITS),
        "edge_pull": described(edges, "bias expected from the prior's edges alone", H0_UNITS),
    }
    return xr.Dataset(estimates | pool.counts(offset, results))
