"""The error budget: how large each systematic is, and from how many events on it matters."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import to_frame
from sirenscale.diagnostics.cube import required
from sirenscale.diagnostics.lazy_arrays import apply
from sirenscale.diagnostics.parameters import about, table_inputs
from sirenscale.diagnostics.pooling import Dims
from sirenscale.diagnostics.shifts import Labels, Pairs
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats

#: A shift of this many posterior widths is taken to matter. A 68% interval then holds the truth 62%
#: of the time, and the total error is 12% above the statistical one.
LIMIT = 0.5


def budget(
    results: xr.Dataset,
    reference: Labels = None,
    dim: Dims = "realization",
    *,
    near: float | None = None,
    within: float | None = None,
    parameter: str = "H0",
) -> pd.DataFrame:
    """A row for each analysis but the reference, with the largest shift in widths first.

    `shift` and `shift_sigma` are those of `ss.shift` at the greatest `n_gw`, and the arguments are
    the same. `n_gw_limit` is the number of events at which the shift first reaches half a width.
    Where that is beyond the numbers tried it is NaN, and `n_gw_bound` says so, as in "> 1000".
    `changes_sign` is true where the shift is positive for some true H0 and negative for others.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    if "n_gw" not in required(results, "rank").coords:
        raise InputError("A budget needs the labels of n_gw. Select without drop=True.")
    if near is not None and np.ndim(near):
        raise InputError("A budget is taken near one true H0. For several, use ss.shift.")
    cells = table_inputs(results)
    if "n_gw" not in cells.dims:
        cells = cells.assign(
            {name: cells[name].expand_dims("n_gw") for name in ("rank", "mean", "std")}
        )
    cells = cells.sortby("n_gw").compute()  # in memory, since the errors need a second pass
    pairs = Pairs.of(cells, reference, dim).near(near, within)
    if "n_gw" in (*pairs.pool.shared, *pairs.reference.axes):
        raise InputError("A budget follows the shift along n_gw, so it must keep that axis.")

    shifts = pairs.table()
    most = shifts.isel(n_gw=-1)
    table = most[["n", "shift", "shift_error", "shift_sigma", "shift_sigma_error"]]
    table = table.assign(_limits(pairs, shifts))
    if near is None:
        last = Pairs.of(cells.isel(n_gw=-1), reference, dim)
        table["changes_sign"] = last.changes_sign()
    for name in pairs.left_out:
        if shifts[name].any():
            table[name] = shifts[name].sum("n_gw")
    frame = to_frame(table.assign(is_reference=pairs.reference.mask))
    frame = frame[~frame.pop("is_reference")]
    return frame.sort_values(
        "shift_sigma", key=lambda x: -x.abs(), kind="stable", ignore_index=True
    )


def _limits(pairs: Pairs, shifts: xr.Dataset) -> dict[str, xr.Variable]:
    """The columns `n_gw_limit`, its error and `n_gw_bound`, from `shifts` along increasing n_gw."""
    n_gw, pool = shifts["n_gw"].values, pairs.pool
    ratio, width = shifts["shift_sigma"].variable, shifts["width"].variable

    limit = apply(partial(_crossing, n_gw=n_gw), ratio, over=[["n_gw"]])
    slopes = apply(partial(_slopes, n_gw=n_gw), ratio, over=[["n_gw"]], new={"n_gw": len(n_gw)})
    bound = apply(partial(_bound, n_gw=n_gw), ratio, over=[["n_gw"]], dtype=object)

    # To first order, each pair moves the limit by its `influence`, and the scatter of that between
    # draws gives the error. This allows for the events that different n_gw have in common.
    slopes, ratio, width = (pool.for_each_los(each) for each in (slopes, ratio, width))
    moves = slopes * (pairs.difference - ratio * pairs.width) / width
    influence = apply(lambda x, slope: np.where(slope == 0, 0, x), moves, slopes)
    _, error = pool.mean(influence.sum("n_gw", skipna=False))
    return {"n_gw_limit": limit, "n_gw_limit_error": error + 0 * limit, "n_gw_bound": bound}


def _bracket(ratio: Floats) -> tuple[Floats, Floats]:
    """Marks the first n_gw at which the shift in widths reaches `LIMIT`, and the one before it.

    Both arrays are like `ratio` (..., n_gw), and hold 1 at the mark and 0 elsewhere. They are all
    zero where the limit is not between two numbers that were tried.
    """
    reached = abs(ratio) >= LIMIT
    after = reached & (reached.cumsum(axis=-1) == 1)
    after[..., 0] = False
    return np.roll(after, -1, axis=-1).astype(float), after.astype(float)


def _interpolation(ratio: Floats, n_gw: Floats) -> tuple[Floats, Floats, Floats]:
    """The limit's square root, the weights of the two n_gw around it, and d√n_gw / d ratio.

    Widths shrink as 1 / √n_gw, so a shift in widths is interpolated linearly in √n_gw.
    """
    before, after = _bracket(ratio)
    first, second = (np.where(mark, ratio, 0).sum(-1, keepdims=True) for mark in (before, after))
    with np.errstate(invalid="ignore", divide="ignore"):  # no bracket gives NaN
        share = (LIMIT * np.sign(second) - first) / (second - first)
        steepness = ((after - before) @ np.sqrt(n_gw))[..., None] / (second - first)
    weights = before * (1 - share) + after * share
    return weights @ np.sqrt(n_gw), weights, steepness


def _crossing(ratio: Floats, n_gw: Floats) -> Floats:
    """The number of events at which `ratio` (..., n_gw) first reaches `LIMIT`."""
    return np.asarray(_interpolation(ratio, n_gw)[0] ** 2)


def _slopes(ratio: Floats, n_gw: Floats) -> Floats:
    """The derivatives of `_crossing` by each element of `ratio`."""
    root, weights, steepness = _interpolation(ratio, n_gw)
    return np.asarray(-2 * root[..., None] * steepness * weights)


def _bound(ratio: Floats, n_gw: Floats) -> np.ndarray:
    """Such as "< 100" or "> 1000" where the limit is beyond the numbers tried, and else ""."""
    bounds = np.full(ratio.shape[:-1], "", object)
    bounds[(abs(ratio) < LIMIT).all(axis=-1)] = f"> {n_gw[-1]}"
    bounds[abs(ratio[..., 0]) >= LIMIT] = f"< {n_gw[0]}"
    return bounds
