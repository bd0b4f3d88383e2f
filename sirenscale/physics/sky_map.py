"""What the sky map of a real event says of its direction and distance.

Each pixel has a probability, and the distribution p(d) = DISTNORM d² Normal(d; DISTMU, DISTSIGMA).
The d² is the map's own prior. Without it, the likelihood of a host in that pixel is

    PROBDENSITY × DISTNORM × Normal(d; DISTMU, DISTSIGMA)
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Bools, Floats, Ints, Singles
from sirenscale.physics.footprint import FINEST_ORDER, SKY_DEG2, directions_at

#: The likelihood is taken as zero where it is e to this power of its peak, or less. That is 11
#: standard deviations, and it keeps single precision clear of its slow numbers below 1e-38.
LOG_CUT = -60.0
# Pixels are alike if they agree to these shares of sigma, in sigma and in mu. Joining them changes
# their summed likelihood by about 1e-4.
_ALIKE_SIGMA, _ALIKE_MU = 0.02, 0.05


@dataclass(frozen=True, eq=False)
class Distances:
    """For each of some pixels, the likelihood exp(log_height - (d - mu)² / 2 sigma²)."""

    #: DISTMU and DISTSIGMA, in Mpc.
    mu: Floats
    sigma: Floats
    log_height: Floats

    def __len__(self) -> int:
        return len(self.mu)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(self.mu[rows], self.sigma[rows], self.log_height[rows])

    def joined(self, weight: Floats) -> Self:
        """Fewer likelihoods, whose plain sum is the weighted sum of these."""
        own, weight = self[weight > 0], weight[weight > 0]
        # Well below mu = 0 only a Gaussian's tail is left, which small changes alter too much.
        is_tail = own.mu < -own.sigma
        tails, own = own[is_tail], own[~is_tail]
        area = weight[~is_tail] * np.exp(own.log_height) * own.sigma
        sigma_bin = np.rint(np.log(own.sigma) / _ALIKE_SIGMA)
        mu_bin = np.rint(own.mu / (_ALIKE_MU * np.exp(_ALIKE_SIGMA * sigma_bin)))
        group = np.unique(mu_bin * 2**16 + sigma_bin, return_inverse=True)[1]
        total = np.bincount(group, area)
        mu = np.bincount(group, area * own.mu) / total
        spread = own.sigma**2 + (own.mu - mu[group]) ** 2
        sigma = np.sqrt(np.bincount(group, area * spread) / total)
        log_height = np.append(np.log(total / sigma), tails.log_height + np.log(weight[is_tail]))
        return type(self)(np.append(mu, tails.mu), np.append(sigma, tails.sigma), log_height)

    def farthest(self) -> float:
        """The distance in Mpc beyond which the likelihood is zero in every pixel."""
        room = 2 * (self.log_height - LOG_CUT).clip(0)
        return float(np.max(self.mu + self.sigma * np.sqrt(room)))

    def likelihood(self, distance: Floats) -> Singles:
        """For a host at each distance in Mpc, as (pixel, distance)."""
        scale = (np.sqrt(0.5) / self.sigma).astype(np.float32)[:, None]
        values = distance.astype(np.float32) - self.mu.astype(np.float32)[:, None]
        values *= scale
        np.square(values, out=values)
        np.subtract(self.log_height.astype(np.float32)[:, None], values, out=values)
        counts = values > LOG_CUT
        np.exp(np.maximum(values, LOG_CUT, out=values), out=values)
        values *= counts
        return values


@dataclass(frozen=True, eq=False)
class SkyMap:
    """HEALPix pixels of several sizes, from the highest probability density to the lowest."""

    order: Ints
    #: In the NESTED scheme, each at its own order.
    pixel: Ints
    #: The probability in each pixel.
    probability: Floats
    distances: Distances

    def __len__(self) -> int:
        return len(self.pixel)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    @cached_property
    def sky_share(self) -> Floats:
        """The share of the whole sky that each pixel covers."""
        return np.asarray(0.25**self.order / 12)

    def directions(self) -> tuple[Ints, Ints]:
        """The first direction of each pixel, and the one after its last."""
        shift = 2 * (FINEST_ORDER - self.order)
        first = self.pixel << shift.clip(0) >> (-shift).clip(0)
        return first, first + (1 << shift.clip(0))

    def in_region(self, level: float) -> Floats:
        """How much of each pixel lies in the smallest region that has this probability."""
        before = self.probability.cumsum() - self.probability
        return np.asarray(((level - before) / self.probability).clip(0, 1))

    def area_deg2(self, level: float) -> float:
        """The area of the smallest region that has this probability."""
        return float(SKY_DEG2 * (self.in_region(level) @ self.sky_share))

    def row_at(self, ra: float, dec: float) -> int | None:
        """The place of the pixel that holds a position in degrees, if the map has one there."""
        (first, stop), direction = self.directions(), directions_at(np.array(ra), np.array(dec))
        rows = np.flatnonzero((first <= direction) & (direction < stop))
        return int(rows[0]) if len(rows) else None

    @cached_property
    def narrowest_width(self) -> float:
        """The least width in ln d of the pixels' likelihoods, but for the narrowest 0.1%."""
        width = self.distances.sigma / (self.distances.mu.clip(0) + 2 * self.distances.sigma)
        return float(np.quantile(width, 0.001, weights=self.probability, method="inverted_cdf"))
