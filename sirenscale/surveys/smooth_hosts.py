"""Hosts that no catalogue lists, which are spread evenly over a region of the sky."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numba
import numpy as np

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.quadrature import gauss_nodes, gauss_weights
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.footprint import DIRECTIONS, FINEST_ORDER, Footprint
from sirenscale.surveys.exact_galaxies import DistanceWindows
from sirenscale.surveys.pixel_tables import FINEST_LEVEL

#: Smooth hosts lie between these redshifts. The first is 0.4 Mpc away, inside the Local Group.
NEAREST_HOST, FARTHEST_HOST = 1e-4, 10.0


@dataclass(frozen=True, eq=False)
class SmoothHosts:
    footprint: Footprint
    #: Takes redshifts to the weight per steradian and unit redshift, as (2, z): inside the
    #: footprint, and outside it.
    density: Callable[[Floats], Floats]
    #: Sorted redshifts. The density is continuous between them, and zero beyond the outer two.
    breaks: Floats


def panel_edges(breaks: Floats, level: int, cosmology: Cosmology) -> Floats:
    """The `breaks`, and the redshifts of a level's nodes between them."""
    low, high = np.log(cosmology.scaled_distance(breaks[[0, -1]])) / splines.step(level)
    nodes = np.arange(np.ceil(low), high) * splines.step(level)
    return np.union1d(cosmology.redshift_at(np.exp(nodes)).clip(breaks[0], breaks[-1]), breaks)


@dataclass(frozen=True, eq=False)
class BinnedSmoothHosts:
    """Smooth hosts, shared out among the nodes in ln D of a cosmology."""

    hosts: SmoothHosts
    cosmology: Cosmology
    _levels: dict[int, tuple[int, Floats]] = field(default_factory=dict)

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest ln D."""
        low, high = np.log(self.cosmology.scaled_distance(self.hosts.breaks[[0, -1]]))
        return low, high

    def binned(self, level: int) -> tuple[int, Floats]:
        """The first node, and the weight in one direction as (inside or outside, node)."""
        if level not in self._levels:
            edges = panel_edges(self.hosts.breaks, max(level, FINEST_LEVEL), self.cosmology)
            z, dz = gauss_nodes(edges, 3), gauss_weights(edges, 3)
            position = np.log(self.cosmology.scaled_distance(z)) / splines.step(level)
            weights = self.hosts.density(z) * (dz * 4 * np.pi / DIRECTIONS)
            (first, inside), (_, outside) = (splines.deposit(position, row) for row in weights)
            self._levels[level] = first, np.array([inside, outside])
        return self._levels[level]

    def add(self, discs: Discs, windows: DistanceWindows) -> None:
        """Adds Σ weight × sky factor."""
        footprint = self.hosts.footprint
        _add(windows, *self.binned(windows.level), footprint.bounds, footprint.covered_below, discs)


@numba.njit(cache=True, fastmath=True)
def _add(
    windows: DistanceWindows,
    first: int,
    binned: Floats,
    bounds: Ints,
    covered_below: Ints,
    discs: Discs,
) -> None:
    for number, event in enumerate(windows.events):
        length = 1 << 2 * (FINEST_ORDER - discs.order[event])
        inside = outside = 0.0
        passed = 0  # the number of bounds up to a pixel's start, often that of the pixel before
        for entry in range(discs.starts[event], discs.starts[event + 1]):
            start = discs.pixels[entry] * length
            if passed and bounds[passed - 1] > start:
                passed = np.searchsorted(bounds, start, "right")
            if passed < len(bounds) and bounds[passed] <= start:
                passed = np.searchsorted(bounds, start, "right")
            covered = length * (passed & 1)
            if passed < len(bounds) and bounds[passed] < start + length:  # An edge cuts the pixel.
                covered = _covered_before(start + length, bounds, covered_below)
                covered -= _covered_before(start, bounds, covered_below)
            inside += discs.factor[entry] * covered
            outside += discs.factor[entry] * (length - covered)
        own = windows.nodes[windows.starts[number] : windows.stops[number]]
        offset = windows.first[number] - first
        for node in range(max(offset, 0), min(offset + len(own), binned.shape[1])):
            own[node - offset] += inside * binned[0, node] + outside * binned[1, node]


@numba.njit(cache=True)
def _covered_before(direction: int, bounds: Ints, covered_below: Ints) -> int:
    """How many directions of the footprint come before this one."""
    last = np.searchsorted(bounds, direction, "right") - 1
    if last < 0:
        return 0
    return int(covered_below[last] + (direction - bounds[last]) * (last % 2 == 0))
