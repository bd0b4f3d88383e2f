"""From a pipeline's ln L at the stored values of H0 to a posterior that can be trusted.

SirenScale's own likelihood is evaluated again wherever a posterior turns out to be narrow. A
pipeline is asked only once, so its curve is interpolated, and refused if that is not safe.
"""

import numpy as np

from sirenscale.errors import InputError
from sirenscale.inference.posterior.stored import summarise_stored
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.resampling import MARGIN, resample

#: Every second point must still fill the stencil of an interpolation.
LEAST_POINTS = 4 * MARGIN - 1
# The most by which the distribution function may change when every second point is interpolated
# from the others. That of the whole grid is then several times better, and ranks are tested in
# steps of this size.
_MAX_CDF_CHANGE = 0.02
# The least standard deviation, in steps. A narrower peak rests on a single point.
_LEAST_WIDTH = 0.5
# This far below its peak, L is zero in double precision. Some codes write -1e308 for -inf, and a
# polynomial through such a value would swing wildly.
_ZERO = -745.0
# Beyond this, rounding hides the shape of ln L, and a curve of -1e308 would pass for a flat one.
_LARGEST = 1e13


def posterior_from(log_likelihood: Floats, H0: Floats, H0_true: float) -> dict[str, Floats]:
    """`log_posterior`, `rank`, `mean`, `std` and `median`, for a flat prior over the even `H0`."""
    _require_curve(log_likelihood, H0)
    log_p, step = log_likelihood - log_likelihood.max(), H0[1] - H0[0]
    relevant = np.where(log_p > _ZERO, log_p, -np.inf)
    truth = np.asarray((H0_true - H0[0]) / step)
    log_mass, rank, mean, std, median = summarise_stored(relevant, truth)
    if std < _LEAST_WIDTH or _change_without_half(relevant) > _MAX_CDF_CHANGE:
        raise InputError(
            f"The grid of H0, with its step of {step:g} km/s/Mpc, is too coarse for the pipeline's "
            "posterior, which is too narrow or too jagged to be integrated on it. Raise H0.points "
            "in a new store, or lower the pipeline's Monte Carlo noise."
        )
    log_posterior = log_p - log_mass - np.log(step)
    return {
        "log_posterior": np.where(log_posterior > np.finfo(np.float32).min, log_posterior, -np.inf),
        "rank": rank,
        "mean": H0[0] + step * mean,
        "std": step * std,
        "median": H0[0] + step * median,
    }


def _require_curve(values: Floats, H0: Floats) -> None:
    if values.shape != H0.shape:
        raise InputError(
            f"The pipeline returned the shape {values.shape}, and should return ln L at each of "
            f"the {len(H0)} values of H0."
        )
    for name, wrong in (("NaN", np.isnan(values)), ("+inf", np.isposinf(values))):
        if wrong.any():
            raise InputError(
                f"The pipeline returned {name} at {wrong.sum()} of {len(H0)} values of H0, first "
                f"at {H0[wrong][0]:g}. Where the likelihood is zero, return -inf."
            )
    if abs(values.max()) > _LARGEST:
        raise InputError(
            f"The pipeline returned {values.max():.3g} or less at every H0, so there is no "
            "posterior. One event with no possible host is enough for that."
            if values.max() < 0
            else f"The pipeline returned {values.max():.3g}, which is too large to be ln L."
        )


def _change_without_half(log_p: Floats) -> float:
    """How far the distribution function moves if every second point is interpolated."""
    guessed = resample(log_p[::2], np.arange(len(log_p) - 1) / 2)
    # A drop to zero is a legal answer, which no interpolation could foresee.
    near_zero = np.convolve(np.isinf(log_p), np.ones(LEAST_POINTS), "same") > 0
    guessed = np.where(near_zero, log_p, np.append(guessed, log_p[-1]))
    first, second = (np.exp(each - each.max()).cumsum() for each in (log_p, guessed))
    return float(np.abs(first / first[-1] - second / second[-1]).max())
