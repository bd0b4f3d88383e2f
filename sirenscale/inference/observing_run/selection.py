"""The likelihood's denominator: the weight of all hosts, times the probability of a detection.

    Σ_j w_j ∫ dm p(m) ∫ dθ p(θ) Φ(ρ - threshold)

It comes from quadrature, so it needs no injections and has no Monte Carlo noise.
"""

import numpy as np
from scipy.special import ndtr

from sirenscale.inference.likelihood import H0Points
from sirenscale.inference.observing_run.host_density import HostDensity
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.quadrature import gauss_legendre, gauss_nodes, gauss_weights
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.masses import Masses, chirp_mass_density
from sirenscale.physics.snr_detector import SnrDetector, orientation_above, orientation_density

# The error counts once for each event. At this level it stays below 1e-6, for any threshold,
# because the probability of a detection rises only as the fourth power of the distance from
# the horizon.
_LEVEL = 3
_MASS_PANELS = 64
_NOISE_DEVIATIONS = 9.0


class DetectedWeight:
    """For one analysis, at any threshold and H0."""

    def __init__(
        self, hosts: HostDensity, masses: Masses, detector: SnrDetector, cosmology: Cosmology
    ) -> None:
        step = splines.step(_LEVEL)
        first, weight = hosts.total(_LEVEL)
        weight = np.convolve(weight, splines.sharpening())
        used = np.flatnonzero(weight)
        x = step * (first - splines.SHARPENING_MARGIN + used)

        table, density = chirp_mass_density(masses)
        edges = np.linspace(table[0], table[-1], _MASS_PANELS + 1)
        log_mass = gauss_nodes(edges, 3)
        share = gauss_weights(edges, 3) * np.interp(log_mass, table, density)
        redshifted = np.add.outer(np.log1p(cosmology.redshift_at(np.exp(x))), log_mass)
        position = (detector.log_loudness(redshifted) - x[:, None]) / step
        # The mergers' distribution in ln(ρ / θ) - ln H0, which holds all that detection depends on.
        first, mergers = splines.deposit(position, np.outer(weight[used], share))
        self._first = first - splines.SHARPENING_MARGIN
        self._mergers = np.convolve(mergers, splines.sharpening())
        self._curves: dict[tuple[float, int, int], Floats] = {}

    def log_detected(self, threshold: float, points: H0Points) -> Floats:
        """ln of the denominator at the `points`."""
        step = splines.step(_LEVEL)
        nodes = points.interpolation(step).nodes
        key = (threshold, int(nodes[0]), len(nodes))
        if key not in self._curves:
            both = self._first + nodes[0] + np.arange(len(self._mergers) + len(nodes) - 1)
            probability = detection_probability(np.exp(step * both), threshold)
            total = np.correlate(probability, self._mergers, "valid")
            self._curves[key] = np.log(np.maximum(total, 1e-300))
        return points.interpolation(step)(self._curves[key])


def detection_probability(best: Floats, threshold: float) -> Floats:
    """∫ dθ p(θ) Φ(θ best - threshold), where `best` is the true SNR at the best orientation."""
    # Above `high` the noise cannot hide an event, and below `low` it adds nothing that counts.
    high = np.minimum((threshold + _NOISE_DEVIATIONS) / best, 1)
    low = np.maximum(np.minimum(best, threshold) - _NOISE_DEVIATIONS, 0) / best

    def integrand(theta: Floats) -> Floats:
        return np.asarray(orientation_density(theta) * ndtr(theta * best[:, None] - threshold))

    return gauss_legendre(integrand, low, high, 48) + orientation_above(high)
