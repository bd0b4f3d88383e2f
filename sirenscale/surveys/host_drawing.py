"""Drawing the true hosts of events: galaxies one by one, and hosts that are spread smoothly.

Hosts are grouped into thin shells of redshift. The simulator chooses a shell, by its weight and by
the probability of a detection there. A host is then drawn from that shell by its weight alone.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numba
import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats, Ints, Singles
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.numerics.quadrature import gauss_nodes, gauss_weights
from sirenscale.physics.cosmology import MAX_REDSHIFT
from sirenscale.physics.footprint import Directions, Footprint, positions_of
from sirenscale.physics.galaxies import Galaxies
from sirenscale.simulation.observing_run.true_hosts import DrawnHosts
from sirenscale.surveys.pieces import Pieces
from sirenscale.surveys.scratch import Arrays, Scratch
from sirenscale.surveys.smooth_hosts import SmoothHosts

#: The shells' edges. They are 2% apart, so that detection changes little across one.
EDGES = np.geomspace(MIN_REDSHIFT, MAX_REDSHIFT, 841)
_SHELLS = len(EDGES) - 1
# Galaxies whose weights are added up in advance. A draw searches these sums, and then reads one
# group. With 64, the sums of 200 million galaxies take 75 MB, and a group is four cache lines.
_GROUP = 64
# Smooth hosts are even in redshift within each of this many slices of a shell. That moves their
# mean redshift by about a part in 10 million.
_SLICES = 32

#: Redshifts, directions, and whether each host is in the analyst's catalogue.
Drawn = tuple[Floats, Directions, NDArray[np.bool_]]


class HostSet(Protocol):
    """One kind of host."""

    #: The total weight in each shell.
    weights: Floats

    def draw(self, shell: Ints, uniforms: Floats) -> Drawn:
        """A host from each of these shells, decided by three uniform numbers (host, 3)."""


class _Bins:
    """Chooses among weighted bins, which are sorted by their shell."""

    def __init__(self, shell: Ints, weight: Floats) -> None:
        self.totals = np.bincount(shell, weight, _SHELLS).astype(float)
        self._first = shell.searchsorted(np.arange(_SHELLS + 1))
        # Each shell counts for 1 here, so that a light shell loses no digits to a heavy one.
        self._running = np.append(0, np.cumsum(weight / self.totals[shell]))

    def choose(self, shell: Ints, uniform: Floats) -> Ints:
        return _choose(self._running, self._first, shell, uniform)


@numba.njit(cache=True)
def _choose(running: Floats, first: Ints, shell: Ints, uniform: Floats) -> Ints:
    chosen = np.empty(len(shell), np.intp)
    for host in range(len(shell)):
        start, stop = first[shell[host]], first[shell[host] + 1]
        target = running[start] + uniform[host] * (running[stop] - running[start])
        chosen[host] = start + np.searchsorted(running[start + 1 : stop], target, "right")
    return chosen


class GalaxyHosts:
    """Galaxies one by one.

    `weigh` gives the weights of a piece's galaxies, and which of them the analyst sees. `name`
    says what that depends on.
    """

    def __init__(
        self,
        scratch: Scratch,
        name: str,
        pieces: Pieces,
        weigh: Callable[[Galaxies], tuple[Floats, NDArray[np.bool_]]],
    ) -> None:
        self._galaxies = pieces.arrays
        self._weighed = scratch(f"{pieces.name}, as hosts: {name}", lambda: _weighed(pieces, weigh))
        arrays = self._weighed
        order = np.argsort(arrays["shell"], stable=True)
        self._bins = _Bins(arrays["shell"][order].astype(np.intp), arrays["weight"][order])
        self._start, self.weights = arrays["start"][order], self._bins.totals

    def draw(self, shell: Ints, uniforms: Floats) -> Drawn:
        start = self._start[self._bins.choose(shell, uniforms[:, 0].copy())]
        shares = self._weighed.take("share", start, _GROUP)
        place = _within_groups(shares, uniforms[:, 1].copy())
        z, direction = (
            self._galaxies.take(key, start + place, 1)[:, 0] for key in ("z", "direction")
        )
        return z, direction, shares[np.arange(len(place)), place] > 0


def _weighed(
    pieces: Pieces, weigh: Callable[[Galaxies], tuple[Floats, NDArray[np.bool_]]]
) -> Iterator[Arrays]:
    """The first row, shell and weight of each group that has any, and each galaxy's share.

    A share is the part of its group's weight up to and including the galaxy, so the last is 1.
    It is negative for a galaxy that the analyst does not see.
    """
    none, offset = np.empty(0), 0
    yield {"start": none.astype(np.intp), "shell": none.astype(np.int16), "weight": none}
    yield {"share": none.astype(np.float32)}
    for piece in pieces:
        weight, seen = weigh(piece)
        shell_starts = piece.z.searchsorted(EDGES[1:-1])
        starts = np.union1d(np.arange(0, len(piece), _GROUP), shell_starts)
        starts = starts[starts < len(piece)]
        totals, shares = _running_shares(np.array(weight), np.array(seen), starts)
        starts, totals = starts[totals > 0], totals[totals > 0]
        shell = shell_starts.searchsorted(starts, "right").astype(np.int16)
        yield {"start": offset + starts, "shell": shell, "weight": totals, "share": shares}
        offset += len(piece)
    yield {
        "share": np.ones(_GROUP, np.float32)
    }  # so that the last group can be read at full length


@numba.njit(cache=True)
def _running_shares(
    weight: Floats, seen: NDArray[np.bool_], starts: Ints
) -> tuple[Floats, Singles]:
    totals, shares = np.zeros(len(starts)), np.zeros(len(weight), np.float32)
    for group, start in enumerate(starts):
        stop = starts[group + 1] if group + 1 < len(starts) else len(weight)
        totals[group] = weight[start:stop].sum()
        if totals[group] > 0:
            running = 0.0
            for row in range(start, stop):
                running += weight[row]
                shares[row] = running / totals[group] * (1 if seen[row] else -1)
    return totals, shares


@numba.njit(cache=True)
def _within_groups(shares: Singles, uniform: Floats) -> Ints:
    place = np.zeros(len(shares), np.intp)
    for host in range(len(shares)):
        while abs(shares[host, place[host]]) <= uniform[host]:
            place[host] += 1
    return place


class SpreadHosts:
    """Hosts that are spread evenly over a `region`.

    `density` gives their weight per unit redshift and steradian, between the outer `breaks`.
    """

    def __init__(
        self,
        region: Footprint,
        density: Callable[[Floats], Floats],
        breaks: Floats,
        in_catalog: bool,
    ) -> None:
        edges = np.geomspace(EDGES[0], EDGES[-1], _SHELLS * _SLICES + 1)
        edges[::_SLICES] = EDGES
        edges = np.union1d(edges[(edges > breaks[0]) & (edges < breaks[-1])], breaks)
        weight = (density(gauss_nodes(edges, 2)) * gauss_weights(edges, 2)).reshape(-1, 2).sum(1)
        weight *= 4 * np.pi * region.sky_fraction
        self._region, self._in_catalog = region, in_catalog
        self._near, self._depth = edges[:-1][weight > 0], np.diff(edges)[weight > 0]
        self._bins = _Bins(EDGES[1:].searchsorted(self._near, "right"), weight[weight > 0])
        self.weights = self._bins.totals

    def draw(self, shell: Ints, uniforms: Floats) -> Drawn:
        chosen = self._bins.choose(shell, uniforms[:, 0].copy())
        z = self._near[chosen] + uniforms[:, 1] * self._depth[chosen]
        return z, self._region.draw(uniforms[:, 2]), np.full(len(z), self._in_catalog)


def spread_hosts(hosts: SmoothHosts | None, in_catalog: bool = False) -> list[HostSet]:
    """Those inside the footprint, and those outside it."""
    if hosts is None:
        return []
    return [
        SpreadHosts(hosts.footprint, lambda z: hosts.density(z)[0], hosts.breaks, in_catalog),
        SpreadHosts(~hosts.footprint, lambda z: hosts.density(z)[1], hosts.breaks, False),
    ]


class SurveyHosts:
    """All the hosts of a sky. This is what the simulator knows as `TrueHosts`."""

    def __init__(self, sets: Sequence[HostSet]) -> None:
        running = np.cumsum([each.weights for each in sets], axis=0)
        if not np.any(running):
            raise InputError("No galaxy can host an event: none lies below z_max with a weight.")
        self._first, last = np.flatnonzero(running[-1])[[0, -1]]
        self._sets, self._running = sets, running
        self.edges, self.weights = (
            EDGES[self._first : last + 2],
            running[-1, self._first : last + 1],
        )

    def draw(self, shell: Ints, uniforms: Floats) -> DrawnHosts:
        shell = shell + self._first
        running = self._running[:, shell]
        kinds = np.sum(running[:-1] <= uniforms[:, 0] * running[-1], axis=0)
        z, seen = np.empty(len(shell)), np.empty(len(shell), bool)
        directions = np.empty(len(shell), np.int32)
        for kind, hosts in enumerate(self._sets):
            if len(rows := np.flatnonzero(kinds == kind)):
                z[rows], directions[rows], seen[rows] = hosts.draw(shell[rows], uniforms[rows, 1:4])
        return DrawnHosts(z, *positions_of(directions), seen)
