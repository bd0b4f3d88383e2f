"""Diagnostics of where the true H0 falls in its posterior: PP curves, verdicts and coverage.

A posterior's *rank* is its probability below the true H0. If the true H0 is drawn from the prior
and the analysis is correct, the ranks are uniform between 0 and 1.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sirenscale.diagnostics import bands, verdicts
from sirenscale.diagnostics.cube import (
    as_cube,
    has_only_ranks,
    prior_width,
    required,
    truth_is_fixed,
)
from sirenscale.diagnostics.fair_sample import checked
from sirenscale.diagnostics.lazy_arrays import TableColumns, apply, described, masked, unstack
from sirenscale.diagnostics.parameters import about, subject
from sirenscale.diagnostics.pooling import Dims, Pooling
from sirenscale.diagnostics.posteriors import highest_density_level
from sirenscale.errors import InputError, suggest
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.study.quantities import numbers

SIGMAS = (1, 2, 3)


def pp(
    results: xr.Dataset | ArrayLike, dim: Dims = "realization", *, parameter: str = "H0"
) -> xr.Dataset:
    """PP curves (Perna et al. 2025, Eq. 19): the `fraction` of ranks below each `level`.

    A calibrated curve stays between `lower` and `upper` at all levels at once, with the
    probability of 1, 2 or 3 `sigma`. At a fixed true H0 there is no such band, and both are NaN.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    `results` may also be a plain array of ranks, with one for each realization.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(as_cube(results), parameter)
    pool = Pooling.of(results, dim)
    results = checked(results, pool, for_verdicts=True)
    fraction, tested = _curves(results, pool)
    counts = pool.counts(results["rank"].variable, results)
    n = counts["n"]
    error = (abs(fraction * (1 - fraction)) / masked(n, n == 0)) ** 0.5  # may round above 1
    sizes = {"sigma": len(SIGMAS), "edge": 2, "level": len(bands.LEVELS)}
    lower, upper = unstack(apply(_band_edges, tested, new=sizes), "edge")
    columns = {
        "fraction": described(fraction, "fraction of ranks below the level"),
        "fraction_error": _fraction_error(error, n),
        "lower": described(lower, "lower edge of the simultaneous band"),
        "upper": described(upper, "upper edge of the simultaneous band"),
    }
    table = pool.table(columns | counts)
    return table.assign_coords(level=_level_axis(bands.LEVELS), sigma=list(SIGMAS))


def calibration(
    results: xr.Dataset | ArrayLike,
    dim: Dims = "realization",
    alpha: float = verdicts.ALPHA,
    *,
    parameter: str = "H0",
) -> xr.Dataset:
    """Tests whether the ranks are uniform, and gives each configuration a `verdict`.

    `p_value` is for one configuration alone. `p_adjusted` and `verdict` allow for all that are in
    `results`: if all are correct, the probability that any is given a fault is at most `alpha`.
    A configuration with no fault is "calibrated", or "uninformative" if its posteriors are over
    90% as wide as the prior. `distance` is the PP curve's largest distance from the diagonal.

    At a fixed true H0 ranks need not be uniform, so there is no p-value and no verdict.
    `dim` is as for `pp`, and so is a plain array of ranks.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(as_cube(results), parameter)
    pool = Pooling.of(results, dim)
    results = checked(results, pool, for_verdicts=True)
    columns = mean_rank_columns(results, pool) | verdict_columns(results, pool, alpha)
    return pool.table(columns | pool.counts(results["rank"].variable, results))


def mean_rank_columns(results: xr.Dataset, pool: Pooling) -> TableColumns:
    """The mean rank of `calibration`, with its error."""
    mean, error = pool.mean(results["rank"].variable)
    return {
        "mean_rank": described(mean, f"mean rank of the true {subject(results).name}"),
        "mean_rank_error": described(error, "Monte Carlo error"),
    }


def verdict_columns(
    results: xr.Dataset, pool: Pooling, alpha: float = verdicts.ALPHA
) -> TableColumns:
    """The part of `calibration` that comes from the PP curves."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}.")
    fraction, n = _curves(results, pool)
    distance = apply(bands.distance, fraction, over=[["level"]])
    p = apply(bands.p_value, fraction, n, over=[["level"]])
    fault = apply(verdicts.fault, fraction, over=[["level"]], dtype=np.intp)
    # The last two steps each need the whole table at once.
    adjusted = apply(verdicts.holm, p, over=[p.dims], new=p.sizes)
    judge = partial(verdicts.judge, alpha=alpha)
    if has_only_ranks(results):
        width = 0 * n  # Ranks alone cannot show that a posterior is uninformative.
    else:
        width = pool.mean(required(results, "std").variable)[0] / prior_width(results)
    verdict = apply(judge, adjusted, fault, n, width, over=[p.dims] * 4, new=p.sizes, dtype=object)
    return {
        "distance": described(distance, "largest distance of the PP curve from the diagonal"),
        "p_value": described(p, "p-value of this configuration alone"),
        "p_adjusted": described(adjusted, "p-value within the whole table"),
        "verdict": described(verdict, "verdict"),
    }


