"""The values of H0, or *nodes*, at which a posterior is evaluated in order to integrate it.

They are chosen to fit the posterior, and have nothing to do with the points at which it is stored.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.quadrature import gauss_nodes, gauss_weights

#: The number of nodes of a `SmoothGrid` is a multiple of this. `SmoothCdf` sums them in blocks.
BLOCK = 16
#: A grid with this many intervals is not refined further, which bounds the memory of a posterior.
MAX_INTERVALS = 2**17

# Toward each edge of the prior the spacing of a `SmoothGrid` shrinks, by a factor e in every _RAMP
# nodes, over _END extra nodes. The last spacing is then exp(-32 / 1.8) = 2e-8 of the usual one.
_RAMP = 1.8
_END = 2 * BLOCK


@dataclass(frozen=True, eq=False)
class Grid(ABC):
    """Nodes and weights to integrate over H0 from `min` to `max` in equal `intervals` of ln H0."""

    min: float
    max: float
    intervals: int

    @cached_property
    @abstractmethod
    def H0(self) -> Floats:
        """The nodes."""

    @cached_property
    @abstractmethod
    def dH0(self) -> Floats:
        """The weight of each node in an integral."""

    def __len__(self) -> int:
        return len(self.H0)

    def finer(self, factor: int) -> Self:
        return replace(self, intervals=factor * self.intervals)

    @property
    def centre(self) -> float:
        return (self.min + self.max) / 2

    @cached_property
    def powers(self) -> Floats:
        """(H0 - centre)^k for k = 0, 1 and 2, as (k, node)."""
        return np.vander(self.H0 - self.centre, 3, increasing=True).T.astype(float, order="C")


class SmoothGrid(Grid):
    """Nodes that are evenly spaced in ln H0, but crowd geometrically toward the prior's two edges.

    The integrand then vanishes smoothly at both ends, so a plain sum converges exponentially, also
    for a posterior that is pressed against an edge.
    """

    @classmethod
    @lru_cache(maxsize=16)
    def resolving(cls, min: float, max: float, width: float) -> Self:
        """A grid with two nodes per `width`, the least standard deviation of ln H0 to expect."""
        intervals = np.maximum(2 * np.log(max / min) / width, 64)
        return cls(min, max, BLOCK * ceil(intervals / BLOCK))

    @property
    def _step(self) -> float:
        return float(np.log(self.max / self.min) / self.intervals)

    def value(self, position: Floats) -> Floats:
        """The H0 at a `position` along the grid, counted in nodes. It need not be whole."""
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


@dataclass(frozen=True, eq=False)
class JumpGrid(Grid):
    """A grid for a posterior that jumps. Each segment between `edges` has two Gauss nodes."""

    #: The values of H0 at which the posterior jumps. Each is an edge of a segment.
    jumps: Floats

    @classmethod
    def resolving(cls, min: float, max: float, width: float, n_gw: int, jumps: Floats) -> Self:
        """A grid for `n_gw` events, whose posteriors have a `width` in ln H0 or more.

        Between two jumps the selection term is constant, and each event's likelihood grows about
        as H0³. The posterior can therefore be as steep as H0^(3 n_gw), however wide it is.
        """
        step = np.minimum(width / 4, 1 / (4 * n_gw))
        return cls(min, max, int(np.clip(np.log(max / min) / step, 256, MAX_INTERVALS)), jumps)

    @cached_property
    def edges(self) -> Floats:
        return np.union1d(np.geomspace(self.min, self.max, self.intervals + 1), self.jumps)

    @cached_property
    def H0(self) -> Floats:
        return gauss_nodes(self.edges, 2)

    @cached_property
    def dH0(self) -> Floats:
        return gauss_weights(self.edges, 2)
