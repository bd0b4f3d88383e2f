"""Finding the posteriors that jump, and so cannot be interpolated between their stored points.

With `selection = "step"` and exact redshifts, the likelihood drops at each H0 at which a galaxy's
distance passes the threshold. All other posteriors are smooth.
"""

import math
from typing import Any, Literal

import numpy as np
import xarray as xr

from sirenscale.diagnostics.cube import even_grid, required, study_of
from sirenscale.diagnostics.lazy_arrays import apply, unstack, zero_after_check
from sirenscale.errors import InputError
from sirenscale.inference.posterior.stored import STORED_SUMMARIES, summarise_stored

# Integrated again from 41 stored points or more, smooth posteriors gave their ranks back to 0.001
# and their normalisation to 1%. Those that jump were mostly off by 0.01 to 1 in both.
_RANK_TOLERANCE, _MASS_TOLERANCE = 0.005, 0.02

_JUMPS = (
    'With selection = "step" and exact redshifts a posterior jumps between its stored points, so '
    'it cannot be integrated again. Leave those out: .sel(selection="exact").'
)


def require_smooth(results: xr.Dataset) -> xr.Variable:
    """Raises an `InputError` if any posterior jumps. Add the result, 0, to what relies on that.

    Where the labels cannot tell, the posteriors themselves are tested when the result is computed.
    """
    answer = _labels_say_it_jumps(results)
    if answer == "yes":
        raise InputError(_JUMPS)
    if answer == "no":
        return xr.Variable((), np.int8(0))

    def check(disagrees: np.ndarray) -> None:
        if disagrees.any():
            raise InputError(f"The stored points do not give back the stored ranks. {_JUMPS}")

    return zero_after_check(check, _disagrees_with_its_points(results))


def has_jumps(results: xr.Dataset) -> bool:
    """Whether any posterior jumps. This may have to read them."""
    answer = _labels_say_it_jumps(results)
    if answer == "maybe":
        return bool(_disagrees_with_its_points(results).values.any())
    return answer == "yes"


def _disagrees_with_its_points(results: xr.Dataset) -> xr.Variable:
    """Which posteriors get another rank or normalisation when their points are interpolated."""
    nodes, step = even_grid(results)
    position = (required(results, "H0_true").variable - nodes[0]) / step
    log_p, parts = results["log_posterior"].variable, {"part": len(STORED_SUMMARIES)}
    found = apply(summarise_stored, log_p, position, over=[["H0"]], new=parts)
    log_mass, rank, *_ = unstack(found, "part")
    wrong_rank = abs(rank - required(results, "rank").variable) > _RANK_TOLERANCE
    return wrong_rank | (abs(log_mass + math.log(step)) > _MASS_TOLERANCE)


def _labels_say_it_jumps(results: xr.Dataset) -> Literal["no", "yes", "maybe"]:
    """Whether any of these posteriors jumps, to judge by their labels.

    The answer is "maybe" where the label that decides it is gone, as after `.sel(drop=True)`.
    """
    study = study_of(results)
    is_certain = True

    def labels(axis: str, in_study: Any) -> list[Any]:
        """The selected labels of an axis, or else all that the study has for it."""
        nonlocal is_certain
        if axis in results.coords:
            return list(np.atleast_1d(results[axis].values).tolist())
        is_certain &= np.size(in_study) == 1
        return list(np.atleast_1d(in_study).tolist())

    def setting(table: str, key: str) -> list[Any]:
        return labels(f"true_{key}" if table == "truth" else key, study.get(table, {}).get(key))

    def is_exact(error: str) -> bool:
        if error == "truth":
            return any(map(is_exact, setting("truth", "redshift_error")))
        model = study.get("redshift_error", {}).get(error)
        return 0 in labels(f"{error}_sigma", model["sigma"]) if model else error == "none"

    variants = study.get("variant", {})
    for name in labels("variant", ["baseline", *variants]):
        own = variants.get(name, {})
        selections, errors = (
            [own[key]] if key in own else setting("analysis", key)
            for key in ("selection", "redshift_error")
        )
        if "step" in selections and any(map(is_exact, errors)):
            return "yes" if is_certain else "maybe"
    return "no"
