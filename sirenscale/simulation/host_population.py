"""Drawing detections from the galaxies themselves, never from the likelihood's tables."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import count

import numpy as np
from scipy.special import ndtri

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.search import Search, evenly, logarithmically
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.detector import detection_probability
from sirenscale.physics.galaxies import Galaxies, slice_starts
from sirenscale.physics.hosts import HostModel, host_weights
from sirenscale.physics.redshift_errors import GAIR, SmoothedCatalogs

#: A line of sight is out of range where its nearest host is detected less often than this.
MIN_DETECTION_PROBABILITY = 1e-5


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
        if not len(galaxies):
            raise InputError("It holds no galaxy.")
        if not len(self._z):
            raise InputError("No galaxy can host an event: none lies below z_max with a weight.")
        self._Om0, self._sigma_dl = truth.Om0, sigma_dl
        self._starts = slice_starts(self._z, sigma_dl / 8)
        self._near = scaled_distance(self._z[self._starts], truth.Om0)
        self.slices = len(self._starts)
        self._slice_weight = np.add.reduceat(self._weight, self._starts)

    @cached_property
    def _running(self) -> Floats:
        return np.cumsum(self._weight)

    @cached_property
    def _by_weight(self) -> Search:
        floor = max(self._running[0], 1e-12 * self._running[-1])
        return Search(self._running[:-1], partial(logarithmically, floor=floor))

    @cached_property
    def _distances(self) -> Floats:
        return scaled_distance(self._z, self._Om0)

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
        """Σ w P_det for each reach, which is threshold × H0. Good to about 1e-3."""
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
        edges = np.zeros((len(reach), self.slices + 1))
        np.cumsum(bound * self._slice_weight, axis=1, out=edges[:, 1:])
        scale = edges[:, -1].copy()
        edges /= scale[:, None]
        # One increasing array lets a single search serve all rows.
        stacked = (edges[:, :-1] + np.arange(len(reach), dtype=float)[:, None]).ravel()[1:]
        by_chance = Search(stacked, partial(evenly, per_unit=2 * self.slices))
        # Within a slice, a uniform number maps linearly to the running weight of its galaxies.
        slope = (scale[:, None] / np.maximum(bound, 1e-300)).ravel()
        lower, bound = edges[:, :-1].ravel(), bound.ravel()
        before = np.tile(self._running[self._starts - 1] * (self._starts > 0), len(reach))
        distances = self._distances if len(self._z) < len(row) else None

        observed, z = np.empty(len(row)), np.empty(len(row))
        pending: Ints | slice = slice(None)
        for attempt in count():
            own = row[pending]
            # A row's k-th retry takes the numbers of its k-th event, so that few have to be drawn.
            place = pending if attempt == 0 else np.searchsorted(row, own) + _places(own)
            pick, noise = uniforms(attempt, place)
            pick *= 1 - 1e-9  # so that rounding never carries it into the next row
            cell = by_chance.count_below(pick + own)
            pick -= lower.take(cell)
            target = before.take(cell) + np.maximum(pick, 0) * slope.take(cell)
            host = self._by_weight.count_below(target)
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


def _places(row: Ints) -> Ints:
    """For sorted rows, how many before each are in the same row."""
    return np.arange(len(row)) - np.searchsorted(row, row)


def _own_density(galaxies: Galaxies, z: Floats, Om0: float) -> Floats:
    """The catalogue's density at each z, smoothed as in Gair et al. 2023, Eq. 13."""
    smoothed = SmoothedCatalogs([galaxies.z], np.ones(len(galaxies)), GAIR, galaxies.z[-1], Om0)
    grid = np.linspace(z[0], z[-1] + 1e-9, 2 + int((z[-1] - z[0]) / 2e-4))
    return np.asarray(np.interp(z, grid, smoothed.density(grid)[0]))
