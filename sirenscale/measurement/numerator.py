"""The numerator of a real event's likelihood (Fishbach et al. 2019; Finke et al. 2021).

    N(H0) = Σ_j w_j PROBDENSITY DISTNORM Normal(D_j / H0; DISTMU, DISTSIGMA)     in the pixel of j

As in an observing run, the hosts' weight is shared among even steps in ln D. Each pixel's sum is
then a correlation along ln H0, of that weight with the pixel's likelihood of ln d.
"""

from collections.abc import Collection

import numba
import numpy as np

from sirenscale.inference.likelihood import H0Points
from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.measurement.hosts import Hosts, mean_host_density
from sirenscale.measurement.study import Counterpart
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Bools, Floats, Singles, batches
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.footprint import DIRECTIONS, FINEST_ORDER, Footprint
from sirenscale.physics.sky_map import SkyMap
from sirenscale.surveys.pixel_tables import nodes_over
from sirenscale.surveys.smooth_hosts import BinnedSmoothHosts
from sirenscale.surveys.survey_density import SurveyDensity

#: Stands for a numerator of zero. No term that is computed comes near it.
LOG_ZERO = -400.0
# With so many steps in a pixel's width, the CDF of a single galaxy's posterior is good to 1e-4.
_STEPS_PER_WIDTH = 2.5
_BATCH_VALUES = 2**17  # of (pixel, node), which then stay in the processor's cache
_REDSHIFT_DEVIATIONS = np.linspace(-8, 8, 4001)


