"""Integrals over a posterior, on a grid that is fine enough for it whatever the stored one is."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from sirenscale.physics import lattice
from sirenscale.physics.arrays import Floats, Ints
from sirenscale.physics.sources import small_exp

_RAMP = 1.8  # nodes in which the spacing shrinks by e at an end of the prior
_END = 32  # nodes in each such ramp
_MAX_BEND = 0.45  # the second difference of a Gaussian's logarithm at a step of 2/3 σ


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
    def resolving(cls, min: float, max: float, sigma_dl: float, n_gw: int) -> Self:
        """Two nodes to the width of the narrowest posterior that a sound analysis gives."""
        width = narrowest_width(sigma_dl, n_gw)
        return cls(min, max, int(np.maximum(2 * np.log(max / min) / width, 64)))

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
        s = np.clip(np.log(H0 / self.min) / (self._step * _RAMP), 1e-9, length - 1e-9)
        t = s + np.log(-np.expm1(-s)) - np.log(-np.expm1(s - length))
        return np.clip(_END + _RAMP * t, 0, len(self) - 1)

    def __len__(self) -> int:
        return self.intervals + 2 * _END + 1

    @cached_property
    def H0(self) -> Floats:
        return self.value(np.arange(len(self), dtype=float))

    @cached_property
    def dH0(self) -> Floats:
        t = (np.arange(len(self)) - _END) / _RAMP
        ramps = -np.logaddexp(0, -t) - np.logaddexp(0, t - self.intervals / _RAMP)
        return np.asarray(self._step * self.H0 * np.exp(ramps))


class Summary(NamedTuple):
    #: ln ∫ L dH0.
    log_evidence: Floats
    rank: Floats
    mean: Floats
    std: Floats
    median: Floats
    #: Whether the grid was fine enough.
    resolved: NDArray[np.bool_]


def summarise(log_likelihood: Floats, grid: Grid, H0_true: Floats) -> Summary:
    """Summaries of the posteriors (row, node), under a flat prior.

    The rank is the probability below `H0_true` (Perna et al. 2025, Eq. 19).
    """
    rows = np.arange(len(log_likelihood))
    log_mass = log_likelihood + np.log(grid.dH0)
    peak = log_mass.argmax(axis=1)
    top = log_mass[rows, peak]
    inner = np.clip(peak, 1, len(grid) - 2)
    bend = 2 * top - log_mass[rows, inner - 1] - log_mass[rows, inner + 1]

    log_mass -= top[:, None]
    # From here on rows run along the last axis, where NumPy adds many of them at once.
    mass = np.empty((len(grid), len(rows)))
    mass[...] = small_exp(log_mass).T
    centre = (grid.min + grid.max) / 2
    total, first, second = np.vander(grid.H0 - centre, 3, increasing=True).T @ mass
    mean = first / total
    std = np.sqrt(np.maximum(second / total - mean**2, (1e-8 * centre) ** 2))
    resolved = (bend < _MAX_BEND) & (np.maximum(mass[0], mass[-1]) < 1e-4 * total)

    # A running sum reaches half a step past its last node.
    running = _accumulate(mass)
    position = grid.position(H0_true) - 0.5
    cell = np.floor(position).astype(np.intp)
    rank = polyval(position - cell, _local_cdf(running, cell), tensor=False) / total

    cell = np.zeros(len(rows), np.intp)
    for power in reversed(range(len(grid).bit_length())):  # bisection
        beyond = np.minimum(cell + 2**power, len(grid) - 1)
        cell = np.where(running.take(beyond * len(rows) + rows) <= total / 2, beyond, cell)
    cdf, part = _local_cdf(running, cell), np.full(len(rows), 0.5)
    pdf = cdf[1:] * np.arange(1, len(cdf))[:, None]
    for _ in range(3):  # Newton's method
        slope = np.maximum(polyval(part, pdf, tensor=False), 1e-30)
        part = np.clip(part - (polyval(part, cdf, tensor=False) - total / 2) / slope, -0.2, 1.2)
    median = grid.value(cell + part + 0.5)
    return Summary(top + np.log(total), np.clip(rank, 0, 1), centre + mean, std, median, resolved)


def _accumulate(mass: Floats) -> Floats:
    """The running sum along the first axis, in place."""
    if mass.shape[1] < 256:
        return np.cumsum(mass, axis=0, out=mass)
    for before, own in pairwise(mass):
        own += before
    return mass


@cache
def _cdf_basis() -> Floats:
    """Takes twelve running sums to a polynomial, with the Euler-Maclaurin corrections."""
    unit = np.eye(12)
    exact = unit[2:-2] + np.diff(unit, 2, axis=0)[1:-1] / 24 - np.diff(unit, 4, axis=0) * 17 / 5760
    return np.asarray(lattice.basis(8) @ exact)


def _local_cdf(running: Floats, cell: Ints) -> Floats:
    """The integral across each row's `cell`, as polynomial coefficients (power, row)."""
    nodes = np.clip(np.add.outer(np.arange(-5, 7), cell), 0, len(running) - 1)
    return np.asarray(_cdf_basis() @ running.take(nodes * len(cell) + np.arange(len(cell))))
