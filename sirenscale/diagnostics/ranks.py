"""Diagnostics of where the true H0 falls in its posterior: PP curves, verdicts and coverage."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import xarray as xr

from sirenscale.diagnostics import bands, verdicts
from sirenscale.diagnostics.cube import apply, described, truth_is_fixed
from sirenscale.diagnostics.pooling import Dims, Pool
from sirenscale.diagnostics.posteriors import highest_density_level
from sirenscale.errors import InputError, suggest
from sirenscale.physics.arrays import Floats, Ints

SIGMAS = (1, 2, 3)


def _curves(results: xr.Dataset, pool: Pool) -> xr.DataArray:
    below = pool.total(bands.count_below, results["rank"], level=len(bands.LEVELS))
    draws = below.isel(level=-1)
    level = ("level", bands.LEVELS, {"long_name": "credible level", "units": "1"})
    return (below / draws.where(draws > 0)).assign_coords(level=level)


def _edges(n: Ints) -> Floats:
    sizes, index = np.unique(n, return_inverse=True)
    edges = np.array([[bands.band(int(size), sigma) for sigma in SIGMAS] for size in sizes])
    return edges[index.reshape(np.shape(n))]


def _fraction_error(error: xr.DataArray, n: xr.DataArray) -> xr.DataArray:
    """At a fraction of 0 or 1 the scatter vanishes; Wilson's interval is 1 / (n + 1) long."""
    return described(error.clip(min=1 / (n + 1)), "Monte Carlo error")


def pp(results: xr.Dataset, dim: Dims = "realization") -> xr.Dataset:
    """PP curves (Perna et al. 2025, Eq. 19): the `fraction` of ranks below each `level`.

    A calibrated curve stays between `lower` and `upper` at all levels at once, with the
    probability of 1, 2 or 3 `sigma`. At a fixed true H0 there is no such band, and both are NaN.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    """
    pool = Pool.of(results, dim)
    fraction, counts = _curves(results, pool), pool.counts(results["rank"], results)
    n = counts["n"]
    error = (fraction * (1 - fraction) / n.where(n > 0)).clip(min=0) ** 0.5
    sizes = {"sigma": len(SIGMAS), "edge": 2, "level": len(bands.LEVELS)}
    edges = apply(_edges, n * (not truth_is_fixed(results)), new=sizes)
    curves = {
        "fraction": described(fraction, "fraction of ranks below the level"),
        "fraction_error": _fraction_error(error, n),
        "lower": described(edges.isel(edge=0), "lower edge of the simultaneous band"),
        "upper": described(edges.isel(edge=1), "upper edge of the simultaneous band"),
    }
    return xr.Dataset(curves | counts).assign_coords(sigma=list(SIGMAS))


def calibration(
    results: xr.Dataset, dim: Dims = "realization", alpha: float = verdicts.ALPHA
) -> xr.Dataset:
    """Test whether ranks are uniform, and give each configuration a `verdict`.

    `p_value` is for one configuration alone. `p_adjusted` and `verdict` allow for all that are in
    `results`: if all are calibrated, the chance of any other verdict is at most `alpha`.
    `distance` is the PP curve's largest distance from the diagonal. At a fixed true H0 ranks need
    not be uniform, so there is no p-value and no verdict. `dim` is as for `pp`.
    """
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha}.")
    pool = Pool.of(results, dim)
    fraction, counts = _curves(results, pool), pool.counts(results["rank"], results)
    n, mean_rank, mean_rank_error = counts["n"], *pool.mean(results["rank"])
    p = apply(bands.p_value, fraction, n * (not truth_is_fixed(results)), over=[["level"]])
    fault = apply(verdicts.fault, fraction, over=[["level"]], dtype=np.intp)
    table = {str(name): size for name, size in p.sizes.items()}
    judge = partial(verdicts.judge, alpha=alpha)
    distance = abs(fraction - fraction["level"]).max("level", skipna=False)
    tests = {
        "mean_rank": described(mean_rank, "mean rank of the true H0"),
        "mean_rank_error": described(mean_rank_error, "Monte Carlo error"),
        "distance": described(distance, "largest distance of the PP curve from the diagonal"),
        "p_value": described(p, "p-value of this configuration alone"),
        "p_adjusted": described(
            apply(verdicts.holm, p, over=[p.dims], new=table), "p-value within the whole table"
        ),
        "verdict": described(
            apply(judge, p, fault, n, over=[p.dims] * 3, new=table, dtype=object), "verdict"
        ),
    }
    return xr.Dataset(tests | counts)


def coverage(
    results: xr.Dataset,
    levels: float | Sequence[float] = (0.68, 0.9),
    dim: Dims = "realization",
    interval: Literal["central", "hpd"] = "central",
) -> xr.Dataset:
    """How often the credible interval of each `level` holds the true H0.

    "central" intervals leave out equal tails, and need only the ranks. "hpd" regions are those of
    highest posterior density, and read every posterior. `dim` is as for `pp`.
    """
    pool = Pool.of(results, dim)
    values = np.array(levels, dtype=float, ndmin=1)
    if values.ndim > 1 or not values.size or not np.all((values > 0) & (values < 1)):
        raise InputError(f"levels must lie between 0 and 1, such as [0.68, 0.9], not {levels}.")
    if interval == "central":
        needed = abs(2 * results["rank"] - 1)
    elif interval == "hpd":
        needed = highest_density_level(results)
    else:
        raise InputError(f"Unknown interval {interval!r}. {suggest(interval, ['central', 'hpd'])}")
    level = described(xr.DataArray(values, coords={"level": values}), "credible level")
    held = apply(_holds, level, needed, dtype=np.float32)
    fraction, error = (part.transpose(..., "level") for part in pool.mean(held))
    counts = pool.counts(needed, results)
    estimates = {
        "coverage": described(fraction, f"coverage of the {interval} interval"),
        "coverage_error": _fraction_error(error, counts["n"]),
    }
    return xr.Dataset(estimates | counts).assign_coords(level=level)


def _holds(level: Floats, needed: Floats) -> Floats:
    return np.where(np.isnan(needed), np.float32("nan"), needed <= level)