class MapSums:
    """The sums over one map's pixels. Each is a curve at the same nodes of ln H0."""

    def __init__(self, sky_map: SkyMap, points: H0Points) -> None:
        self._map, self._farthest = sky_map, sky_map.distances.farthest()
        finer = np.log2(_STEPS_PER_WIDTH * splines.step(0) / sky_map.narrowest_width)
        self._level = max(int(np.ceil(finer)), 1)
        self._step = splines.step(self._level)
        self._interpolation = points.interpolation(self._step)
        nodes, margin = self._interpolation.nodes, splines.SHARPENING_MARGIN
        self._highest, self._length = int(nodes[-1]) + margin, len(nodes) + 2 * margin

    def _window(self, first: int, count: int) -> tuple[int, Floats]:
        """How many of these nodes of ln D can count, and the distances that they have at any H0.

        Node `first` + i is at distance i + j, at the j-th node of H0 from the highest.
        """
        farthest = int(np.log(self._farthest) / self._step) + self._highest
        count = max(min(count, farthest - first + 1), 1)
        nodes = first - self._highest + np.arange(count + self._length - 1)
        return count, np.exp(self._step * nodes)

    def of_hosts(self, hosts: Collection[Hosts], occupied: Bools) -> dict[Hosts, Floats]:
        """For each of `hosts`, the sums (2, node) over its galaxies and over its smooth hosts.

        `occupied` says which of the map's pixels hold any galaxy of the catalogue.
        """
        galaxies = self._of_galaxies({own for own, _ in hosts if own}, self._map[occupied])
        smooth: dict[BinnedSmoothHosts | None, Floats] = {}
        none = np.zeros(self._length)
        if binned := {own: own.binned(self._level) for _, own in hosts if own}:
            lowest = min(first for first, _ in binned.values())
            stop = max(first + weights.shape[1] for first, weights in binned.values())
            count, distance = self._window(lowest, stop - lowest)
            # All analyses share the catalogue, and so its footprint.
            likelihood = self._by_region(next(iter(binned)).hosts.footprint, distance)
            for own, (first, weights) in binned.items():
                padded = np.pad(weights, ((0, 0), (first - lowest, count)))[:, :count]
                smooth[own] = sum(map(np.correlate, likelihood, padded), none)
        return {
            each: np.array([galaxies.get(each.galaxies, none), smooth.get(each.smooth, none)])
            for each in hosts
        }

    def _by_region(self, footprint: Footprint, distance: Floats) -> Floats:
        """The likelihood summed over all directions, as (inside or outside, distance)."""
        order = self._map.order.clip(max=FINEST_ORDER)
        inside = footprint.share_of(order, self._map.pixel >> 2 * (self._map.order - order))
        size, total = self._map.sky_share * DIRECTIONS, np.zeros((2, len(distance)))
        for row, share in zip(total, (inside, 1 - inside), strict=True):
            alike = self._map.distances.joined(share * size / size.min())
            for rows in batches(len(alike), max(_BATCH_VALUES // len(distance), 1)):
                row += alike[rows].likelihood(distance).sum(axis=0)
        return np.asarray(total * size.min())

    def _of_galaxies(
        self, catalogs: Collection[SurveyDensity], pixels: SkyMap
    ) -> dict[SurveyDensity | None, Floats]:
        sums: dict[SurveyDensity | None, Floats] = {own: np.zeros(self._length) for own in catalogs}
        if not catalogs:
            return sums
        lows, highs = zip(*(own.span for own in catalogs), strict=True)
        first, count = nodes_over((min(lows), max(highs)), self._level)
        count, distance = self._window(first, count)
        # Each pixel is a disc of its own. One that is smaller than a direction has its share of it.
        order = pixels.order.clip(max=FINEST_ORDER)
        excess, numbers = 2 * (pixels.order - order), np.arange(len(pixels) + 1)
        discs = Discs(order, numbers, pixels.pixel >> excess, 0.5**excess)
        for rows in batches(len(pixels), max(_BATCH_VALUES // len(distance), 1)):
            likelihood, which = pixels.distances[rows].likelihood(distance), numbers[:-1][rows]
            levels, firsts = np.full(len(which), self._level), np.full(len(which), first)
            for own in catalogs:
                weights = own.towards(
                    discs, which, levels, firsts, count * numbers[: len(which) + 1]
                )
                _correlate(weights.reshape(-1, count), likelihood, sums[own])
        return sums

    def of_counterpart(self, host: Counterpart, analysis: Analysis) -> Floats:
        """For a map of one pixel. The host's redshift has the prior of all hosts, or a flat one."""
        z = host.z + host.sigma_z * _REDSHIFT_DEVIATIONS
        weight, z = np.exp(-0.5 * _REDSHIFT_DEVIATIONS**2)[z > MIN_REDSHIFT], z[z > MIN_REDSHIFT]
        position = np.log(analysis.cosmology.scaled_distance(z)) / self._step
        prior = (
            z <= analysis.z_max
            if analysis.redshift_prior == "flat"
            else mean_host_density(analysis, z)
        )
        first, weights = splines.deposit(position, np.asarray(weight * prior, float))
        count, distance = self._window(first, len(weights))
        return np.correlate(
            self._map.distances.likelihood(distance)[0].astype(float), weights[:count]
        )

    def log_at_points(self, sums: Floats) -> Floats:
        """ln N at the points of H0, from one of this map's sums."""
        margin, blurred = splines.SHARPENING_MARGIN, sums[::-1]
        sharp, blurred = (
            np.convolve(blurred, splines.sharpening(), "valid"),
            blurred[margin:-margin],
        )
        # Far in a tail the curve is too steep for the filter, and the bounds keep it positive.
        nodes = np.log(np.maximum(sharp.clip(blurred / 10, 2 * blurred), np.exp(LOG_ZERO)))
        # Interpolation rings near a node that is zero, so a straight line is drawn there.
        position, is_zero = self._interpolation.position, blurred <= 0
        values = self._interpolation(nodes)
        if is_zero.any():
            near_zero = self._interpolation(is_zero.astype(float)) != 0
            values[near_zero] = np.interp(position[near_zero], self._interpolation.nodes, nodes)
        return values


@numba.njit(cache=True, fastmath=True)
def _correlate(weights: Floats, likelihood: Singles, sums: Floats) -> None:
    """Adds Σ_pixel Σ_i weights[pixel, i] likelihood[pixel, i + j] to each sums[j]."""
    for pixel in range(len(weights)):
        for node in range(weights.shape[1]):
            if weights[pixel, node] > 0:
                weight, shifted = weights[pixel, node], likelihood[pixel, node:]
                for place in range(len(sums)):
                    sums[place] += weight * shifted[place]
