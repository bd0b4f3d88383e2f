"""The simulator. It draws from the galaxies themselves, never from the likelihood's tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from sirenscale.errors import InputError
from sirenscale.physics.arrays import Floats, Ints
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.detector import detection_probability
from sirenscale.physics.events import by_line_of_sight
from sirenscale.physics.galaxies import Galaxies, slice_starts
from sirenscale.physics.hosts import HostFamily, HostModel, host_weights
from sirenscale.physics.redshifts import GAIR, SmoothedCatalogs
from sirenscale.physics.search import count_below, evenly, logarithmically

#: A line of sight is out of range where its nearest host is detected less often than this.
MIN_DETECTION_PROBABILITY = 1e-5


class Chance(Protocol):
    """Uniform random numbers for some realizations.

    Each event has numbers of its own, in place of a shared generator. It then comes out the same
    whatever other events, realizations and thresholds are drawn with it.
    """

    def host_parameters(self) -> Floats:
        """(realization, 2), for the ranges of a host model."""

    def directions(self) -> Floats:
        """(realization, event), for the lines of sight."""

    def attempt(self, number: int) -> Floats:
        """(2, realization, event), for the hosts and the noise."""


class Hosts:
    """The possible hosts of one line of sight, in thin slices of distance."""

    def __init__(self, galaxies: Galaxies, model: HostModel, truth: Truth, sigma_dl: float) -> None:
        hosts = galaxies.below(truth.z_max)
        weight = host_weights(model, hosts)
        if truth.double_count and len(hosts):
            weight = weight * _own_density(galaxies, hosts.z, truth.Om0)
        self._z, self._weight = hosts.z, weight
        if not weight.all():
            self._z, self._weight = hosts.z[weight > 0], weight[weight > 0]
        if not len(self._z):
            raise InputError("No galaxy can host an event: none lies below z_max with a weight.")
        self._Om0, self._sigma_dl = truth.Om0, sigma_dl
        self._starts = slice_starts(self._z, sigma_dl / 16)
        self._near = scaled_distance(self._z[self._starts], truth.Om0)
        self._slice_weight = np.add.reduceat(self._weight, self._starts)

    def require_in_range(self, threshold: float, H0_min: float, H0_max: float) -> None:
        distance = self._near[0] / np.array([H0_min, H0_max])
        worst, best = detection_probability(distance, threshold, self._sigma_dl)
        if best < MIN_DETECTION_PROBABILITY or worst < 1e-250:
            H0, nearest = (H0_max, distance[1]) if worst >= 1e-250 else (H0_min, distance[0])
            raise InputError(
                f"No galaxy is in range of the threshold of {threshold:g} Mpc: at H0 = {H0:g} the "
                f"nearest host is {nearest:.0f} Mpc away. Raise the threshold."
            )

    def detection_rate(self, reach: Floats) -> Floats:
        """Σ w P_det for each reach, which is threshold × H0. Good to about 1e-4."""
        centre = np.add.reduceat(self._weight * self._z, self._starts) / self._slice_weight
        distance = scaled_distance(centre, self._Om0)
        chance = detection_probability(distance, reach[..., None], self._sigma_dl)
        return np.asarray(np.sum(chance * self._slice_weight, axis=-1))

    def draw(
        self, reach: Floats, row: Ints, uniforms: Callable[[int, Ints | slice], Floats]
    ) -> tuple[Floats, Floats]:
        """Observed distance × H0, and host redshift, of a detection for each of `reach[row]`.

        This is the papers' rejection loop without its hopeless trials. In each slice the noise is
        drawn only from the range that could bring the slice's nearest galaxy within reach, and the
        slice is drawn in proportion to that range. So hosts follow w × P_det exactly.
        """
        bound = detection_probability(self._near, reach[:, None], self._sigma_dl)
        slices = bound.shape[1]
        edges = np.zeros((len(reach), slices + 1))
        np.cumsum(bound * self._slice_weight, axis=1, out=edges[:, 1:])
        scale = edges[:, -1].copy()
        edges /= scale[:, None]
        # One increasing array lets a single search serve all rows.
        stacked = (edges[:, :-1] + np.arange(len(reach))[:, None]).ravel()[1:]
        running = np.cumsum(self._weight)
        # Within a slice, a uniform number maps linearly to the running weight of its galaxies.
        slope = (scale[:, None] / np.maximum(bound, 1e-300)).ravel()
        lower, bound = edges[:, :-1].ravel(), bound.ravel()
        before = np.tile(running[self._starts - 1] * (self._starts > 0), len(reach))
        distances = scaled_distance(self._z, self._Om0) if len(self._z) < len(row) else None

        observed, z = np.empty(len(row)), np.empty(len(row))
        pending: Ints | slice = slice(None)
        for attempt in count():
            pick, noise = uniforms(attempt, pending)
            pick *= 1 - 1e-9  # so that rounding never carries it into the next row
            own = row[pending]
            cell = count_below(stacked, own + pick, partial(evenly, per_unit=2 * slices))
            pick -= lower.take(cell)
            target = before.take(cell) + np.maximum(pick, 0) * slope.take(cell)
            host = count_below(
                running[:-1], target, partial(logarithmically, floor=1e-12 * running[-1])
            )
            z[pending] = self._z.take(host)
            true = (
                scaled_distance(z[pending], self._Om0)
                if distances is None
                else distances.take(host)
            )
            error = self._sigma_dl * ndtri(np.maximum(noise, 2.0**-54) * bound.take(cell))
            observed[pending] = true * (1 + error)
            missed = np.flatnonzero(observed[pending] >= reach.take(own))
            if not len(missed):
                break
            pending = missed if isinstance(pending, slice) else pending[missed]
        return observed, z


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
    shape = (*reach.shape, chance.attempt(0).shape[-1])

    def populations(load: Callable[[], Galaxies]) -> Iterator[tuple[int, int, Hosts]]:
        """The hosts of a line of sight, for one stretch of realizations after another."""
        galaxies = load()
        if isinstance(truth.f_rate, HostFamily):
            for row, quantiles in enumerate(chance.host_parameters()):
                yield row, row + 1, Hosts(galaxies, truth.f_rate.at(quantiles), truth, sigma_dl)
        else:
            yield 0, len(H0), Hosts(galaxies, truth.f_rate, truth, sigma_dl)

    los = np.zeros(shape, np.intp)
    if len(sky) > 1:
        shares = np.ones((*reach.shape, len(sky)))
        if truth.sky_selection == "pooled":
            for number, load in enumerate(sky):
                for start, stop, hosts in populations(load):
                    shares[start:stop, :, number] = hosts.detection_rate(reach[start:stop])
        edges = np.cumsum(shares, axis=-1)
        for row, column in np.ndindex(reach.shape):
            own = edges[row, column]
            los[row, column] = np.searchsorted(
                own[:-1], chance.directions()[row] * own[-1], "right"
            )

    row_of = np.repeat(np.arange(reach.size), shape[-1])
    slot_of = np.arange(len(H0) * shape[-1]).reshape(len(H0), 1, -1).repeat(shape[1], 1).ravel()
    observed, z_host = np.empty(los.size), np.empty(los.size)
    for number, mine in by_line_of_sight(los).items():
        rows, slots = row_of[mine], slot_of[mine]
        own_observed, own_z = np.empty(len(rows)), np.empty(len(rows))
        for start, stop, hosts in populations(sky[number]):
            part = slice(*np.searchsorted(rows, [start * shape[1], stop * shape[1]]))

            def uniforms(attempt: int, pending: Ints | slice, slots: Ints = slots[part]) -> Floats:
                return chance.attempt(attempt).reshape(2, -1).take(slots[pending], axis=1)

            own_observed[part], own_z[part] = hosts.draw(
                reach[start:stop].ravel(), rows[part] - start * shape[1], uniforms
            )
        observed[mine], z_host[mine] = own_observed, own_z
    return Detections(observed.reshape(shape) / H0[:, None, None], z_host.reshape(shape), los)


def _own_density(galaxies: Galaxies, z: Floats, Om0: float) -> Floats:
    """The catalogue's density at each z, smoothed as in Gair et al. 2023, Eq. 13."""
    smoothed = SmoothedCatalogs([galaxies.z], np.ones(len(galaxies)), GAIR, galaxies.z[-1], Om0)
    grid = np.linspace(z[0], z[-1] + 1e-9, 2 + int((z[-1] - z[0]) / 2e-4))
    return np.asarray(np.interp(z, grid, smoothed.density(grid)[0]))
