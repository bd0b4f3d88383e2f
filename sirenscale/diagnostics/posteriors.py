"""Diagnostics that read the stored posteriors: another prior, and highest-density regions."""

import json
import math
from functools import partial

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import even_grid, outside_prior, prior_range, required
from sirenscale.diagnostics.jumps import require_smooth
from sirenscale.diagnostics.lazy_arrays import apply, described, masked, unstack
from sirenscale.errors import InputError
from sirenscale.inference.posterior.stored import STORED_SUMMARIES, summarise_stored
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.highest_density import mass_above
from sirenscale.numerics.resampling import MARGIN, resample
from sirenscale.study.quantities import HUBBLE_UNIT, number

_FEWEST_NODES = 9  # of a reweighted cube, so that it can be interpolated in its turn
_ON_NODE = 1e-6  # a position within this many steps of a node differs from it only by rounding


def reweight(results: xr.Dataset, min: float | None = None, max: float | None = None) -> xr.Dataset:
    """The cube that a flat prior from `min` to `max` (km/s/Mpc) would have given.

    The range must lie within the stored one. Realizations whose true H0 falls outside it could
    not have been drawn from the new prior. They are marked in the variable `outside` and keep
    their posterior, but their rank and moments are NaN: diagnostics leave them out and count them.
    """
    nodes, step = even_grid(results)
    low = number(nodes[0] if min is None else min, "min", HUBBLE_UNIT)
    high = number(nodes[-1] if max is None else max, "max", HUBBLE_UNIT)
    if not nodes[0] <= low < high <= nodes[-1]:
        raise InputError(
            f"Cannot reweight to min = {low:g}, max = {high:g}: "
            f"the range must increase, and lie within {nodes[0]:g} to {nodes[-1]:g}."
        )
    grid, new_step = _new_grid(low, high, step)
    # The new nodes, counted in stored steps. Where the stored grid goes on past the new prior, so
    # do they, by `MARGIN` nodes, which keeps the interpolation accurate at the prior's edges.
    positions = (low - nodes[0] + new_step * np.arange(-MARGIN, len(grid) + MARGIN)) / step
    stored = (positions > -_ON_NODE) & (positions < len(nodes) - 1 + _ON_NODE)
    log_p = _at_positions(results["log_posterior"].variable, positions[stored])
    before = int(stored[:MARGIN].sum())
    inner = slice(before, before + len(grid))

    truth = required(results, "H0_true").variable
    outside = (truth < low) | (truth > high)
    position = (masked(truth, outside) - low) / new_step
    integrate, parts = partial(summarise_stored, inner=inner), {"part": len(STORED_SUMMARIES)}
    found = apply(integrate, log_p, position, over=[["H0"]], new=parts) + require_smooth(results)
    log_mass = found.isel(part=0)
    _, rank, mean, std, median = unstack(_in_few_chunks(found), "part")

    cells = {
        "log_posterior": log_p.isel(H0=inner) - (log_mass + np.log(new_step)).astype(log_p.dtype),
        "rank": rank,
        "mean": low + new_step * mean,
        "std": new_step * std,
        "median": low + new_step * median,
    }
    for name, values in cells.items():
        values.attrs = results[name].attrs if name in results else {}
    cells["outside"] = described(outside, "the true H0 is outside the prior")
    # The other parameters' posteriors would change too, and they are not stored.
    stale = [name for name in map(str, results) if name.startswith(("rank_", "mean_", "std_"))]
    reweighted = (
        results.drop_vars(stale).drop_dims("H0").assign_coords(H0=("H0", grid, results["H0"].attrs))
    )
    return reweighted.assign(cells).assign_attrs(reweighted=json.dumps({"min": low, "max": high}))


def highest_density_level(results: xr.Dataset) -> xr.Variable:
    """For each cell, the level of the smallest highest-density region that holds the true H0."""
    nodes, step = even_grid(results)
    if not np.allclose(nodes[[0, -1]], prior_range(results)):
        raise InputError(
            "The selection cuts the posteriors along H0. For a narrower prior, use reweight."
        )
    log_p, truth = results["log_posterior"].variable, required(results, "H0_true").variable
    position = (masked(truth, outside_prior(results)) - nodes[0]) / step
    levels = _in_few_chunks(apply(mass_above, log_p, position, over=[["H0"]]))
    return levels + require_smooth(results)


def _new_grid(low: float, high: float, step: float) -> tuple[Floats, float]:
    """Even nodes from `low` to `high`, at most `step` apart, and their own step."""
    intervals = math.ceil((high - low) / step - _ON_NODE)
    grid, new_step = np.linspace(low, high, max(intervals + 1, _FEWEST_NODES), retstep=True)
    return grid, float(new_step)


def _at_positions(log_p: xr.Variable, positions: Floats) -> xr.Variable:
    """The posteriors at `positions` along H0. Stored nodes are only sliced, not interpolated."""
    first, count = round(positions[0]), len(positions)
    if np.allclose(positions, first + np.arange(count), rtol=0, atol=_ON_NODE):
        return log_p.isel(H0=slice(first, first + count))
    interpolate = partial(resample, positions=positions)
    moved = apply(interpolate, log_p, over=[["H0"]], new={"node": count}, dtype=log_p.dtype)
    return xr.Variable((*moved.dims[:-1], "H0"), moved.data)


def _in_few_chunks(cells: xr.Variable) -> xr.Variable:
    """Joins the small chunks that are left of the posteriors, to spare later steps many tasks."""
    if cells.chunks is None:
        return cells
    return cells.copy(data=cells.data.rechunk("auto", block_size_limit=2**22))
