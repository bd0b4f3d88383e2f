"""The detector: a Gaussian distance error, and a threshold on the observed distance.

Only ratios of distances enter, so these functions serve in Mpc and in km/s (H0 × distance).
"""

import numpy as np
from scipy.special import log_ndtr, ndtr

from sirenscale.numerics.arrays import Floats


def log_distance_likelihood(
    observed: Floats, true: Floats, sigma_dl: float, *, normalized: bool = True
) -> Floats:
    """ln Normal(observed; true, sigma_dl × true) (Gair et al. 2023, Eq. 21).

    Unless `normalized`, the factor 1 / (sigma_dl × true) is dropped (their inconsistency 4).
    """
    value: Floats = observed * (1 / (np.sqrt(2) * sigma_dl * true))
    value -= 1 / (np.sqrt(2) * sigma_dl)
    value *= value
    scale = np.sqrt(2 * np.pi) * (sigma_dl * true if normalized else 1.0)
    np.subtract(-np.log(scale), value, out=value)
    return value


def margin(true: Floats | float, threshold: Floats | float, sigma_dl: float) -> Floats:
    """The noise, in standard deviations, that would put an event just at the threshold."""
    return np.asarray(threshold * (1 / (sigma_dl * true)) - 1 / sigma_dl)


def detection_probability(true: Floats, threshold: Floats | float, sigma_dl: float) -> Floats:
    """Φ((threshold / true - 1) / sigma_dl) (Gair et al. 2023, Eq. 22, with its sign mended)."""
    return np.asarray(ndtr(margin(true, threshold, sigma_dl)))


def log_detection_probability(true: Floats, threshold: Floats, sigma_dl: float) -> Floats:
    """The logarithm of `detection_probability`, also where that underflows."""
    return np.asarray(log_ndtr(margin(true, threshold, sigma_dl)))


def narrowest_width(sigma_dl: float, n_gw: int) -> float:
    """The standard deviation of ln H0 from `n_gw` events whose hosts are known."""
    return float(1 / np.sqrt(n_gw * (sigma_dl**-2 + 2)))
