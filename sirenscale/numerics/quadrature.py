"""Gauss-Legendre rules for many intervals at once.

`scipy.integrate.fixed_quad` takes one interval at a time, and its module is slow to import.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sirenscale.numerics.arrays import Floats

#: Takes a number of points to the nodes and weights from -1 to 1.
rule = cache(np.polynomial.legendre.leggauss)


def _nodes(lower: ArrayLike, upper: ArrayLike, points: int) -> Floats:
    shares = (1 + rule(points)[0]) / 2
    return np.asarray(
        np.expand_dims(lower, -1) + np.multiply.outer(np.subtract(upper, lower), shares)
    )


def gauss_nodes(edges: Floats, points: int) -> Floats:
    """So many `points` in each interval between the `edges`, in order."""
    return _nodes(edges[:-1], edges[1:], points).ravel()


def gauss_weights(edges: Floats, points: int) -> Floats:
    return np.outer(np.diff(edges), rule(points)[1] / 2).ravel()


def gauss_legendre(
    f: Callable[[Floats], Floats], lower: ArrayLike, upper: ArrayLike, points: int
) -> Floats:
    """∫ f(u) du between each pair of limits. `f` gets the nodes along a new last axis."""
    mean = np.einsum("...i,i", f(_nodes(lower, upper, points)), rule(points)[1] / 2)
    return np.asarray(np.subtract(upper, lower) * mean)
