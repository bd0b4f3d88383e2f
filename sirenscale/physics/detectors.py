"""Detectors that measure one distance for each event, and detect it below a threshold.

A detector holds all that depends on the law of its noise. To add one, subclass `DistanceDetector`
and add a line to `BUILT_IN`. A study then names it in `events.detector`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sirenscale.numerics.arrays import Floats


@dataclass(frozen=True)
class DistanceDetector(ABC):
    """The distribution of an observed distance, given the true one.

    It must depend on their ratio alone, and have one peak near a ratio of 1. The methods then
    serve for distances in Mpc, and also for distances times H0, in km/s.
    """

    #: The fractional distance error.
    sigma_dl: float

    @abstractmethod
    def log_likelihood(self, observed: Floats, true: Floats) -> Floats:
        """ln p(observed | true), as a density in the observed distance."""

    @abstractmethod
    def log_detection_probability(self, true: Floats, threshold: Floats | float) -> Floats:
        """ln P_det, where P_det is the probability of an observed distance below the threshold."""

    @abstractmethod
    def observe(self, true: Floats, quantile: Floats) -> Floats:
        """The observed distance at a `quantile` of the noise. Uniform quantiles draw events."""

    def detection_probability(self, true: Floats, threshold: Floats | float) -> Floats:
        """P_det. A subclass may have a faster way to it than through the logarithm."""
        return np.asarray(np.exp(self.log_detection_probability(true, threshold)))

    @property
    def resolution(self) -> float:
        """The change of ln distance over which the likelihood varies. It sizes all tables."""
        return self.sigma_dl

    @property
    def table_cost(self) -> float:
        """The time that a table of the likelihood takes, in units of that at a 20% error."""
        return max(0.5, 0.2 / self.resolution)

    def narrowest_width(self, n_gw: int) -> float:
        """The standard deviation of ln H0 from `n_gw` events whose hosts are known."""
        return float(self.resolution / np.sqrt(n_gw))


@dataclass(frozen=True)
class GaussianDetector(DistanceDetector):
    """The papers' detector: observed ~ Normal(true, sigma_dl × true).

    SciPy is imported where it is used, so that a study file can be checked without waiting for it.
    """

    def log_likelihood(self, observed: Floats, true: Floats) -> Floats:
        """Gair et al. 2023, Eq. 21. It is computed in place, as the arrays are large."""
        value: Floats = observed * (1 / (np.sqrt(2) * self.sigma_dl * true))
        value -= 1 / (np.sqrt(2) * self.sigma_dl)
        value *= value
        np.subtract(-np.log(np.sqrt(2 * np.pi) * (self.sigma_dl * true)), value, out=value)
        return value

    def _margin(self, true: Floats, threshold: Floats | float) -> Floats:
        """The noise, in standard deviations, that would put an event just at the threshold."""
        return np.asarray(threshold * (1 / (self.sigma_dl * true)) - 1 / self.sigma_dl)

    def detection_probability(self, true: Floats, threshold: Floats | float) -> Floats:
        """Φ((threshold / true - 1) / sigma_dl) (Gair et al. 2023, Eq. 22, with its sign mended)."""
        from scipy.special import ndtr

        return np.asarray(ndtr(self._margin(true, threshold)))

    def log_detection_probability(self, true: Floats, threshold: Floats | float) -> Floats:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr(self._margin(true, threshold)))

    def observe(self, true: Floats, quantile: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(true * (1 + self.sigma_dl * ndtri(quantile)))

    def narrowest_width(self, n_gw: int) -> float:
        """The error itself grows with the distance, which adds 2 to the Fisher information."""
        return float(1 / np.sqrt(n_gw * (self.sigma_dl**-2 + 2)))


#: The detectors that a study can name. Each is built from `events.sigma_dl`.
BUILT_IN: dict[str, Callable[[float], DistanceDetector]] = {"distance": GaussianDetector}

#: The detector of both papers, which is the default.
PAPERS_DETECTOR = GaussianDetector(0.2)
