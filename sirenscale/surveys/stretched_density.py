"""A survey's hosts at the distances of another cosmology, without a new pass over its galaxies.

Another cosmology only moves each host along ln D. The weights at the nodes of the next finer level,
sharpened, stand for the hosts in any smooth sum. So they are moved, and shared out again.
"""

from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np

from sirenscale.inference.observing_run.host_density import Discs, HostDensity
from sirenscale.inference.observing_run.sums import sharpen
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import Cosmology

_MARGIN = splines.SHARPENING_MARGIN
_SPILL = 0.3  # in ln D: sharpening spreads a host over six nodes of 0.05 on either side at most


class _Moves(NamedTuple):
    """Where the nodes of the finer level go, from its node `first` on."""

    first: int
    #: The first of the four nodes that each one is shared among, and its shares (node, 4).
    targets: Ints
    shares: Floats


def stretched(hosts: HostDensity, own: Analysis, wanted: Analysis) -> HostDensity:
    """The `hosts` that were binned for one analysis, at the distances of another."""
    if own.cosmology == wanted.cosmology:
        return hosts
    return StretchedDensity(hosts, own.cosmology, wanted.cosmology)


class StretchedDensity:
    """The `hosts`, which were binned for the cosmology `own`, at the distances of `wanted`."""

    def __init__(self, hosts: HostDensity, own: Cosmology, wanted: Cosmology) -> None:
        self._hosts, self._own, self._wanted = hosts, own, wanted
        self._ends = hosts.span[0] - _SPILL, hosts.span[1] + _SPILL
        low, high = np.log(wanted.scaled_distance(own.redshift_at(np.exp(self._ends))))
        self.span = float(low), float(high)
        self._moves: dict[int, _Moves] = {}

    def _moves_to(self, level: int) -> _Moves:
        if level not in self._moves:
            first, z = _redshifts(self._own, self._ends, level + 1)
            position = np.log(self._wanted.scaled_distance(z)) / splines.step(level)
            targets, shares = splines.shares(position)
            self._moves[level] = _Moves(first, targets, np.ascontiguousarray(shares.T))
        return self._moves[level]

    def total(self, level: int) -> tuple[int, Floats]:
        moves, (first, weight) = self._moves_to(level), self._hosts.total(level + 1)
        weight = np.convolve(weight, splines.sharpening())
        nodes = (first - _MARGIN - moves.first + np.arange(len(weight))).clip(
            0, len(moves.targets) - 1
        )
        targets = moves.targets[nodes, None] + np.arange(4)
        lowest = int(targets.min())
        shared = moves.shares[nodes] * weight[:, None]
        return lowest, np.bincount((targets - lowest).ravel(), shared.ravel()).astype(float)

    def towards(self, discs: Discs, events: Ints, level: Ints, first: Ints, starts: Ints) -> Floats:
        nodes = np.zeros(starts[-1])
        for each in np.unique(level).tolist():
            rows, moves = np.flatnonzero(level == each), self._moves_to(each)
            lengths = np.diff(starts)[rows]
            low = moves.targets.searchsorted(first[rows] - 3)
            counts = moves.targets.searchsorted(first[rows] + lengths) - low
            padded = np.append(0, np.cumsum(counts + 2 * _MARGIN))
            finer = self._hosts.towards(
                discs, events[rows], level[rows] + 1, moves.first + low - _MARGIN, padded
            )
            sharp = sharpen(finer, padded, np.tile(splines.sharpening(), (len(rows), 1)))
            _share(sharp, low, counts, moves, first[rows], starts[rows], lengths, nodes)
        return nodes


@lru_cache(maxsize=32)
def _redshifts(cosmology: Cosmology, ends: tuple[float, float], level: int) -> tuple[int, Floats]:
    """The first node of a level between two `ends` in ln D, and the redshifts of all of them."""
    step = splines.step(level)
    nodes = np.arange(int(ends[0] // step), int(ends[1] // step) + 2)
    return int(nodes[0]), cosmology.redshift_at(np.exp(step * nodes))


@numba.njit(cache=True)
def _share(
    weights: Floats,
    low: Ints,
    counts: Ints,
    moves: _Moves,
    first: Ints,
    starts: Ints,
    lengths: Ints,
    nodes: Floats,
) -> None:
    """Shares out each event's `weights`, which begin at its `low` in the `moves`."""
    entry = 0
    for event in range(len(low)):
        padded = np.zeros(lengths[event] + 6)
        for node in range(low[event], low[event] + counts[event]):
            target = moves.targets[node] - first[event] + 3
            for k in range(4):
                padded[target + k] += weights[entry] * moves.shares[node, k]
            entry += 1
        nodes[starts[event] : starts[event] + lengths[event]] = padded[3:-3]
