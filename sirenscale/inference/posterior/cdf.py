"""The cumulative distribution functions (CDFs) of many posteriors, between the nodes of a grid.

A node's *mass* is the posterior density there times the node's weight. Each class takes the
logarithms of the masses as (row, node), shifted so that the greatest in each row is 0, and
overwrites them. The CDFs are not normalised: they rise from 0 to the sum of the masses.
"""

from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyval

from sirenscale.inference.posterior.grid import BLOCK, JumpGrid, SmoothGrid
from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import AnyFloats, Floats, Ints
from sirenscale.numerics.log_sums import small_exp

# A grid resolves a peak if the logarithm bends less than this there. It is the second difference
# of a Gaussian's logarithm at a step of 2/3 σ.
_MAX_BEND = 0.45
# The CDF between a node and the next is interpolated from the running sums at 12 nodes, the
# stencil. 5 of them lie before that node.
_STENCIL, _BEFORE = 12, 5


class SmoothCdf:
    """The CDFs on a `SmoothGrid`: running sums of the masses, interpolated by polynomials.

    To save time, whole blocks of nodes are added up first. Single nodes are added only in the
    block that a question is about. `resolved` says for which rows the grid is fine enough.
    """

    def __init__(self, grid: SmoothGrid, log_mass: AnyFloats, peak: Ints) -> None:
        self._grid, self._rows = grid, np.arange(len(log_mass))
        inner = peak.clip(1, len(grid) - 2)
        bend = -log_mass[self._rows, inner - 1] - log_mass[self._rows, inner + 1]
        mass = small_exp(log_mass)
        self._padded = np.empty((len(mass), mass.shape[1] + 2 * BLOCK))
        self._padded[:, :BLOCK] = self._padded[:, -BLOCK:] = 0
        self.mass = self._padded[:, BLOCK:-BLOCK]
        self.mass[...] = mass
        blocks = self._padded.reshape(-1, BLOCK) @ np.ones(BLOCK)
        running = blocks.reshape(len(mass), -1).cumsum(axis=1)
        self._before = running[:, :-2]
        # The nodes crowd toward the prior's edges, so the outermost should hold almost no mass.
        ends = np.maximum(mass[:, 0], mass[:, -1])
        self.resolved = (bend < _MAX_BEND) & (ends < 1e-4 * running[:, -1])

    def below(self, H0: Floats) -> Floats:
        """Each row's mass below its own H0."""
        position = self._grid.position(H0) - 0.5  # a sum reaches half a step past its last node
        node = position.astype(np.intp)
        block, place = np.divmod(node, BLOCK)
        polynomial = self._polynomial(self._around(block), place)
        return np.asarray(polyval(position - node, polynomial, tensor=False))

    def inverse(self, level: Floats) -> Floats:
        """The H0 below which each row has the mass `level`."""
        block = (self._before[:, 1:] <= level[:, None]).sum(axis=1)
        sums = self._around(block)
        place = (sums[:, _BEFORE + 1 : _BEFORE + 1 + BLOCK] <= level[:, None]).sum(axis=1) - 1
        excess = self._polynomial(sums, place)
        excess[0] -= level
        slope = excess[1:] * np.arange(1, len(excess))[:, None]
        part = (-excess[0] / np.maximum(excess[1:].sum(axis=0), 1e-30)).clip(0, 1)
        for _ in range(2):  # Newton's method, from the chord
            rise = np.maximum(polyval(part, slope, tensor=False), 1e-30)
            part = (part - polyval(part, excess, tensor=False) / rise).clip(-0.2, 1.2)
        return self._grid.value(BLOCK * block + place + part + 0.5)

    def _around(self, block: Ints) -> Floats:
        """The running sums (row, node) in each row's `block`, and half a stencil to either side."""
        start = self._rows * self._padded.shape[1] + BLOCK * (block + 1) - _BEFORE - 1
        mass = self._padded.take(start[:, None] + np.arange(BLOCK + _STENCIL))
        return np.asarray(mass @ _partial_sums() + self._before[self._rows, block, None])

    def _polynomial(self, sums: Floats, place: Ints) -> Floats:
        """The coefficients (power, row) of the CDF between node `place` of a block and the next."""
        start = self._rows * sums.shape[1] + place + 1
        return np.asarray(_cdf_basis() @ sums.take(np.arange(_STENCIL)[:, None] + start))


@cache
def _partial_sums() -> Floats:
    """The matrix that turns the masses around a block into running sums from the block's start."""
    nodes = np.arange(BLOCK + _STENCIL)[:, None]
    return np.asarray(1.0 * (nodes <= nodes.T) - (nodes <= _BEFORE))


@cache
def _cdf_basis() -> Floats:
    """The matrix that turns the running sums at a stencil into the coefficients of the CDF.

    A running sum is the midpoint rule for the integral. The terms with 1/24 and 17/5760 are the
    Euler-Maclaurin corrections to that rule.
    """
    unit = np.eye(_STENCIL)
    exact = unit[2:-2] + np.diff(unit, 2, axis=0)[1:-1] / 24 - np.diff(unit, 4, axis=0) * 17 / 5760
    return np.asarray(lattice.basis(8) @ exact)


class JumpCdf:
    """The CDFs on a `JumpGrid`. In each segment the density is the exponential through its nodes.

    `resolved` says for which rows the grid is fine enough.
    """

    def __init__(self, grid: JumpGrid, log_mass: AnyFloats) -> None:
        self._edges, self._rows = grid.edges, np.arange(len(log_mass))
        # How much ln density rises across each segment, whose nodes are 1/√3 of its width apart.
        self._rise = (log_mass[:, 1::2] - log_mass[:, ::2]) * 3**0.5
        self.mass = small_exp(log_mass).astype(float)
        self._segments = self.mass[:, ::2] + self.mass[:, 1::2]
        self._running = self._segments.cumsum(axis=1)
        # Two nodes integrate an exponential with a relative error of rise⁴ / 4320. The limit
        # on the total is a fifth of the 1e-3 by which a CDF may be off.
        error = np.vecdot(self._segments, np.square(np.square(self._rise))) / 4320
        self.resolved = error < 2e-4 * self._running[:, -1]

    def below(self, H0: Floats) -> Floats:
        """Each row's mass below its own H0."""
        segment = self._edges[1:-1].searchsorted(H0)
        low, width, before, mass, rise = self._describe(segment)
        return np.asarray(before + mass * np.expm1(rise * (H0 - low) / width) / np.expm1(rise))

    def inverse(self, level: Floats) -> Floats:
        """The H0 below which each row has the mass `level`."""
        low, width, before, mass, rise = self._describe(
            (self._running < level[:, None]).sum(axis=1)
        )
        share = ((level - before) / mass).clip(0, 1)
        return np.asarray(low + width * np.log1p(share * np.expm1(rise)) / rise)

    def _describe(self, segment: Ints) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Each row's segment: its start and width, the mass before it and in it, and its rise."""
        low, mass = self._edges[segment], self._segments[self._rows, segment]
        rise = self._rise[self._rows, segment].astype(float).clip(-30, 30)
        rise[rise == 0] = 1e-9
        before = self._running[self._rows, segment] - mass
        return low, self._edges[segment + 1] - low, before, mass, rise
