"""Fitting a smooth, positive trend to counts in bins."""

import numpy as np

from sirenscale.numerics.arrays import Floats

# The penalties act as Gaussian priors on the logarithm of the trend: from one knot to the next
# it changes by about 2, and its slope by about 1. Any few counts overrule them.
_SLOPE_PENALTY, _CURVATURE_PENALTY = 0.25, 1.0
_MAX_STEPS = 200
_TOLERANCE = 1e-9  # of the penalised log likelihood


def fit_trend(position: Floats, counts: Floats, expected: Floats) -> Floats:
    """The factor on the `expected` counts of each bin that best explains its Poisson `counts`.

    Its logarithm is a cubic spline with knots at whole values of `position`, which increases.
    This is the P-spline of Eilers and Marx 1996.
    """
    knots = np.arange(np.floor(position[0]) - 1, np.ceil(position[-1]) + 2)
    offset = np.abs(position[:, None] - knots)
    basis = (np.maximum(2 - offset, 0) ** 3 - 4 * np.maximum(1 - offset, 0) ** 3) / 6
    slope, curvature = (np.diff(np.eye(len(knots)), order, axis=0) for order in (1, 2))
    penalty = _SLOPE_PENALTY * slope.T @ slope + _CURVATURE_PENALTY * curvature.T @ curvature

    coefficients = np.zeros(len(knots))
    for _ in range(_MAX_STEPS):  # Newton's method, on a function with a single maximum
        fitted = expected * np.exp(basis @ coefficients)
        gradient = basis.T @ (counts - fitted) - penalty @ coefficients
        step = np.linalg.solve((basis.T * fitted) @ basis + penalty, gradient)
        # A step is shortened where it would change a count by more than a factor of e.
        coefficients += step / max(1, np.abs(basis[expected > 0] @ step).max())
        if step @ gradient < _TOLERANCE:
            break
    return np.asarray(np.exp(basis @ coefficients))
