"""Judging a fitted parameter in place of H0.

`about` gives a cube whose `rank`, `mean` and `std` are those of the parameter. All that takes a
cube then works on it unchanged, and asks `subject` for the name and the units to print.
"""

from typing import NamedTuple

import xarray as xr

from sirenscale.diagnostics.cube import CIRCUMSTANCES, H0_UNITS, TABLE_INPUTS, required
from sirenscale.errors import InputError, suggest


class Subject(NamedTuple):
    name: str
    #: "1" for a pure number.
    units: str

    @property
    def after_number(self) -> str:
        """The units as they follow a number in a sentence."""
        return "" if self.units == "1" else f" {self.units}"


def subject(results: xr.Dataset) -> Subject:
    """The parameter that a cube's `rank`, `mean` and `std` belong to."""
    if "parameter" not in results.attrs:
        return Subject("H0", H0_UNITS)
    return Subject(results.attrs["parameter"], results["true"].attrs["units"])


def table_inputs(results: xr.Dataset) -> xr.Dataset:
    """The cube with only the variables that a table reads."""
    names = [*TABLE_INPUTS, *(own for own in ("outside", "true", "unfitted") if own in results)]
    return xr.Dataset({name: required(results, name) for name in names}, attrs=results.attrs)


def about(results: xr.Dataset, parameter: str) -> xr.Dataset:
    """The cube for a `parameter`, without the labels whose analyses do not fit it.

    Its true values are in `true`, and `unfitted` marks any other cells that do not fit it. To find
    the labels, this reads the parameter's ranks. For "H0" it returns `results` as they are.
    """
    if parameter == "H0":
        return results
    finished = required(results, "rank").notnull()
    fitted = [name[5:] for name in map(str, results.data_vars) if name.startswith("rank_")]
    if parameter not in fitted:
        cause = "After reweight, only H0 is left." if "reweighted" in results.attrs else ""
        raise InputError(
            f"These results have no fitted parameter {parameter!r}: it needs a range in the "
            f"analysis. {cause or suggest(str(parameter), ['H0', *fitted])}"
        )
    rank = results[f"rank_{parameter}"].compute()
    if rank.isnull().all():
        raise InputError(
            f"No selected cell has a rank of {parameter}. They are unfinished, or their analyses "
            "do not fit it, or their truth has no such value."
        )
    judged = results.drop_dims("H0", errors="ignore").drop_vars("median", errors="ignore")
    judged = judged.assign(
        rank=rank,
        mean=results[f"mean_{parameter}"] + 0 * rank,
        std=results[f"std_{parameter}"] + 0 * rank,
        true=results[f"{parameter}_true"],
        unfitted=finished & rank.isnull(),
    )
    kept = {
        dim: rank.notnull().any([other for other in rank.dims if other != dim]).values
        for dim in rank.dims
        if dim not in (*CIRCUMSTANCES, "realization")
    }
    return judged.isel(kept).assign_attrs(parameter=parameter, parameter_prior=rank.attrs["prior"])
