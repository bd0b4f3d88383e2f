"""Possible hosts, condensed into a few hundred weighted redshifts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import Panels
from sirenscale.physics.galaxies import slice_starts


@dataclass(frozen=True, eq=False)
class SharedRedshifts:
    """The redshifts of a `HostDistribution`. Distributions that share this object share tables."""

    z: Floats


@dataclass(frozen=True)
class HostDistribution:
    """Weighted redshifts, such that Σ weight × f(z) is the sum of any smooth f over all hosts."""

    redshifts: SharedRedshifts
    #: (row, z), with a row for each realization, or one row for all.
    weight: Floats
    #: Each function takes redshifts to the weight (row, z) of some of the hosts below each. A step
    #: is not smooth, so `weight` cannot give that. Only `selection = "step"` needs them.
    cumulative: tuple[Callable[[Floats], Floats], ...] = ()

    @classmethod
    def smooth(cls, panels: Panels, density: Floats) -> Self:
        """From a weight per unit redshift, (row, node), at the nodes of `panels`."""
        mass = density * panels.dz
        used = mass.any(axis=0)
        return cls(SharedRedshifts(panels.z[used]), mass[:, used], (partial(panels.below, mass),))

    @property
    def z(self) -> Floats:
        return self.redshifts.z

    @property
    def nbytes(self) -> int:
        return self.z.nbytes + self.weight.nbytes

    def below(self, z: Floats) -> Floats:
        """The weight (row, z) of the hosts below each redshift."""
        return sum((part(z) for part in self.cumulative), np.zeros((1, len(z))))

    def __add__(self, other: "HostDistribution") -> "HostDistribution":
        if not len(other.z):
            return self
        rows = max(len(self.weight), len(other.weight))
        weights = [np.broadcast_to(part.weight, (rows, len(part.z))) for part in (self, other)]
        redshifts = SharedRedshifts(np.append(self.z, other.z))
        return HostDistribution(redshifts, np.hstack(weights), self.cumulative + other.cumulative)


NO_HOSTS = HostDistribution(SharedRedshifts(np.empty(0)), np.empty((1, 0)))


def condense(z: Floats, weight: Floats, step: float) -> tuple[Floats, Floats]:
    """Replaces the sorted galaxies in each slice of `step` in ln distance by two weighted ones.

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
