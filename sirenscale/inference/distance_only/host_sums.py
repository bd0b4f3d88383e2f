"""The likelihood's two sums over hosts: that in its numerator, and that in its denominator."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from sirenscale.inference.distance_only.host_distribution import HostDistribution, SharedRedshifts
from sirenscale.numerics.arrays import Floats, batches
from sirenscale.numerics.log_sums import log_sum
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.detectors import DistanceDetector

# So many points of a table are summed over the same hosts. Fewer would cost more in Python than
# they save by leaving out distant hosts.
_BATCH_POINTS = 96
_BATCH_TERMS = 2**18  # of P_det at one time, which take 2 MB
_NEGLIGIBLE = 25.0  # A host is left out of a sum if its term is so many e-folds below the largest.


@dataclass(frozen=True)
class ScaledThresholds:
    """The products of each threshold with each H0, in km/s."""

    thresholds: tuple[float, ...]
    H0: tuple[float, ...]

    @property
    def values(self) -> Floats:
        """(threshold, H0)"""
        return np.outer(self.thresholds, self.H0)


def log_kernel(u: Floats, distance: Floats, analysis: Analysis) -> Floats:
    """ln p(u | distance) as the analysis assumes it, for distances multiplied by H0.

    The unnormalized likelihood lacks the factor 1 / (sigma_dl × distance), which is inconsistency 4
    of Gair et al. 2023.
    """
    value = analysis.detector.log_likelihood(u, distance)
    if analysis.gw_likelihood == "unnormalized":
        value += np.log(analysis.detector.sigma_dl * distance)
    return value


def log_event_density(u: Floats, hosts: HostDistribution, analysis: Analysis) -> Floats:
    """ln F(u) = ln Σ_j w_j p(u | D_j), with the shape (row, u)."""
    distance, weight = analysis.cosmology.scaled_distance(hosts.z), hosts.weight
    with np.errstate(divide="ignore"):
        least, most = np.log(weight.min(axis=0)), np.log(weight.max(axis=0))
    starts = np.arange(0, len(u), max(_BATCH_POINTS, len(u) // 1024))
    low, high = np.minimum.reduceat(u, starts)[:, None], np.maximum.reduceat(u, starts)[:, None]
    # A host's term peaks near its own distance. Over a batch of points it is therefore least at
    # one of the two ends, and greatest at the point nearest to that distance.
    at_ends = np.minimum(log_kernel(low, distance, analysis), log_kernel(high, distance, analysis))
    floor = (least + at_ends).max(axis=1)
    ceiling = most + log_kernel(distance.clip(low, high), distance, analysis)
    table = np.empty((len(weight), len(u)))
    bounds = pairwise([*starts.tolist(), len(u)])
    for (start, stop), near in zip(bounds, ceiling >= floor[:, None] - _NEGLIGIBLE, strict=True):
        terms = log_kernel(u[start:stop, None], distance[near], analysis)
        table[:, start:stop] = log_sum(terms, weight[:, near])
    return table


def log_detected_weight(
    hosts: HostDistribution, scaled: ScaledThresholds, analysis: Analysis
) -> Floats:
    """ln Σ_j w_j P_det(D_j), with the shape (row, threshold, H0).

    With `selection = "step"`, P_det is 1 for a true distance within the threshold and 0 beyond,
    which is inconsistency 2 of Gair et al. 2023. The result is then -inf where no host is within.
    """
    weight, cosmology, detector = hosts.weight, analysis.cosmology, analysis.detector
    thresholds = scaled.values
    if analysis.selection == "step":
        with np.errstate(divide="ignore"):
            table = np.log(hosts.below(cosmology.redshift_at(thresholds.ravel())))
        return table.reshape(-1, *thresholds.shape)

    table = np.empty((len(weight), thresholds.size))
    for points in batches(thresholds.size, max(1, _BATCH_TERMS // len(hosts.z))):
        bounds = points.start, points.stop
        total = weight @ _detection_matrix(hosts.redshifts, cosmology, detector, scaled, bounds)
        if total.min() > 1e-200 * max(weight.max(), 1):
            table[:, points] = np.log(total)
        else:  # The sum is close to underflow, so it is done in logarithms.
            distance, some = cosmology.scaled_distance(hosts.z), thresholds.ravel()[points, None]
            table[:, points] = log_sum(detector.log_detection_probability(distance, some), weight)
    return table.reshape(len(weight), *thresholds.shape)


@lru_cache(maxsize=8)
def _detection_matrix(
    redshifts: SharedRedshifts,
    cosmology: Cosmology,
    detector: DistanceDetector,
    scaled: ScaledThresholds,
    bounds: tuple[int, int],
) -> Floats:
    """P_det (host, threshold × H0). Host models that differ only in ψ(z) share it."""
    distance = cosmology.scaled_distance(redshifts.z)[:, None]
    return detector.detection_probability(distance, scaled.values.ravel()[slice(*bounds)])
