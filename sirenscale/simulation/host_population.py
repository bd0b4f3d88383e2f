"""Drawing detections from the galaxies themselves, and never from the likelihood's tables."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import count

import numpy as np

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.search import Search, evenly, logarithmically
from sirenscale.physics.assumptions import Truth
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.galaxies import Galaxies, slice_starts
from sirenscale.physics.hosts import HostModel, host_weights
from sirenscale.physics.redshift_errors import GAIR
from sirenscale.physics.redshift_posteriors import RedshiftModel, SmoothedCatalogs
from sirenscale.physics.smooth_density import RedshiftPrior

#: A line of sight is out of range where its nearest host is detected less often than this.
MIN_DETECTION_PROBABILITY = 1e-5
#: Below this probability of detection, floating-point numbers are too small to draw events.
MIN_DRAWABLE = 1e-250

_SLICES_PER_ERROR = 8  # With slices this thin, about 95% of all trials are detected.


class NoHosts(InputError):
    """A line of sight on which no event can be detected."""


class HostPopulation:
    """The possible hosts of one line of sight, in thin slices of distance.

    `catalog_cosmology` gives the volumes in which the galaxies were counted. Thresholds and
    distances are multiplied by H0 here, so that the same slices serve every true H0.
    """

    def __init__(
        self, galaxies: Galaxies, catalog_cosmology: Cosmology, model: HostModel, truth: Truth
    ) -> None:
        hosts = galaxies.below(truth.z_max)
        weight = host_weights(model, hosts)
        if truth.double_count and len(hosts):
            weight = weight * _own_density(galaxies, hosts.z, catalog_cosmology)
        self._z, self._weight = hosts.z, weight
        if not weight.all():
            self._z, self._weight = hosts.z[weight > 0], weight[weight > 0]
        if not len(galaxies):
            raise NoHosts("It holds no galaxy.")
        if not len(self._z):
            raise NoHosts("No galaxy can host an event: none lies below z_max with a weight.")
        self._cosmology, self._detector = truth.cosmology, truth.detector
        self._starts = slice_starts(self._z, truth.detector.resolution / _SLICES_PER_ERROR)
        self._nearest = self._cosmology.scaled_distance(self._z[self._starts])
        self.slices = len(self._starts)
        self._slice_weight = np.add.reduceat(self._weight, self._starts)

    @cached_property
    def _running_weight(self) -> Floats:
        return np.cumsum(self._weight)

    @cached_property
    def _by_weight(self) -> Search:
        floor = max(self._running_weight[0], 1e-12 * self._running_weight[-1])
        return Search(self._running_weight[:-1], partial(logarithmically, floor=floor))

    @cached_property
    def _distances(self) -> Floats:
        return self._cosmology.scaled_distance(self._z)

    def require_in_range(self, threshold: float, H0_min: float, H0_max: float) -> None:
        """Refuses a threshold within which even the nearest host is hardly ever detected."""
        distance = self._nearest[0] / np.array([H0_min, H0_max])
        worst, best = self._detector.detection_probability(distance, threshold)
        if best < MIN_DETECTION_PROBABILITY or worst < MIN_DRAWABLE:
            H0, nearest = (H0_min, distance[0]) if worst < MIN_DRAWABLE else (H0_max, distance[1])
            raise NoHosts(
                f"No galaxy is in range of the threshold of {threshold:g} Mpc: at H0 = {H0:g} the "
                f"nearest host is {nearest:.0f} Mpc away. Raise the threshold."
            )

    def detection_rate(self, scaled_threshold: Floats) -> Floats:
        """Σ w P_det for each value of threshold × H0, to about one part in a thousand."""
        centre = np.add.reduceat(self._weight * self._z, self._starts) / self._slice_weight
        distance = self._cosmology.scaled_distance(centre)
        detected = self._detector.detection_probability(distance, scaled_threshold[..., None])
        return np.asarray(np.sum(detected * self._slice_weight, axis=-1))

    def share_beyond(self, z: float, scaled_threshold: float) -> float:
        """The share of detected events whose hosts lie beyond the redshift `z`."""
        probability = self._detector.detection_probability(self._distances, scaled_threshold)
        detected = self._weight * probability
        return float(detected[self._z.searchsorted(z) :].sum() / max(detected.sum(), 1e-300))

    def draw(
        self, scaled_threshold: Floats, row: Ints, uniforms: Callable[[int, Ints | slice], Floats]
    ) -> tuple[Floats, Floats]:
        """Draws a detection for each of `scaled_threshold[row]`, where `row` is sorted.

        Returns the observed distances × H0, and the hosts' redshifts. `uniforms` takes the number
        of an attempt and some of the events to two random numbers for each.

        This is the papers' rejection loop without its hopeless trials. In each slice the noise is
        drawn only from the range that could bring the slice's nearest galaxy within the threshold,
        and the slice is drawn in proportion to that range. So hosts follow w × P_det exactly.
        """
        rows = len(scaled_threshold)
        bound = self._detector.detection_probability(self._nearest, scaled_threshold[:, None])
        edges = np.zeros((rows, self.slices + 1))
        np.cumsum(bound * self._slice_weight, axis=1, out=edges[:, 1:])
        scale = edges[:, -1].copy()
        if (hopeless := bound[:, 0] < MIN_DRAWABLE).any() and hopeless[row].any():
            raise NoHosts("No galaxy is in range of the threshold.")
        scale[scale == 0] = 1  # These rows have no events on this line of sight.
        edges /= scale[:, None]
        # Row k's distribution function runs from k to k + 1, so one search serves all rows.
        stacked = (edges[:, :-1] + np.arange(rows, dtype=float)[:, None]).ravel()[1:]
        find_slice = Search(stacked, partial(evenly, per_unit=2 * self.slices))
        # Within a slice, a uniform number maps linearly to the running weight of its galaxies.
        slope = (scale[:, None] / np.maximum(bound, 1e-300)).ravel()
        lower, bound = edges[:, :-1].ravel(), bound.ravel()
        before = np.tile(self._running_weight[self._starts - 1] * (self._starts > 0), rows)
        distances = self._distances if len(self._z) < len(row) else None

        observed, z = np.empty(len(row)), np.empty(len(row))
        pending: Ints | slice = slice(None)
        for attempt in count():
            own = row[pending]
            # A row's k-th retry takes the numbers of its k-th event, so that few have to be drawn.
            place = pending if attempt == 0 else np.searchsorted(row, own) + _places(own)
            pick, noise = uniforms(attempt, place)
            pick *= 1 - 1e-9  # so that rounding never carries it into the next row
            cell = find_slice.count_below(pick + own)
            pick -= lower.take(cell)
            target = before.take(cell) + np.maximum(pick, 0) * slope.take(cell)
            host = self._by_weight.count_below(target)
            z[pending] = self._z.take(host)
            true = (
                self._cosmology.scaled_distance(z[pending])
                if distances is None
                else distances.take(host)
            )
            quantile = np.maximum(noise, 2.0**-54) * bound.take(cell)  # 0 would be infinitely far
            observed[pending] = self._detector.observe(true, quantile)
            missed = np.flatnonzero(observed[pending] >= scaled_threshold.take(own))
            if not len(missed):
                break
            pending = missed if isinstance(pending, slice) else pending[missed]
        return observed, z


def _places(row: Ints) -> Ints:
    """For each item of the sorted `row`, the number of equal items before it."""
    return np.arange(len(row)) - np.searchsorted(row, row)


def _own_density(galaxies: Galaxies, z: Floats, cosmology: Cosmology) -> Floats:
    """The catalogue's density at each z, smoothed as in Gair et al. 2023, Eq. 13."""
    model = RedshiftModel(GAIR, RedshiftPrior.uniform(cosmology), cosmology, galaxies.z[-1])
    smoothed = SmoothedCatalogs([galaxies.z], np.ones(len(galaxies)), model)
    step = GAIR.sigma / 65  # Linear interpolation is then good to 3e-5.
    grid = np.linspace(z[0], z[-1] + 1e-9, 2 + int((z[-1] - z[0]) / step))
    return np.asarray(np.interp(z, grid, smoothed.density(grid)[0]))
