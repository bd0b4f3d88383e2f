"""Simulating the detected events of many realizations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from sirenscale.physics.arrays import Floats, Ints
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.events import by_line_of_sight
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostFamily
from sirenscale.physics.sampler import Hosts

_BATCH_EVENTS = 2**15  # their arrays stay in the processor's cache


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

    def attempt(self, number: int, rows: slice, events: int) -> Floats:
        """(2, realization, event), for the hosts and the noise of the first events of some rows."""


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

    def populations(load: Callable[[], Galaxies], batch: int) -> Iterator[tuple[int, int, Hosts]]:
        """The hosts of a line of sight, for one stretch of realizations after another."""
        galaxies = load()
        if isinstance(truth.f_rate, HostFamily):
            for row, quantiles in enumerate(chance.host_parameters()):
                yield row, row + 1, Hosts(galaxies, truth.f_rate.at(quantiles), truth, sigma_dl)
        else:
            hosts = Hosts(galaxies, truth.f_rate, truth, sigma_dl)
            yield from ((row, row + batch, hosts) for row in range(0, len(H0), batch))

    los = np.zeros(shape, np.intp)
    if len(sky) > 1:
        shares = np.ones((*reach.shape, len(sky)))
        if truth.sky_selection == "pooled":
            for number, load in enumerate(sky):
                for start, stop, hosts in populations(load, len(H0)):
                    shares[start:stop, :, number] = hosts.detection_rate(reach[start:stop])
        edges, directions = np.cumsum(shares, axis=-1), chance.directions()
        for row, column in np.ndindex(reach.shape):
            running = edges[row, column]
            los[row, column] = np.searchsorted(running[:-1], directions[row] * running[-1], "right")

    observed, z_host = np.empty(los.size), np.empty(los.size)
    for number, mine in by_line_of_sight(los).items():
        own = np.arange(los.size)[mine]
        batch = int(np.clip(_BATCH_EVENTS * len(H0) // len(own), 1, 256))
        for start, stop, hosts in populations(sky[number], batch):
            first, last = np.searchsorted(own, np.array([start, stop]) * los[0].size)
            if first < last:
                part = slice(first, last) if isinstance(mine, slice) else own[first:last]
                row = own[first:last] // chance.n_gw
                event = own[first:last] - row * chance.n_gw
                observed[part], z_host[part] = hosts.draw(
                    reach[start:stop].ravel(),
                    row - start * len(thresholds),
                    partial(_uniforms, chance, row // len(thresholds), event),
                )
    return Detections(observed.reshape(shape) / H0[:, None, None], z_host.reshape(shape), los)


def _uniforms(
    chance: Chance, realization: Ints, event: Ints, attempt: int, which: Ints | slice
) -> Floats:
    realization, event = realization[which], event[which]
    numbers = chance.attempt(attempt, slice(realization[0], realization[-1] + 1), event.max() + 1)
    index: Ints = (realization - realization[0]) * numbers.shape[-1] + event
    return numbers.reshape(2, -1).take(index, axis=1)
