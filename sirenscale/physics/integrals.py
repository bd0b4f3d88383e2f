"""Many definite integrals at once."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sirenscale.physics.arrays import Floats

_rule = cache(np.polynomial.legendre.leggauss)


def gauss_legendre(
    f: Callable[[Floats], Floats], lower: ArrayLike, upper: ArrayLike, points: int
) -> Floats:
    """∫ f(u) du between each pair of limits. `f` gets the nodes along a new last axis.

    This is `scipy.integrate.fixed_quad` for arrays of limits, without that module's import time.
    """
    nodes, weights = _rule(points)
    half = np.subtract(upper, lower) / 2
    u = np.expand_dims(lower, -1) + np.multiply.outer(half, 1 + nodes)
    integral: Floats = half * np.einsum("...i,i", f(u), weights)
    return integral
