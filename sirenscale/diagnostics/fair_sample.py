"""Checks that a cube which was joined or filtered is still a fair sample.

The diagnostics take the realizations of a row to be independent. A verdict also needs true values
of H0 that were drawn from the prior. xarray makes it easy to break either without notice, with
`concat` or `where`, and keeps the attributes of the first cube whatever it joins to it. So these
checks look at the values themselves. They run when a result is computed.
"""

from functools import partial

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import (
    H0_is_fixed,
    has_only_ranks,
    outside_prior,
    prior_range,
    prior_width,
    required,
)
from sirenscale.diagnostics.lazy_arrays import masked, zero_after_check
from sirenscale.diagnostics.pooling import Pooling
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats, Ints, group_by

# The share of a row's draws that may equal another draw. It changes an error by about as much.
# Posteriors are stored in single precision, so among a million of them some are equal by accident.
_EQUAL_TRUTHS, _EQUAL_POSTERIORS = 0.01, 0.05
# The greatest probability of refusing a fair sample: where realizations were visibly picked out,
# and where they were not. The second is so small that it will never happen to a whole run.
_FALSE_ALARM_FILTERED, _FALSE_ALARM_WHOLE = 1e-3, 1e-9

_REPEATED = (
    "These results hold repeated realizations, which would be counted as independent. Runs with "
    "the same seed draw the same events: give each run a seed of its own before you join them, or "
    "raise realizations in one study."
)
_MIXED = (
    "These results join a fixed true H0 with a drawn one, or with another fixed one. Ranks are "
    "uniform only where H0_true is drawn from the prior, so take the runs one at a time."
)
_OTHER_PRIOR = (
    "These results join cubes with different priors of H0. Take them one at a time, or give them "
    "the same prior with ss.reweight before you join them."
)
_SELECTED = (
    "The true H0 of these realizations does not follow the prior from {:g} to {:g}: they were "
    "selected on H0_true or on something that goes with it, or joined from runs with different "
    "priors. Even a correct analysis would then get a false verdict. To keep a range of H0_true, "
    "use ss.reweight(results, min=..., max=...), which narrows the prior to match."
)


def checked(results: xr.Dataset, pool: Pooling, for_verdicts: bool = False) -> xr.Dataset:
    """The same cube, whose `rank` and `mean` raise an `InputError` if it is not a fair sample.

    With `for_verdicts`, a drawn true H0 must also cover the prior evenly.
    """
    if has_only_ranks(results):
        return results
    truth = required(results, "H0_true").variable
    if H0_is_fixed(results):
        check = partial(_check_fixed, groups=pool.groups, pools_sky=bool(pool.sky))
        arrays = [truth, _fingerprints(results)]
    else:
        numbers = np.atleast_1d(results.coords.get("realization", 0))
        check = partial(
            _check_drawn,
            groups=pool.groups,
            pools_sky=bool(pool.sky),
            prior=prior_range(results),
            for_verdicts=for_verdicts,
            has_gaps=numbers.dtype.kind in "iuf" and bool((np.diff(numbers) > 1).any()),
        )
        arrays = [truth, outside_prior(results)]
    draws = {dim: results["rank"].sizes.get(dim, 1) for dim in ("los", "realization")}
    others = {dim: n for array in arrays for dim, n in array.sizes.items() if dim not in draws}
    alike = [array.set_dims(others | draws) for array in arrays]  # type: ignore[no-untyped-call]
    zero = zero_after_check(check, *alike)
    return results.assign(
        {name: required(results, name).variable + zero for name in ("rank", "mean")}
    )


def _fingerprints(results: xr.Dataset) -> xr.Variable:
    """A number for each draw that tells it from other draws, where its true H0 cannot.

    Posteriors that equal the prior, or that are piled up at its edge, look alike in all draws, and
    are left out. The number is NaN for a draw that has no other.
    """
    rank, mean, std = (required(results, name).variable for name in ("rank", "mean", "std"))
    width = prior_width(results)
    alike = (std < 1e-3 * width) | (std > 0.9 * width)
    numbers = masked(mean.astype(float) + 2**0.5 * std + 3**0.5 * rank, alike)
    others = [dim for dim in numbers.dims if dim not in results["H0_true"].dims]
    total: xr.Variable = numbers.sum(others, min_count=1) if others else numbers
    return total


