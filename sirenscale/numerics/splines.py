"""Sharing weights out among evenly spaced nodes with cubic B-splines, and undoing their blur.

A sum Σ w f(x) over any number of points becomes a short sum over nodes. The shares are positive,
and those of one level follow exactly from those of the next finer level.
"""

import numpy as np
from numpy.typing import ArrayLike

from sirenscale.numerics.arrays import Floats, Ints

#: `sharpening` reads this many nodes on either side.
SHARPENING_MARGIN = 4


def step(level: int) -> float:
    """The distance between the nodes of a level. Node k lies at k × step."""
    return 0.1 * 0.5**level


def shares(position: Floats) -> tuple[Ints, Floats]:
    """The first of the four nodes around each position, and their shares as (node, ...).

    Positions are in units of the step.
    """
    below = np.floor(position)
    t = position - below
    u = 1 - t
    parts = [u * u * u, 4 - 3 * t * t * (1 + u), 4 - 3 * u * u * (1 + t), t * t * t]
    return below.astype(np.intp) - 1, np.array(parts) / 6


def deposit(position: Floats, weight: Floats) -> tuple[int, Floats]:
    """The first node that gets a share of the weights, and the weight at each node from there."""
    first, parts = shares(position)
    lowest = int(first.min())
    nodes = np.add.outer(np.arange(4), first - lowest)
    return lowest, np.bincount(nodes.ravel(), (parts * weight).ravel()).astype(float)


def sharpening(variance: ArrayLike = 0.0) -> Floats:
    """The nine taps (..., tap) of a filter that undoes the blur of `shares`.

    It also undoes a Gaussian blur of this `variance`, in squared steps. At the wavenumber k the
    filter should be [(k/2) / sin(k/2)]⁴ exp(variance k² / 2). These taps are its series up to the
    fourth power of t = 4 sin²(k/2), which is minus the second difference.
    """
    half = np.asarray(variance, float) / 2
    # The series of the filter's logarithm, and then that of its exponential.
    a, b = half + 1 / 6, half / 12 + 11 / 720
    c, d = half / 90 + 191 / 90720, half / 560 + 2497 / 7257600
    series = [
        np.ones_like(a),
        a,
        b + a**2 / 2,
        c + a * b + a**3 / 6,
        d + a * c + b**2 / 2 + a**2 * b / 2 + a**4 / 24,
    ]
    return np.asarray(np.stack(series, axis=-1) @ _POWERS_OF_T)


_POWERS_OF_T = np.array(
    [
        [0, 0, 0, 0, 1, 0, 0, 0, 0],
        [0, 0, 0, -1, 2, -1, 0, 0, 0],
        [0, 0, 1, -4, 6, -4, 1, 0, 0],
        [0, -1, 6, -15, 20, -15, 6, -1, 0],
        [1, -8, 28, -56, 70, -56, 28, -8, 1],
    ],
    float,
)