def coverage(
    results: xr.Dataset,
    levels: float | Sequence[float] = (0.68, 0.9),
    dim: Dims = "realization",
    interval: Literal["central", "hpd"] = "central",
    *,
    parameter: str = "H0",
) -> xr.Dataset:
    """How often the credible interval of each `level` holds the true H0.

    "central" intervals leave out equal tails, and need only the ranks. "hpd" regions are those of
    highest posterior density, and read every posterior. `dim` is as for `pp`.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    pool = Pooling.of(results, dim)
    values = np.atleast_1d(numbers(levels, "levels"))
    if values.ndim > 1 or not values.size or not np.all((values > 0) & (values < 1)):
        raise InputError(f"levels must lie between 0 and 1, such as [0.68, 0.9], not {levels}.")
    results = checked(results, pool)
    if interval == "central":
        needed = central_level(results)
    elif interval == "hpd" and "true" in results:
        raise InputError('Only the posterior of H0 is stored, so use interval="central" here.')
    elif interval == "hpd":
        needed = highest_density_level(results) + 0 * results["rank"].variable  # for its checks
    else:
        raise InputError(f"Unknown interval {interval!r}. {suggest(interval, ['central', 'hpd'])}")
    fraction, error = covered(needed, values, pool)
    counts = pool.counts(needed, results)
    columns = {
        "coverage": described(fraction, f"coverage of the {interval} interval"),
        "coverage_error": _fraction_error(error, counts["n"]),
    }
    return pool.table(columns | counts).assign_coords(level=_level_axis(values))


def central_level(results: xr.Dataset) -> xr.Variable:
    """For each cell, the level of the smallest central interval that holds the true H0."""
    return abs(2 * results["rank"].variable - 1)


def covered(needed: xr.Variable, levels: Floats, pool: Pooling) -> list[xr.Variable]:
    """The fraction of cells whose `needed` level is within each of `levels`, and its error."""
    return pool.mean(apply(_holds, _level_axis(levels), needed, dtype=np.float32))


def _holds(level: Floats, needed: Floats) -> Floats:
    """1 where the interval holds the true H0, 0 where not, and NaN for an unfinished cell."""
    return np.asarray((needed <= level) + 0 * needed.astype(np.float32, copy=False))


def _curves(results: xr.Dataset, pool: Pooling) -> tuple[xr.Variable, xr.Variable]:
    """The PP curves, and the number of draws that each is tested with: 0 at a fixed true H0."""
    below = pool.total(bands.count_below, results["rank"].variable, level=len(bands.LEVELS))
    draws = below.isel(level=-1)
    tested = 0 * draws if truth_is_fixed(results) else draws.round()
    return below / masked(draws, draws == 0), tested


def _band_edges(n: Ints) -> Floats:
    """The bands for each number of draws in `n`: (...) → (..., sigma, edge, level)."""
    sizes, index = np.unique(n, return_inverse=True)
    edges = np.array([[bands.band(int(size), sigma) for sigma in SIGMAS] for size in sizes])
    return edges[index.reshape(np.shape(n))]


def _fraction_error(error: xr.Variable, n: xr.Variable) -> xr.Variable:
    """The `error` of a fraction of `n` draws, but at least 1 / (n + 1).

    At a fraction of 0 or 1 the draws do not scatter, yet the fraction is still uncertain. That
    floor is the length of Wilson's 1σ interval there.
    """
    return described(apply(np.maximum, error, 1 / (n + 1)), "Monte Carlo error")


def _level_axis(levels: Floats) -> xr.Variable:
    return described(xr.Variable("level", levels), "credible level")
