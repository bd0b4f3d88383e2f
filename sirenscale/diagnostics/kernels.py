"""From functions on NumPy arrays to variables with named dimensions, which may be lazy.

The diagnostics compute on `xarray.Variable`, and attach the cube's labels once, at the end. All
their arrays come from one cube, and aligning its labels at each step would cost more than the sums.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

Columns = dict[str, xr.Variable]  # of a table: one value, or one curve, for each configuration


def apply(
    kernel: Callable[..., Any],
    *arrays: xr.Variable,
    over: Sequence[Sequence[Hashable]] = (),
    new: Mapping[Any, int] | None = None,
    dtype: Any = float,
) -> xr.Variable:
    """Apply a NumPy `kernel` block by block, lazily where the arrays are lazy.

    `over` lists, array by array, the dimensions that the kernel gets whole, as its last axes.
    `new` gives the names and sizes of the axes that it returns in their place.
    """
    result: xr.Variable = xr.apply_ufunc(
        kernel,
        *arrays,
        input_core_dims=[*over, *[[]] * (len(arrays) - len(over))],
        output_core_dims=[list(new or {})],
        dask="parallelized",
        output_dtypes=[dtype],
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": dict(new or {})},
    )
    return result


def unstack(array: xr.Variable, dim: str) -> list[xr.Variable]:
    """The several results that a kernel has stacked along `dim`."""
    return [array.isel({dim: index}) for index in range(array.sizes[dim])]


def masked(array: xr.Variable, unwanted: xr.Variable) -> xr.Variable:
    """`array` with NaN where it is `unwanted`."""
    return apply(lambda values, mask: np.where(mask, np.nan, values), array, unwanted)


def described(array: xr.Variable, long_name: str, units: str = "1") -> xr.Variable:
    """`array` with these attributes and no others."""
    return xr.Variable(array.dims, array.data, {"long_name": long_name, "units": units})
