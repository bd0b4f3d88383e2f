"""Drawing the mergers that might be detected, without the many that could not be.

Fewer than one merger in a thousand may be detected, so plain rejection is slow. Instead, hosts,
masses and orientations are cut into small cells, and each cell gets an upper bound on its true SNR.
A cell is drawn in proportion to its weight times the probability that noise lifts this bound over
the threshold, and the noise is drawn from just that range. About nine in ten of these candidates
are then detected, and they follow the distribution of plain rejection exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.masses import Masses, chirp_mass_density
from sirenscale.physics.snr_detector import SnrDetector, orientation_above
from sirenscale.simulation.observing_run.true_hosts import HOST_UNIFORMS, DrawnHosts, TrueHosts

#: The random numbers of one candidate: for its SNR class, orientation cell, host and mass cell,
#: orientation, mass and noise, and then those of its host.
CANDIDATE_UNIFORMS = 6 + HOST_UNIFORMS

# The width of a cell in ln mass and in ln θ, and of a class in ln SNR. Any value is exact; this
# one wastes about a tenth of the draws.
_WIDTH = 0.025
_ORIENTATION_CELLS = 320  # the last holds all θ below 0.0003
_ORIENTATION_STEPS = 16  # in each cell, between which the density of θ is taken as constant
# The loudest possible merger must pass the threshold by this factor. Otherwise nearly all
# candidates would fail, since their bounds are up to a tenth too high.
_LEAST_MARGIN = 1.25


class Candidates(NamedTuple):
    hosts: DrawnHosts
    #: ln of the chirp mass in the source's frame.
    log_mass: Floats
    theta: Floats
    #: In Mpc.
    distance: Floats
    #: The observed SNR.
    snr: Floats


class _Choice:
    """Draws an item of a group in proportion to its weight. Items of one group lie together."""

    def __init__(self, group: Ints, weight: Floats) -> None:
        self.totals = np.bincount(group, weight)
        self._running = np.append(0, np.cumsum(weight / self.totals[group]))
        self._starts = group.searchsorted(np.arange(len(self.totals) + 1))

    def draw(self, group: Ints, uniform: Floats) -> Ints:
        first, last = self._starts[group], self._starts[group + 1] - 1
        item = self._running.searchsorted(self._running[first] + uniform, "right") - 1
        return np.asarray(np.minimum(item, last))


class Mergers:
    """All mergers of one truth. The tables hold for every H0, which only scales the SNR."""

    def __init__(
        self, hosts: TrueHosts, masses: Masses, detector: SnrDetector, cosmology: Cosmology
    ) -> None:
        self.detector, self._hosts, self._cosmology = detector, hosts, cosmology
        self._log_mass, density = chirp_mass_density(masses)
        self._mass_below = np.append(0, np.cumsum(density[1:] + density[:-1]))
        cells = int(np.ptp(self._log_mass) / _WIDTH) + 2
        mass_edges = np.linspace(self._log_mass[0], self._log_mass[-1], cells)
        self._mass_edges = np.interp(mass_edges, self._log_mass, self._mass_below)

        weight = np.outer(hosts.weights, np.diff(self._mass_edges))
        shell, mass = np.nonzero(weight)
        if not len(shell):
            raise InputError("No galaxy can host an event: none lies below z_max with a weight.")
        bound = detector.log_loudness(mass_edges[mass + 1] + np.log1p(hosts.edges[1:])[shell])
        bound -= np.log(cosmology.scaled_distance(hosts.edges[:-1]))[shell]
        # The best orientation puts a cell in this class. Orientation cell t lowers that by t.
        best = np.ceil(bound / _WIDTH).astype(np.intp)
        lowest = best.min() - (_ORIENTATION_CELLS - 1)
        order = np.argsort(best, stable=True)
        self._shell, self._mass = shell[order], mass[order]
        self._by_best = _Choice(best[order] - lowest, weight[self._shell, self._mass])

        steps = np.arange(_ORIENTATION_CELLS * _ORIENTATION_STEPS + 1)
        self._theta = np.exp(-_WIDTH / _ORIENTATION_STEPS * steps)
        self._theta[-1] = 0
        self._theta_above = orientation_above(self._theta)
        self._theta_edges = self._theta_above[::_ORIENTATION_STEPS]
        totals = np.append(self._by_best.totals, np.zeros(_ORIENTATION_CELLS - 1))
        windows = np.lib.stride_tricks.sliding_window_view(totals, _ORIENTATION_CELLS)
        joint = np.asarray(windows * np.diff(self._theta_edges), float)
        snr_class, self._orientation = np.nonzero(joint)
        self._by_class = _Choice(snr_class, joint[snr_class, self._orientation])
        #: The bound on each class's true SNR, divided by H0.
        self._bound = np.exp(_WIDTH * (lowest + np.arange(len(self._by_class.totals))))

    def require_in_range(self, threshold: float, H0: float) -> None:
        if (loudest := self._bound[-1] * H0) < _LEAST_MARGIN * threshold:
            raise InputError(
                f"No host is in range of the threshold of {threshold:g}: at H0 = {H0:g} the "
                f"loudest possible merger has an SNR of about {loudest:.3g}. Lower the threshold, "
                "or choose a more sensitive detector."
            )

    def classes(self, H0: float, threshold: float, uniform: Floats) -> Ints:
        """The SNR classes of some candidates of one realization."""
        running = np.cumsum(self._by_class.totals * ndtr(self._bound * H0 - threshold))
        return np.asarray(running.searchsorted(uniform * running[-1], "right"))

    def candidates(
        self, H0: Floats, threshold: float, snr_class: Ints, uniforms: Floats
    ) -> Candidates:
        """Column 0 of `uniforms` (candidate, `CANDIDATE_UNIFORMS`) has chosen the `snr_class`."""
        orientation = self._orientation[self._by_class.draw(snr_class, uniforms[:, 1])]
        cell = self._by_best.draw(snr_class + orientation, uniforms[:, 2])
        above = _within(self._theta_edges, orientation, uniforms[:, 3])
        theta = np.interp(above, self._theta_above, self._theta)
        below = _within(self._mass_edges, self._mass[cell], uniforms[:, 4])
        log_mass = np.interp(below, self._mass_below, self._log_mass)
        hosts = self._hosts.draw(self._shell[cell], uniforms[:, 6:CANDIDATE_UNIFORMS])
        distance = self._cosmology.scaled_distance(hosts.z) / H0
        true = theta * np.exp(self.detector.log_loudness(log_mass + np.log1p(hosts.z))) / distance
        noise = -ndtri(uniforms[:, 5] * ndtr(self._bound[snr_class] * H0 - threshold))
        return Candidates(hosts, log_mass, theta, distance, true + noise)


def _within(edges: Floats, cell: Ints, uniform: Floats) -> Floats:
    return np.asarray(edges[cell] + uniform * np.diff(edges)[cell])
