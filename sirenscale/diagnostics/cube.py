"""What the diagnostics need to know about a cube, or about any selection of one."""

import json

import numpy as np
import xarray as xr

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats

TABLE_INPUTS = ("rank", "mean", "std", "H0_true")  # all that a table reads from the cube
# The other axes of a cube are assumptions; these say where an assumption is put to the test.
CIRCUMSTANCES = ("los", "group", "threshold", "n_gw")


def required(results: xr.Dataset, name: str) -> xr.DataArray:
    """One variable of the cube, or else a message that says what is wrong with `results`."""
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
    """`results` with `rank`, `mean` and `std` only where all three and `H0_true` are there.

    A running task writes a cell's variables one after the other.
    """
    rank, mean, std, truth = (required(results, name).variable for name in TABLE_INPUTS)
    # Zero, or NaN where anything is missing. Adding it is several times quicker than `where`.
    gaps = 0 * (rank + mean + std + truth.astype(rank.dtype))
    return results.assign(rank=rank + gaps, mean=mean + gaps, std=std + gaps)


def truth_is_fixed(results: xr.Dataset) -> bool:
    """Whether all realizations share one true H0, so that ranks need not be uniform."""
    return required(results, "H0_true").attrs.get("drawn_from") == "fixed"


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

    def labels(table: str, key: str) -> set[str]:
        """What is selected of this key's axis, or else what the study gives for the key."""
        axis = f"true_{key}" if table == "truth" else key
        given = results[axis].values if axis in results.coords else study.get(table, {}).get(key)
        return set(np.atleast_1d(given).tolist())

    errors = labels("analysis", "redshift_error")
    if "truth" in errors:
        errors |= labels("truth", "redshift_error")
    models = study.get("redshift_error", {})
    exact = {"none"} | {name for name, model in models.items() if not model["sigma"]}
    return "step" in labels("analysis", "selection") and bool(errors & exact)


def even_grid(results: xr.Dataset) -> tuple[Floats, float]:
    """The H0 nodes of the posteriors, and their step."""
    nodes = np.atleast_1d(required(results, "log_posterior").coords.get("H0", []))
    steps = np.diff(nodes)
    if len(nodes) < 2 or steps[0] <= 0 or not np.allclose(steps, steps[0], rtol=1e-3):
        raise InputError(
            "This needs the posteriors on an even, increasing H0 grid. Keep all of H0."
        )
    return nodes, float(steps.mean())


def axes(data: xr.DataArray) -> list[str]:
    """The names that label a configuration, with those that a selection left as scalars."""
    scalars = [name for name, coord in data.coords.items() if coord.ndim == 0]
    names = [str(name) for name in (*data.dims, *scalars) if name not in ("realization", "H0")]
    if "los" in names and "group" in names:
        names.remove("group")
    first = [name for name in (*CIRCUMSTANCES, "f_rate") if name in names]
    return first + [name for name in names if name not in first]
