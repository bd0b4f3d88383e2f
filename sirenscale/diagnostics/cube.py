"""What the diagnostics need to know about a cube, or about any selection of one."""

import json
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from sirenscale.errors import InputError

SUMMARIES = ("rank", "mean", "std", "H0_true")
_FIRST_AXES = ("los", "group", "threshold", "n_gw", "f_rate")


def variable(results: xr.Dataset, name: str) -> xr.DataArray:
    """One variable of the cube."""
    if not isinstance(results, xr.Dataset):
        raise InputError(
            f"Expected the Dataset of open_results, or a selection of it, "
            f"not a {type(results).__name__}."
        )
    if name not in results:
        raise InputError(f"These results lack the variable {name!r}. Select labels, not variables.")
    if empty := [dim for dim, size in results[name].sizes.items() if size == 0]:
        raise InputError(f"The selection is empty along {empty[0]!r}.")
    return results[name]


def finished(results: xr.Dataset) -> xr.Dataset:
    """`results` with a `rank` only where `mean`, `std` and `H0_true` are there too.

    A running task writes a cell's variables one after the other.
    """
    rank, mean, std, truth = (variable(results, name) for name in SUMMARIES)
    return results.assign(rank=rank + 0 * (mean + std + truth.astype(rank.dtype)))


def truth_is_fixed(results: xr.Dataset) -> bool:
    """Whether all realizations share one true H0, so that ranks need not be uniform."""
    return variable(results, "H0_true").attrs.get("drawn_from") == "fixed"


def prior_range(results: xr.Dataset) -> tuple[float, float]:
    """The ends of the flat prior on H0: those of `reweight`, or else the study's."""
    if "reweighted" in results.attrs:
        prior = json.loads(results.attrs["reweighted"])
    elif "study" in results.attrs:
        prior = json.loads(results.attrs["study"])["H0"]
    else:
        raise InputError("These results have lost their attribute 'study', which holds the prior.")
    return float(prior["min"]), float(prior["max"])


def has_jumps(results: xr.Dataset) -> bool:
    """Whether any posterior jumps, as with a step in the selection and exact redshifts."""
    study = json.loads(results.attrs.get("study", "{}"))

    def labels(table: str, key: str, name: str) -> set[str]:
        given = results[name].values if name in results.coords else study.get(table, {}).get(key)
        return set(np.atleast_1d(given).tolist())

    errors = labels("analysis", "redshift_error", "redshift_error")
    if "truth" in errors:
        errors |= labels("truth", "redshift_error", "true_redshift_error")
    exact = {"none"} | {
        name for name, own in study.get("redshift_error", {}).items() if not own["sigma"]
    }
    return "step" in labels("analysis", "selection", "selection") and bool(errors & exact)


def axes(data: xr.Dataset | xr.DataArray) -> list[str]:
    """The names that label a configuration, with those that a selection left as scalars."""
    scalars = [name for name, coord in data.coords.items() if coord.ndim == 0]
    names = [str(name) for name in (*data.dims, *scalars) if name not in ("realization", "H0")]
    if "los" in names and "group" in names:
        names.remove("group")
    first = [name for name in _FIRST_AXES if name in names]
    return first + [name for name in names if name not in first]


def apply(
    kernel: Callable[..., Any],
    *arrays: xr.DataArray,
    over: Sequence[Sequence[Hashable]] = (),
    new: dict[str, int] | None = None,
    dtype: Any = float,
) -> xr.DataArray:
    """Apply a NumPy `kernel` block by block, lazily where the arrays are lazy.

    The kernel sees each array's dimensions in `over` last, and ends its result with `new`.
    """
    result: xr.DataArray = xr.apply_ufunc(
        kernel,
        *arrays,
        input_core_dims=[*over, *[[]] * (len(arrays) - len(over))],
        output_core_dims=[list(new or {})],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": new or {}},
        keep_attrs=True,  # for the units of the coordinates
    )
    return result


def described(array: xr.DataArray, long_name: str, units: str = "1") -> xr.DataArray:
    """`array` with these attributes and no others."""
    array = array.copy(deep=False)
    array.attrs = {"long_name": long_name, "units": units}
    return array
