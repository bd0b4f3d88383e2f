"""Simulating the detected events of many realizations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints, batches, group_by
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostFamily
from sirenscale.simulation.host_population import Hosts

# A batch of realizations has at most so many events, and so many pairs of a threshold and a slice
# of hosts. Their arrays then stay in the processor's cache.
_BATCH_EVENTS, _BATCH_SLICES = 2**17, 2**18


class Chance(Protocol):
    """Uniform random numbers for some realizations.

    Each event has numbers of its own, in place of a shared generator. It then comes out the same
    whatever other events, realizations and thresholds are drawn with it.
    """

    n_gw: int

    def host_parameters(self) -> Floats:
        """(realization, 2), for the ranges of a host model."""

    def directions(self) -> Floats:
        """(realization, event), for the lines of sight."""

    def attempt(self, number: int, row: Ints, event: Ints) -> Floats:
        """(2, event), for the host and the noise of events whose realizations `row` increase."""


@dataclass(frozen=True)
class Detections:
    """Each with the shape (realization, threshold, event)."""

    dl: Floats
    z_host: Floats
    los: Ints


def simulate(
    sky: Sequence[Callable[[], Galaxies]],
    truth: Truth,
    H0: Floats,
    thresholds: Floats,
    sigma_dl: float,
    chance: Chance,
) -> Detections:
    """Detected events for the true `H0` of each realization (Perna et al. 2025, Sect. 3.2).

    Each comes from one of the lines of sight in `sky`, which are loaded one at a time.
    """
    reach = np.outer(H0, thresholds)
    shape = (*reach.shape, chance.n_gw)

    def populations(load: Callable[[], Galaxies], batch: int) -> Iterator[tuple[slice, Hosts]]:
        """The hosts of a line of sight, for one stretch of realizations after another."""
        galaxies, model = load(), truth.f_rate
        if isinstance(model, HostFamily):
            for row, quantiles in enumerate(chance.host_parameters()):
                yield slice(row, row + 1), Hosts(galaxies, model.at(quantiles), truth, sigma_dl)
        else:
            hosts = Hosts(galaxies, model, truth, sigma_dl)
            batch = max(1, min(batch, _BATCH_SLICES // (len(thresholds) * hosts.slices)))
            yield from ((rows, hosts) for rows in batches(len(H0), batch))

    if len(sky) == 1:
        los = np.broadcast_to(np.intp(0), shape)
    else:
        shares = np.ones((*reach.shape, len(sky)))
        if truth.sky_selection == "pooled":
            for number, load in enumerate(sky):
                for rows, hosts in populations(load, len(H0)):
                    shares[rows, :, number] = hosts.detection_rate(reach[rows])
        los = _choose(shares, chance.directions())

    dl, z_host = np.empty(shape), np.empty(shape)
    for number, mine in group_by(los).items():
        count = los.size if isinstance(mine, slice) else len(mine)
        for rows, hosts in populations(sky[number], _BATCH_EVENTS * len(H0) // count):
            part, index = _within(mine, rows.start * los[0].size, rows.stop * los[0].size)
            if len(index):
                found = _draw(hosts, reach, chance, rows, index)
                dl.ravel()[part], z_host.ravel()[part] = found
    dl /= H0[:, None, None]
    return Detections(dl, z_host, los)


def _within(events: Ints | slice, start: int, stop: int) -> tuple[Ints | slice, Ints]:
    """Those from `start` to `stop`: in the form that indexes fastest, and as numbers."""
    if isinstance(events, slice):
        return slice(start, stop), np.arange(start, stop)
    index = events[events.searchsorted(start) : events.searchsorted(stop)]
    return index, index


def _draw(
    hosts: Hosts, reach: Floats, chance: Chance, rows: slice, index: Ints
) -> tuple[Floats, Floats]:
    """The events at `index` in the flattened (realization, threshold, event), all in `rows`."""
    cell = index // chance.n_gw
    row, event = cell // reach.shape[1], index - cell * chance.n_gw
    return hosts.draw(
        reach[rows].ravel(),
        cell - rows.start * reach.shape[1],
        lambda attempt, which: chance.attempt(attempt, row[which], event[which]),
    )


def _choose(shares: Floats, uniform: Floats) -> Ints:
    """A line of sight (realization, threshold, event), by its `shares` along the last axis."""
    edges = shares.cumsum(axis=-1)
    los = np.empty((*shares.shape[:2], uniform.shape[1]), np.intp)
    for row, column in np.ndindex(shares.shape[:2]):
        running = edges[row, column]
        los[row, column] = running[:-1].searchsorted(uniform[row] * running[-1], "right")
    return los
