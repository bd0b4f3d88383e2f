"""Simulating the detected events of many realizations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints, batches, group_by
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.galaxies import Galaxies
from sirenscale.simulation.host_population import HostPopulation, NoHosts

# A batch of realizations has at most so many events, and so many pairs of a threshold and a slice
# of hosts. Their arrays then stay in the processor's cache.
_BATCH_EVENTS, _BATCH_SLICES = 2**17, 2**18


class RandomNumbers(Protocol):
    """Uniform random numbers for some realizations.

    Each event has numbers of its own, in place of a shared generator. It then comes out the same
    whatever other events, realizations and thresholds are drawn with it.
    """

    n_gw: int

    def parameters(self, count: int) -> Floats:
        """Numbers for the parameters that are ranges, with the shape (realization, count)."""

    def directions(self) -> Floats:
        """Numbers that choose the lines of sight, with the shape (realization, event)."""

    def attempt(self, number: int, row: Ints, event: Ints) -> Floats:
        """Numbers for the hosts and the noise of some events, with the shape (2, event).

        `row` gives each event's realization, and is sorted.
        """


class Simulation:
    """The detected events for the true `H0` of each realization (Perna et al. 2025, Sect. 3.2).

    It is given one line of sight at a time, as all of them may not fit into memory together. Call
    `share_out` first, and then `draw` for each line of sight that has events.
    """

    def __init__(
        self,
        truth: Truth,
        catalog_cosmology: Cosmology,
        H0: Floats,
        thresholds: Floats,
        numbers: RandomNumbers,
    ) -> None:
        self._truth, self._catalog_cosmology = truth, catalog_cosmology
        self._H0, self._numbers = H0, numbers
        self._scaled_thresholds = np.outer(H0, thresholds)
        shape = (len(H0), len(thresholds), numbers.n_gw)
        #: The results, each with the shape (realization, threshold, event).
        self.los: Ints = np.broadcast_to(np.intp(0), shape)
        self.z_host, self._scaled_distance = np.empty(shape), np.empty(shape)

    @property
    def dl(self) -> Floats:
        """The observed distances in Mpc."""
        return self._scaled_distance / self._H0[:, None, None]

    def detection_rates(self, galaxies: Galaxies) -> Floats:
        """Σ w P_det of a line of sight, as (realization, threshold). It is 0 without a host."""
        rates = np.zeros(self._scaled_thresholds.shape)
        with suppress(NoHosts):
            for rows, hosts in self._populations(galaxies, len(self._H0)):
                rates[rows] = hosts.detection_rate(self._scaled_thresholds[rows])
        return rates

    def share_out(self, rates: Sequence[Floats | float]) -> dict[int, Ints | slice]:
        """Sends each event to a line of sight, in proportion to their `rates`.

        Returns the events of each line of sight that got any, in the form that `draw` takes.
        """
        if len(rates) > 1:
            shape = self._scaled_thresholds.shape
            shares = np.stack([np.broadcast_to(rate, shape) for rate in rates], axis=-1)
            if not shares.any(axis=-1).all():
                raise NoHosts("No line of sight has a galaxy in range of the threshold.")
            self.los = _choose(shares, self._numbers.directions())
        return group_by(self.los)

    def draw(self, galaxies: Galaxies, events: Ints | slice) -> None:
        """Draws the hosts and the observed distances of the `events` on one line of sight."""
        count = self.los.size if isinstance(events, slice) else len(events)
        per_realization, n_gw = self.los[0].size, self._numbers.n_gw
        thresholds = self._scaled_thresholds.shape[1]
        for rows, hosts in self._populations(galaxies, _BATCH_EVENTS * len(self._H0) // count):
            part, index = _within(events, rows.start * per_realization, rows.stop * per_realization)
            if len(index):
                cell = index // n_gw
                numbers = partial(self._attempt, cell // thresholds, index - cell * n_gw)
                scaled = self._scaled_thresholds[rows].ravel()
                found = hosts.draw(scaled, cell - rows.start * thresholds, numbers)
                self._scaled_distance.ravel()[part], self.z_host.ravel()[part] = found

    def _attempt(self, row: Ints, event: Ints, number: int, which: Ints | slice) -> Floats:
        return self._numbers.attempt(number, row[which], event[which])

    def _populations(
        self, galaxies: Galaxies, batch: int
    ) -> Iterator[tuple[slice, HostPopulation]]:
        """The hosts of a line of sight, for at most `batch` realizations at a time."""
        truth, realizations = self._truth, len(self._H0)
        population = partial(HostPopulation, galaxies, self._catalog_cosmology)
        if truth.ranges:
            for row, drawn in enumerate(map(truth.at, self._numbers.parameters(len(truth.ranges)))):
                yield slice(row, row + 1), population(drawn.f_rate, drawn)
        else:
            hosts = population(truth.f_rate, truth)
            most = _BATCH_SLICES // (self._scaled_thresholds.shape[1] * hosts.slices)
            yield from ((rows, hosts) for rows in batches(realizations, max(1, min(batch, most))))


def _within(events: Ints | slice, start: int, stop: int) -> tuple[Ints | slice, Ints]:
    """The events from `start` to `stop`, both in the form that indexes fastest and as numbers."""
    if isinstance(events, slice):
        return slice(start, stop), np.arange(start, stop)
    index = events[events.searchsorted(start) : events.searchsorted(stop)]
    return index, index


def _choose(shares: Floats, uniform: Floats) -> Ints:
    """The line of sight of each event, given `shares` (realization, threshold, line of sight)."""
    edges = shares.cumsum(axis=-1)
    los = np.empty((*shares.shape[:2], uniform.shape[1]), np.intp)
    for row, column in np.ndindex(shares.shape[:2]):
        running = edges[row, column]
        los[row, column] = running[:-1].searchsorted(uniform[row] * running[-1], "right")
    return los
