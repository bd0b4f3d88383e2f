"""The marginal posterior of each fitted parameter, and its rank, mean and width.

A density is kept as the two ends of its window, followed by its Legendre series on that window.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.polynomial import legendre

from sirenscale.inference.ranges.integral import gauss_rule
from sirenscale.numerics.arrays import Floats
from sirenscale.physics.ranges import Range

# So many terms give the CDF of a Gaussian that is a thirtieth as wide as its window to 1e-5.
_TERMS = 64
#: The numbers that describe one density.
LENGTH = 2 + _TERMS


def packed(windows: Floats, density: Floats) -> Floats:
    """From `windows` (row, end), and the `density` (row, point) at their Gauss-Legendre points."""
    points, weights = gauss_rule(density.shape[1])
    terms = min(_TERMS, len(points))
    series = (density * weights) @ legendre.legvander(2 * points - 1, terms - 1)
    series *= (np.arange(terms) + 0.5) / series[:, :1]
    return np.hstack([windows, np.pad(series, ((0, 0), (0, _TERMS - terms)))])


def mixed(densities: Floats, shares: Floats) -> Floats:
    """One density for the sum of several `densities` (part, number), which have these `shares`."""
    counts = shares > 1e-6  # The window would otherwise span parts that hold nothing.
    (low, high), series = densities[counts, :2].T, densities[counts, 2:].T
    window = np.array([low.min(), high.max()])
    points = window[0] + np.ptp(window) * gauss_rule(4 * _TERMS)[0]
    position = 2 * (points[:, None] - low) / (high - low) - 1
    parts = legendre.legval(position.clip(-1, 1), series, tensor=False) * (np.abs(position) < 1)
    return np.asarray(packed(window[None], (parts @ (shares[counts] / (high - low)))[None])[0])


def summaries(
    densities: Floats, ranges: Sequence[Range], true: Mapping[str, Floats]
) -> dict[str, Floats]:
    """rank_KEY, mean_KEY and std_KEY, from `densities` (realization, threshold, n_gw, range, :).

    `true` has each parameter's true value in each realization. Where that is NaN, so is the rank.
    """
    found = {}
    for own, density in zip(ranges, np.moveaxis(densities, (-2, -1), (0, 1)), strict=True):
        (low, high), series = own.min + (own.max - own.min) * density[:2], density[2:]
        centre, half = (low + high) / 2, (high - low) / 2
        mean, square = 2 / 3 * series[1], 1 / 3 + 4 / 15 * series[2]
        position = ((true[own.name][:, None, None] - centre) / half).clip(-1, 1)
        below = legendre.legval(position, legendre.legint(series, lbnd=-1), tensor=False)
        found[f"rank_{own.name}"] = below.clip(0, 1)
        found[f"mean_{own.name}"] = centre + half * mean
        found[f"std_{own.name}"] = half * np.sqrt(np.maximum(square - mean**2, 0))
    return found
