"""Applying NumPy functions to arrays with named dimensions, which may be lazy (backed by Dask).

The diagnostics compute on `xarray.Variable`, which has named dimensions but no labels, and attach
the cube's labels once, at the end. All their arrays come from one cube, and aligning its labels at
each step would take longer than the sums themselves.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

#: The columns of a table, by name. Each holds one value, or one curve, for each configuration.
TableColumns = dict[str, xr.Variable]


def apply(
    function: Callable[..., Any],
    *arrays: xr.Variable,
    over: Sequence[Sequence[Hashable]] = (),
    new: Mapping[Any, int] | None = None,
    dtype: Any = float,
) -> xr.Variable:
    """Applies a NumPy `function` chunk by chunk. The result is lazy if any of the `arrays` is.

    `over` lists, for each array, the dimensions that the function needs whole. It gets them as its
    last axes. `new` gives the names and sizes of the axes that it returns in their place.
    """
    result: xr.Variable = xr.apply_ufunc(
        function,
        *arrays,
        input_core_dims=[*over, *[[]] * (len(arrays) - len(over))],
        output_core_dims=[list(new or {})],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": dict(new or {})},
    )
    return result


def zero_after_check(check: Callable[..., None], *arrays: xr.Variable) -> xr.Variable:
    """The number 0, which is computed by calling `check` with the whole NumPy `arrays`.

    Add it to a lazy result, and that result stays lazy but cannot be computed unless the check
    passes. If the arrays are in memory, the check runs at once.
    """

    def run(*values: np.ndarray) -> np.ndarray:
        check(*values)
        return np.zeros((), np.int8)

    return apply(run, *arrays, over=[array.dims for array in arrays], dtype=np.int8)


def unstack(array: xr.Variable, dim: str) -> list[xr.Variable]:
    """Splits up the several results that a function has stacked along `dim`."""
    return [array.isel({dim: index}) for index in range(array.sizes[dim])]


def masked(array: xr.Variable, unwanted: xr.Variable) -> xr.Variable:
    """A copy of `array` that is NaN wherever `unwanted` is true."""
    return apply(lambda values, mask: np.where(mask, np.nan, values), array, unwanted)


def described(array: xr.Variable, long_name: str, units: str = "1") -> xr.Variable:
    """The same `array`, with a description and a unit as its only attributes."""
    return xr.Variable(array.dims, array.data, {"long_name": long_name, "units": units})
