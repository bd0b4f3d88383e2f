"""The shift of H0 between two analyses of the same events.

A bias compares an analysis with the true H0, so it carries the noise of the events and the pull of
the prior. Both are nearly the same in two analyses of the same events, and cancel in a shift.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import H0_UNITS, finished, prior_range, true_values
from sirenscale.diagnostics.failures import failed_cells
from sirenscale.diagnostics.fair_sample import checked
from sirenscale.diagnostics.lazy_arrays import TableColumns, described, masked
from sirenscale.diagnostics.parameters import about, subject
from sirenscale.diagnostics.pooling import Dims, Pooling
from sirenscale.diagnostics.reference import Reference
from sirenscale.errors import InputError
from sirenscale.study.quantities import HUBBLE_UNIT, number, numbers

Labels = Mapping[str, Any] | None
Near = float | Sequence[float] | None

#: By default `near` takes one of this many equal parts of the prior: ±5 km/s/Mpc from 40 to 120.
_PARTS = 8
# A part of the prior has a shift of clear sign if it is this many errors from 0, and this many
# widths. The second keeps a large study from reporting changes of sign too small to matter.
_CLEAR_ERRORS, _CLEAR_WIDTHS = 3, 0.2


def shift(
    results: xr.Dataset,
    reference: Labels = None,
    dim: Dims = "realization",
    *,
    near: Near = None,
    within: float | None = None,
    parameter: str = "H0",
) -> xr.Dataset:
    """How far each analysis moves H0 from a `reference` analysis of the same events.

    `shift` is the mean difference of their posterior means, in km/s/Mpc. `shift_sigma` is that in
    units of `width`, the mean standard deviation of the reference's posteriors. Each has its Monte
    Carlo `_error`. `reference` gives labels by axis, such as {"f_rate": "fiducial"}. By default it
    is the variant "baseline", or else the analysis that equals the truth.

    `near` keeps only the realizations whose true H0 is `within` so many km/s/Mpc of it, by default
    a sixteenth of the prior's range. A list of values makes the dimension `H0_true`.
    `dim` names what to pool besides the realizations: "los", "group" or any other axis.
    `parameter` names a fitted parameter to take in place of H0, such as "Om0".
    """
    results = about(results, parameter)
    return Pairs.of(results, reference, dim).near(near, within).table()


@dataclass(frozen=True)
class Pairs:
    """Each cell of a cube, paired with the cell of the reference that has the same events."""

    results: xr.Dataset
    pool: Pooling
    reference: Reference
    #: The difference of their posterior means, and the reference's standard deviation. Both are
    #: NaN where either cell is missing.
    difference: xr.Variable
    width: xr.Variable
    #: The numbers of pairs that are left out, by reason.
    left_out: TableColumns

    @classmethod
    def of(cls, results: xr.Dataset, labels: Labels, dim: Dims) -> "Pairs":
        pool, reference = Pooling.of(results, dim), Reference.of(results, labels)
        if pooled := [axis for axis in reference.axes if axis in pool.shared]:
            raise InputError(f"Cannot pool over {pooled[0]!r}: the shift compares its labels.")
        cells = finished(checked(results, pool))
        # Taking off the true H0 changes nothing within a run, and keeps joined runs comparable.
        offset = cells["mean"].variable - true_values(cells)
        difference = offset - reference.pick(offset)
        width = 0 * difference + reference.pick(cells["std"].variable)
        if (failed := failed_cells(results)) is not None:
            failed = failed | (reference.pick(failed) > 0)
        left_out = pool.left_out(difference, results, failed)
        return cls(results, pool, reference, difference, width, left_out)

    def near(self, near: Near, within: float | None = None) -> "Pairs":
        """Only the pairs whose true H0 is `within` so much of `near`."""
        if near is None:
            if within is not None:
                raise InputError("within goes with near, the true H0 at which to take the shift.")
            return self
        low, high = prior_range(self.results)
        centres = numbers(near, "near", HUBBLE_UNIT)
        if centres.ndim > 1 or not centres.size or not np.all((low <= centres) & (centres <= high)):
            raise InputError(f"near must lie within the prior, {low:g} to {high:g}, not at {near}.")
        within = number(
            (high - low) / _PARTS / 2 if within is None else within, "within", HUBBLE_UNIT
        )
        if not within > 0:
            raise InputError(f"within must be above 0, not {within:g}.")
        centre = xr.Variable(["H0_true"] * centres.ndim, centres)
        far = abs(self.results["H0_true"].variable - centre) > within
        coord = described(centre, "true Hubble constant", H0_UNITS)
        pool = replace(
            self.pool,
            dims=(*self.pool.dims, *map(str, centre.dims)),
            labels=self.pool.labels.assign_coords(H0_true=coord),
        )
        difference, width = masked(self.difference, far), masked(self.width, far)
        return replace(self, pool=pool, difference=difference, width=width)

    def across_prior(self, parts: int = _PARTS) -> "Pairs":
        """The pairs of each of so many equal `parts` of the prior, along `H0_true`."""
        low, high = prior_range(self.results)
        step = (high - low) / parts
        return self.near([low + step * (part + 0.5) for part in range(parts)], step / 2)

    def table(self) -> xr.Dataset:
        """What `shift` returns."""
        shift, error = self.pool.mean(self.difference)
        width, width_error = self.pool.mean(self.width)
        # The two means are correlated, and the variance of their sum gives their covariance.
        _, sum_error = self.pool.mean(self.difference + self.width)
        covariance = (sum_error**2 - error**2 - width_error**2) / 2
        ratio = shift / width
        ratio_variance = error**2 - 2 * ratio * covariance + (ratio * width_error) ** 2
        parameter, units = subject(self.results)
        n = self.pool.draws(self.difference)
        columns = {
            "shift": described(shift, f"shift of {parameter}", units),
            "shift_error": described(error, "Monte Carlo error", units),
            "shift_sigma": described(ratio, f"shift of {parameter} in posterior widths"),
            "shift_sigma_error": described(abs(ratio_variance) ** 0.5 / width, "Monte Carlo error"),
            "width": described(width, "posterior standard deviation of the reference", units),
            "width_error": described(width_error, "Monte Carlo error", units),
            "n": n,
        }
        return self.pool.table(
            columns
            | {
                name: described(own + 0 * n, own.attrs["long_name"])
                for name, own in self.left_out.items()
            }
        )

    def changes_sign(self) -> xr.DataArray:
        """Which rows have a clearly positive shift in a part of the prior, and a negative one too.

        The mean over the prior then hides how large the shift is.
        """
        table = self.across_prior().table()
        shift = table["shift"]
        clear = abs(shift) > _CLEAR_ERRORS * table["shift_error"]
        # The scatter of fewer draws is too uncertain to give an error.
        clear &= (abs(table["shift_sigma"]) > _CLEAR_WIDTHS) & (table["n"] >= 5)
        return (clear & (shift > 0)).any("H0_true") & (clear & (shift < 0)).any("H0_true")