def _sorted_rows(draws: Floats, groups: Ints | None, pools_sky: bool) -> list[Floats]:
    """Gathers `draws` (..., los, realization) into the rows of the table, and sorts each row.

    The result has one array (row, draw) for each group of lines of sight. NaN comes last.
    """
    if not pools_sky:
        return [np.sort(draws.reshape(-1, draws.shape[-1]))]
    draws = draws.reshape(-1, *draws.shape[-2:])
    members = [slice(None)] if groups is None else group_by(groups).values()
    return [np.sort(draws[:, own].reshape(len(draws), -1)) for own in members]


def _repeats(rows: Floats, allowed_share: float) -> np.ndarray:
    """Which of the sorted `rows` hold more equal values than the `allowed_share`."""
    equal = (np.diff(rows) == 0).sum(axis=1)
    return np.asarray(equal > allowed_share * np.isfinite(rows).sum(axis=1))


def _check_fixed(truth: Floats, fingerprints: Floats, groups: Ints | None, pools_sky: bool) -> None:
    if any((np.diff(rows) > 0).any() for rows in _sorted_rows(truth, groups, pools_sky)):
        raise InputError(_MIXED)
    for rows in _sorted_rows(fingerprints, groups, pools_sky):
        if _repeats(rows, _EQUAL_POSTERIORS).any():
            raise InputError(_REPEATED)


def _check_drawn(
    truth: Floats,
    outside: np.ndarray,
    groups: Ints | None,
    pools_sky: bool,
    prior: tuple[float, float],
    for_verdicts: bool,
    has_gaps: bool,
) -> None:
    """`has_gaps` says that some realizations' numbers are missing between others."""
    for rows in _sorted_rows(truth, groups, pools_sky):
        for row in rows[_repeats(rows, _EQUAL_TRUTHS)][:1]:
            repeated_values = np.unique(row[1:][np.diff(row) == 0])
            raise InputError(_MIXED if len(repeated_values) == 1 else _REPEATED)
    low, high = prior
    missing = np.isnan(truth)
    if (((truth < low) | (truth > high)) != outside)[~missing].any():
        raise InputError(_OTHER_PRIOR)
    if for_verdicts:
        places = np.where(outside, np.nan, (truth - low) / (high - low))
        # Each line of sight alone, and all of them together, which shows a slighter selection.
        alone = _p_uniform(np.sort(places.reshape(-1, places.shape[-1])))
        together = _p_uniform(np.unique(places)[None])
        filtered = has_gaps or missing.any()
        if 2 * min(alone, together) < (_FALSE_ALARM_FILTERED if filtered else _FALSE_ALARM_WHOLE):
            raise InputError(_SELECTED.format(low, high))


def _p_uniform(rows: Floats) -> float:
    """An upper bound on the p-value of: all the sorted `rows` are uniform between 0 and 1.

    A cut on the true H0 leaves an empty stretch, at an end or inside. A softer selection bends the
    distribution function, whose largest distance from the diagonal the Dvoretzky-Kiefer-Wolfowitz
    inequality bounds. Multiplying by the number of tests allows for trying them all.
    """
    n = np.isfinite(rows).sum(axis=1)
    first, last = (np.fmin.reduce(rows, axis=1, initial=1), np.fmax.reduce(rows, axis=1, initial=0))
    widest_gap = np.fmax.reduce(np.diff(rows), axis=1, initial=0)
    steps = (np.arange(rows.shape[1]) + 0.5) / np.maximum(n, 1)[:, None]
    distance = np.fmax.reduce(abs(rows - steps), axis=1, initial=0)
    bounds = [
        (1 - first) ** n,
        last**n,
        n * (1 - widest_gap) ** n,
        2 * np.exp(-2 * n * distance**2),
    ]
    return float(len(bounds) * len(rows) * np.min(bounds, where=n > 0, initial=1))
