"""Lazy passes over the stored posteriors: another prior range, and highest-density regions."""

import json
from functools import partial

import numpy as np
import xarray as xr

from sirenscale.diagnostics import density
from sirenscale.diagnostics.cube import apply, has_jumps, prior_range, variable
from sirenscale.diagnostics.patches import MARGIN, interpolate
from sirenscale.errors import InputError
from sirenscale.physics.arrays import Floats

_FEWEST_NODES = 9


def even_grid(results: xr.Dataset) -> tuple[Floats, float]:
    """The H0 nodes of the posteriors, and their step."""
    nodes = np.atleast_1d(variable(results, "log_posterior").coords.get("H0", []))
    steps = np.diff(nodes)
    if len(nodes) < 2 or steps[0] <= 0 or not np.allclose(steps, steps[0], rtol=1e-3):
        raise InputError(
            "This needs the posteriors on an even, increasing H0 grid. Keep all of H0."
        )
    return nodes, float(steps.mean())


def _smooth_grid(results: xr.Dataset) -> tuple[Floats, float]:
    """`even_grid`, for integrals that interpolate between the nodes."""
    if has_jumps(results):
        raise InputError(
            'With selection = "step" and exact redshifts a posterior jumps between its '
            "stored points, "
            'so it cannot be integrated again. Leave those out: .sel(selection="exact").'
        )
    return even_grid(results)


def _joined(cells: xr.DataArray) -> xr.DataArray:
    """A chunk of posteriors leaves few numbers: join these, so that later steps take few tasks."""
    if cells.chunks is None:
        return cells
    return cells.copy(data=cells.data.rechunk("auto", block_size_limit=2**22))


def highest_density_level(results: xr.Dataset) -> xr.DataArray:
    """For each cell, the level of the smallest highest-density region that holds the true H0."""
    nodes, step = _smooth_grid(results)
    if not np.allclose(nodes[[0, -1]], prior_range(results)):
        raise InputError(
            "The selection cuts the posteriors along H0. For a narrower prior, use reweight."
        )
    truth = variable(results, "H0_true")
    if "outside" in results:
        truth = truth.where(~results["outside"])
    position = (truth - nodes[0]) / step
    return _joined(apply(density.mass_above, results["log_posterior"], position, over=[["H0"]]))


def reweight(results: xr.Dataset, min: float | None = None, max: float | None = None) -> xr.Dataset:
    """The cube that a flat prior from `min` to `max` (km/s/Mpc) would have given.

    The range must lie within the stored one. Realizations whose true H0 falls outside it could
    not have been drawn from the new prior. They are marked in the variable `outside` and keep
    their posterior, but their rank and moments are NaN: diagnostics leave them out and count them.
    """
    nodes, step = _smooth_grid(results)
    low, high = float(nodes[0] if min is None else min), float(nodes[-1] if max is None else max)
    if not nodes[0] <= low < high <= nodes[-1]:
        raise InputError(
            f"Cannot reweight to min = {low:g}, max = {high:g}: "
            f"the range must increase, and lie within {nodes[0]:g} to {nodes[-1]:g}."
        )
    intervals = np.ceil((high - low) / step - 1e-6)
    grid, new_step = np.linspace(
        low, high, int(np.maximum(intervals + 1, _FEWEST_NODES)), retstep=True
    )
    wider = (low - nodes[0] + new_step * np.arange(-MARGIN, len(grid) + MARGIN)) / step
    stored = (wider > -1e-6) & (wider < len(nodes) - 1 + 1e-6)
    padded = _on_grid(results["log_posterior"], wider[stored])
    inner = slice(begin := int(stored[:MARGIN].sum()), begin + len(grid))
    log_p = padded.isel(H0=inner).assign_coords(H0=("H0", grid, results["H0"].attrs))

    truth = variable(results, "H0_true")
    outside = (truth < low) | (truth > high)
    position = (truth.where(~outside) - low) / new_step
    # Two passes, so that the diagnostics, which need only the first, do not pay for the second.
    kernel = partial(density.rank_and_moments, inner=inner)
    parts = _joined(apply(kernel, padded, position, over=[["H0"]], new={"part": 3}))
    rank, mean, std = (parts.isel(part=index) for index in range(3))
    kernel = partial(density.mass_and_median, inner=inner)
    parts = apply(kernel, padded, over=[["H0"]], new={"part": 2})
    log_total, median = parts.isel(part=0), parts.isel(part=1).where(~outside)
    cells = {
        "log_posterior": log_p - (log_total + np.log(new_step)).astype(log_p.dtype),
        "rank": rank,
        "mean": low + new_step * mean,
        "std": new_step * std,
        "median": low + new_step * median,
    }
    for name in cells.keys() & results.keys():
        cells[name].attrs = results[name].attrs
    outside.attrs = {"long_name": "the true H0 is outside the prior", "units": "1"}
    reweighted = results.drop_dims("H0").assign(cells | {"outside": outside})
    return reweighted.assign_attrs(reweighted=json.dumps({"min": low, "max": high}))


def _on_grid(log_p: xr.DataArray, positions: Floats) -> xr.DataArray:
    first = round(positions[0])
    if np.allclose(positions, first + np.arange(len(positions)), rtol=0, atol=1e-6):
        return log_p.isel(H0=slice(first, first + len(positions)))
    kernel = partial(interpolate, positions=positions)
    moved = apply(kernel, log_p, over=[["H0"]], new={"node": len(positions)}, dtype=log_p.dtype)
    return moved.rename(node="H0")
