"""What the diagnostics need to know about a cube, or about any selection of one.

A *cell* of the cube is one posterior. A *configuration* is one label of each axis but
`realization`: it holds many cells, and makes one row of a table.
"""

import json
import os
from typing import Any, cast

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats
from sirenscale.study.quantities import NO_UNIT, masked_numbers

#: The only variables that a table reads from the cube.
TABLE_INPUTS = ("rank", "mean", "std", "H0_true")
#: These axes say where an assumption is put to the test. All other axes are assumptions.
CIRCUMSTANCES = ("los", "group", "threshold", "n_gw")
H0_UNITS = "km/s/Mpc"
_ONLY_RANKS = "only_ranks"


def required(results: xr.Dataset, name: str) -> xr.DataArray:
    """One variable of the cube. If it cannot be had, the error says what is wrong."""
    if not isinstance(results, xr.Dataset):
        raise InputError(
            f"Expected the Dataset of open_results, or a selection of it, "
            f"not a {type(results).__name__}."
        )
    if name not in results and "log_selection" in results:
        raise InputError(
            "This is a measurement from real events, which has no truth to compare with. Draw it "
            "with plot_measurement or plot_analyses."
        )
    if name not in results:
        raise InputError(f"These results lack the variable {name!r}. Select labels, not variables.")
    if empty := [dim for dim, size in results[name].sizes.items() if size == 0]:
        raise InputError(f"The selection is empty along {empty[0]!r}.")
    return results[name]


def as_cube(results: xr.Dataset | ArrayLike) -> xr.Dataset:
    """The cube itself, or one that holds nothing but a plain array of ranks. NaN is left out."""
    if isinstance(results, xr.Dataset | xr.DataArray | str | os.PathLike):
        required(results, "rank")  # type: ignore[arg-type]
        return cast(xr.Dataset, results)
    ranks = masked_numbers(results, "ranks", NO_UNIT).filled(np.nan)
    if ranks.ndim != 1 or not ranks.size:
        raise InputError(
            "ranks should be a list with one number for each realization, not an array of the "
            f"shape {ranks.shape}. Take one analysis at a time."
        )
    if len(wrong := ranks[(ranks < 0) | (ranks > 1)]):
        raise InputError(
            f"A rank is the posterior probability below the true value, from 0 to 1, and one of "
            f"these is {wrong[0]:g}. Divide a percentage or a count by its total."
        )
    return xr.Dataset({"rank": ("realization", ranks)}, attrs={_ONLY_RANKS: True})


def has_only_ranks(results: xr.Dataset) -> bool:
    """Whether `as_cube` made it. The true values are then taken to be drawn from the prior."""
    return _ONLY_RANKS in results.attrs


def finished(results: xr.Dataset) -> xr.Dataset:
    """The cube, with `rank`, `mean` and `std` set to NaN wherever a cell lacks any of them.

    A running task writes a cell's variables one after the other, so a reader can catch it halfway.
    """
    rank, mean, std, truth = (required(results, name).variable for name in TABLE_INPUTS)
    # Zero, or NaN where anything is missing. Adding it is several times quicker than `where`.
    gaps = 0 * (rank + mean + std + truth.astype(rank.dtype))
    return results.assign(rank=rank + gaps, mean=mean + gaps, std=std + gaps)


def study_of(results: xr.Dataset) -> dict[str, Any]:
    """The study that made the cube, with the keys of a study file."""
    if "study" not in results.attrs:
        raise InputError(
            "These results have lost their attribute 'study', which holds the prior of H0. "
            "Put it back with .assign_attrs(original.attrs)."
        )
    return dict(json.loads(results.attrs["study"]))


def truth_is_fixed(results: xr.Dataset) -> bool:
    """Whether H0 or the judged parameter has one true value. Ranks then need not be uniform."""
    is_drawn = "true" not in results or results["true"].attrs["drawn_from"] == "prior"
    return H0_is_fixed(results) or not is_drawn


def true_values(results: xr.Dataset) -> xr.Variable:
    """Those of H0, or of the parameter that is judged in its place."""
    return required(results, "true" if "true" in results else "H0_true").variable


def H0_is_fixed(results: xr.Dataset) -> bool:
    """Whether the realizations share one true H0."""
    if has_only_ranks(results):
        return False
    if drawn_from := required(results, "H0_true").attrs.get("drawn_from"):
        return bool(drawn_from == "fixed")
    return bool(study_of(results)["H0"]["true"] != "prior")


def prior_range(results: xr.Dataset) -> tuple[float, float]:
    """The ends of the flat prior on H0: those given to `reweight`, or else the study's."""
    reweighted = results.attrs.get("reweighted")
    prior = json.loads(reweighted) if reweighted else study_of(results)["H0"]
    return float(prior["min"]), float(prior["max"])


def prior_width(results: xr.Dataset) -> float:
    """The standard deviation of the flat prior on H0, or on the parameter that is judged."""
    low, high = results.attrs.get("parameter_prior") or prior_range(results)
    return float((high - low) / np.sqrt(12))


def outside_prior(results: xr.Dataset) -> xr.Variable:
    """Where `reweight` has found the true H0 to lie outside the new prior."""
    if "outside" not in results:
        return xr.Variable((), False)
    return results["outside"].variable == 1  # xarray's `where` turns booleans into numbers


def even_grid(results: xr.Dataset) -> tuple[Floats, float]:
    """The values of H0 at which the posteriors are stored, and the step between them."""
    nodes = np.atleast_1d(required(results, "log_posterior").coords.get("H0", []))
    steps = np.diff(nodes)
    if len(nodes) < 2 or steps[0] <= 0 or not np.allclose(steps, steps[0], rtol=1e-3):
        raise InputError(
            "This needs the posteriors on an even, increasing H0 grid. Keep all of H0."
        )
    return nodes, float(steps.mean())


def axes(data: xr.DataArray) -> list[str]:
    """The names that label a configuration, including those that a selection left as scalars."""
    scalars = [name for name, coord in data.coords.items() if coord.ndim == 0]
    names = [str(name) for name in (*data.dims, *scalars) if name not in ("realization", "H0")]
    if "los" in names and "group" in names:
        names.remove("group")
    first = [name for name in (*CIRCUMSTANCES, "f_rate") if name in names]
    return first + [name for name in names if name not in first]
