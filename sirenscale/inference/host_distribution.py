"""Possible hosts, condensed into a few hundred weighted redshifts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import Panels
from sirenscale.physics.galaxies import slice_starts


@dataclass(frozen=True)
class Sources:
    """Σ weight × f(z) is the sum of a smooth f over all hosts.

    `weight` has a row for each realization, or one for all. `below` gives the weight (row, z) of
    the hosts below each z, which no sum over these few redshifts could.
    """

    z: Floats
    weight: Floats
    below: Callable[[Floats], Floats]

    @classmethod
    def smooth(cls, panels: Panels, density: Floats) -> Self:
        """From a weight per unit redshift, (row, node), at the nodes of `panels`."""
        mass = density * panels.dz
        used = mass.any(axis=0)
        return cls(panels.z[used], mass[:, used], lambda z: panels.below(mass, z))

    def __add__(self, other: Self) -> Self:
        rows = max(len(self.weight), len(other.weight))
        weights = [np.broadcast_to(part.weight, (rows, len(part.z))) for part in (self, other)]
        z = np.append(self.z, other.z)
        return type(self)(z, np.hstack(weights), lambda z: self.below(z) + other.below(z))


NO_SOURCES = Sources(np.empty(0), np.empty((1, 0)), lambda z: np.zeros((1, len(z))))


def condense(z: Floats, weight: Floats, step: float) -> tuple[Floats, Floats]:
    """Two redshifts and weights for the sorted galaxies in each slice of `step` in ln distance.

    They are the slice's Gauss quadrature, so they keep its first four moments and stay positive.
    """
    if not len(z):
        return z, weight
    starts = slice_starts(z, step)
    counts = np.diff(starts, append=len(z))
    near, width = z[starts], z[starts + counts - 1] - z[starts]
    offset = np.repeat(near, counts)
    np.subtract(z, offset, out=offset)
    total = np.add.reduceat(weight, starts)
    term, moments = weight * offset, []
    for power in range(3):
        if power:
            term *= offset
        moments.append(np.add.reduceat(term, starts) / np.where(total > 0, total, 1))

    mean = moments[0]
    variance = moments[1] - mean**2
    spread = variance > 1e-13 * width**2  # below this it is rounding error
    variance = np.where(spread, variance, 1)
    skew = (moments[2] - 3 * mean * variance - mean**3) / (2 * variance)
    radius = np.sqrt(skew**2 + variance)
    low = np.where(spread, np.clip(mean + skew - radius, 0, mean), mean)
    high = np.where(spread, np.clip(mean + skew + radius, mean, width), mean + 1)
    upper_share = (mean - low) / (high - low)
    nodes = np.column_stack([near + low, near + high]).ravel()
    weights = np.column_stack([total * (1 - upper_share), total * upper_share]).ravel()
    return nodes[weights > 0], weights[weights > 0]
