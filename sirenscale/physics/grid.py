"""The H0 nodes on which posteriors are integrated, whatever the stored points are."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil
from typing import Self

import numpy as np

from sirenscale.physics.arrays import Floats

#: The number of nodes is a multiple of this.
BLOCK = 16

_RAMP = 1.8  # nodes in which the spacing shrinks by e at an end of the prior
_END = 2 * BLOCK  # nodes in each such ramp


def narrowest_width(sigma_dl: float, n_gw: int) -> float:
    """The standard deviation of ln H0 from `n_gw` events whose hosts are known."""
    return float(1 / np.sqrt(n_gw * (sigma_dl**-2 + 2)))


@dataclass(frozen=True)
class Grid:
    """Nodes that are evenly spaced in ln H0, but crowd geometrically toward the prior's two edges.

    The integrand then vanishes smoothly at both ends, so a plain sum converges exponentially, also
    for a posterior that is pressed against an edge.
    """

    min: float
    max: float
    intervals: int

    @classmethod
    @lru_cache(maxsize=16)
    def resolving(cls, min: float, max: float, sigma_dl: float, n_gw: int) -> Self:
        """Two nodes to the width of the narrowest posterior that a sound analysis gives."""
        width = narrowest_width(sigma_dl, n_gw)
        intervals = np.maximum(2 * np.log(max / min) / width, 64)
        return cls(min, max, BLOCK * ceil(intervals / BLOCK))

    def finer(self, factor: int) -> Self:
        return type(self)(self.min, self.max, factor * self.intervals)

    @property
    def _step(self) -> float:
        return float(np.log(self.max / self.min) / self.intervals)

    def value(self, position: Floats) -> Floats:
        """H0 at a position, counted in nodes."""
        t = (position - _END) / _RAMP
        ramps = np.logaddexp(0, t) - np.logaddexp(0, t - self.intervals / _RAMP)
        return np.asarray(np.minimum(self.min * np.exp(self._step * _RAMP * ramps), self.max))

    def position(self, H0: Floats) -> Floats:
        """The inverse of `value`."""
        length = self.intervals / _RAMP
        s = (np.log(H0 / self.min) / (self._step * _RAMP)).clip(1e-9, length - 1e-9)
        t = s + np.log(-np.expm1(-s)) - np.log(-np.expm1(s - length))
        return np.asarray((_END + _RAMP * t).clip(0, len(self) - 1))

    def __len__(self) -> int:
        return self.intervals + 2 * _END

    @cached_property
    def H0(self) -> Floats:
        return self.value(np.arange(len(self), dtype=float))

    @cached_property
    def dH0(self) -> Floats:
        t = (np.arange(len(self)) - _END) / _RAMP
        ramps = -np.logaddexp(0, -t) - np.logaddexp(0, t - self.intervals / _RAMP)
        return np.asarray(self._step * self.H0 * np.exp(ramps))

    @cached_property
    def centre(self) -> float:
        return (self.min + self.max) / 2

    @cached_property
    def powers(self) -> Floats:
        """(H0 - centre)^k for k = 0, 1 and 2, as (k, node)."""
        return np.asarray((self.H0 - self.centre) ** np.arange(3)[:, None])
