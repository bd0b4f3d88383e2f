"""The normalisation, rank, moments and median of many posteriors at once."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from sirenscale.physics import lattice
from sirenscale.physics.arrays import AnyFloats, Floats, Ints
from sirenscale.physics.grid import BLOCK, Grid
from sirenscale.physics.sums import small_exp

_MAX_BEND = 0.45  # the second difference of a Gaussian's logarithm at a step of 2/3 σ
# The CDF between a node and the next takes the running sums at 12 nodes, 5 of them before it.
_STENCIL, _BEFORE = 12, 5


class Summary(NamedTuple):
    #: ln ∫ L dH0.
    log_evidence: Floats
    rank: Floats
    mean: Floats
    std: Floats
    median: Floats
    #: Whether the grid was fine enough.
    resolved: NDArray[np.bool_]


def summarise(log_likelihood: AnyFloats, grid: Grid, H0_true: Floats) -> Summary:
    """Summaries of the posteriors (row, node), under a flat prior.

    The rank is the probability below `H0_true` (Perna et al. 2025, Eq. 19).
    """
    rows = np.arange(len(log_likelihood))
    log_mass = log_likelihood + np.log(grid.dH0).astype(log_likelihood.dtype)
    peak = log_mass.argmax(axis=1)
    top = log_mass[rows, peak]
    log_mass -= top[:, None]
    inner = peak.clip(1, len(grid) - 2)
    bend = -log_mass[rows, inner - 1] - log_mass[rows, inner + 1]
    ends = np.maximum(log_mass[:, 0], log_mass[:, -1])

    cdf = _Cdf(small_exp(log_mass))
    total, first, second = grid.powers @ cdf.mass.T
    mean = first / total
    # A running sum reaches half a step past its last node.
    return Summary(
        log_evidence=top + np.log(total),
        rank=(cdf.at(grid.position(H0_true) - 0.5) / total).clip(0, 1),
        mean=grid.centre + mean,
        std=np.sqrt(np.maximum(second / total - mean**2, (1e-8 * grid.centre) ** 2)),
        median=grid.value(cdf.inverse(total / 2) + 0.5),
        resolved=(bend < _MAX_BEND) & (ends < np.log(1e-4 * total)),
    )


class _Cdf:
    """The running sums of masses (row, node), as smooth functions of the position among the nodes.

    Whole blocks of nodes are added up first, and single nodes only where a row is asked about.
    """

    def __init__(self, mass: AnyFloats) -> None:
        self._rows = np.arange(len(mass))
        self._padded = np.empty((len(mass), mass.shape[1] + 2 * BLOCK))
        self._padded[:, :BLOCK] = self._padded[:, -BLOCK:] = 0
        self.mass = self._padded[:, BLOCK:-BLOCK]
        self.mass[...] = mass
        blocks = self._padded.reshape(-1, BLOCK) @ np.ones(BLOCK)
        self._before = blocks.reshape(len(mass), -1)[:, :-2].cumsum(axis=1)

    def at(self, position: Floats) -> Floats:
        node = position.astype(np.intp)
        block, place = np.divmod(node, BLOCK)
        polynomial = self._polynomial(self._around(block), place)
        return np.asarray(polyval(position - node, polynomial, tensor=False))

    def inverse(self, level: Floats) -> Floats:
        """The position at which each row's sum reaches its `level`."""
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
        return np.asarray(BLOCK * block + place + part)

    def _around(self, block: Ints) -> Floats:
        """The running sums (row, node) that the stencils of the places -1 to BLOCK - 1 need."""
        start = self._rows * self._padded.shape[1] + BLOCK * (block + 1) - _BEFORE - 1
        mass = self._padded.take(start[:, None] + np.arange(BLOCK + _STENCIL))
        return np.asarray(mass @ _partial_sums() + self._before[self._rows, block, None])

    def _polynomial(self, sums: Floats, place: Ints) -> Floats:
        """The sum from each row's `place` in its block to the next, as (power, row)."""
        start = self._rows * sums.shape[1] + place + 1
        return np.asarray(_cdf_basis() @ sums.take(np.arange(_STENCIL)[:, None] + start))


@cache
def _partial_sums() -> Floats:
    """Takes the masses around a block to their running sum, counted from the block's start."""
    nodes = np.arange(BLOCK + _STENCIL)[:, None]
    return np.asarray(1.0 * (nodes <= nodes.T) - (nodes <= _BEFORE))


@cache
def _cdf_basis() -> Floats:
    """Takes a stencil of running sums to a polynomial, with the Euler-Maclaurin corrections."""
    unit = np.eye(_STENCIL)
    exact = unit[2:-2] + np.diff(unit, 2, axis=0)[1:-1] / 24 - np.diff(unit, 4, axis=0) * 17 / 5760
    return np.asarray(lattice.basis(8) @ exact)
