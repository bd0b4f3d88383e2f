"""The likelihood's sums over hosts: its numerator ln F, and its denominator."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.inference.host_distribution import Sources
from sirenscale.numerics.arrays import Floats, batches
from sirenscale.numerics.log_sums import log_sum
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import redshift_at
from sirenscale.physics.detector import (
    detection_probability,
    log_detection_probability,
    log_distance_likelihood,
)

_BLOCK = 96  # points of a table that are summed over the same sources
_NEGLIGIBLE = 25.0  # e-folds below the largest term at which a source is left out of a sum


def log_event_density(
    u: Floats, distance: Floats, weight: Floats, sigma_dl: float, analysis: Analysis
) -> Floats:
    """ln F(u) for sources at `distance` with `weight` (row, source), as (row, u)."""
    normalized = analysis.gw_likelihood == "exact"

    def kernel(u: Floats, distance: Floats) -> Floats:
        return log_distance_likelihood(u, distance, sigma_dl, normalized=normalized)

    with np.errstate(divide="ignore"):
        least, most = np.log(weight.min(axis=0)), np.log(weight.max(axis=0))
    starts = np.arange(0, len(u), max(_BLOCK, len(u) // 1024))
    low, high = np.minimum.reduceat(u, starts)[:, None], np.maximum.reduceat(u, starts)[:, None]
    # Each term is concave in u, which bounds it over a block from below and above.
    floor = (least + np.minimum(kernel(low, distance), kernel(high, distance))).max(axis=1)
    ceiling = most + kernel(distance.clip(low, high), distance)
    table = np.empty((len(weight), len(u)))
    blocks = pairwise([*starts.tolist(), len(u)])
    for (start, stop), near in zip(blocks, ceiling >= floor[:, None] - _NEGLIGIBLE, strict=True):
        table[:, start:stop] = log_sum(kernel(u[start:stop, None], distance[near]), weight[:, near])
    return table


def log_detected_weight(distance: Floats, weight: Floats, reach: Floats, sigma_dl: float) -> Floats:
    """ln Σ w P_det for thresholds `reach` in the units of `distance`, as (row, *reach.shape)."""
    table = np.empty((len(weight), reach.size))
    for points in batches(reach.size, max(1, 2**18 // len(distance))):
        block = reach.ravel()[points]
        total = weight @ _detection_matrix(distance.tobytes(), block.tobytes(), sigma_dl)
        if total.min() > 1e-200 * max(weight.max(), 1):
            table[:, points] = np.log(total)
        else:
            log_chance = log_detection_probability(distance, block[:, None], sigma_dl)
            table[:, points] = log_sum(log_chance, weight)
    return table.reshape(len(weight), *reach.shape)


@lru_cache(maxsize=8)
def _detection_matrix(distances: bytes, reach: bytes, sigma_dl: float) -> Floats:
    """P_det (source, reach). Host models that differ only in ψ(z) have the same sources."""
    return detection_probability(np.frombuffer(distances)[:, None], np.frombuffer(reach), sigma_dl)


def log_weight_within(sources: Sources, reach: Floats, Om0: float) -> Floats:
    """ln Σ w over hosts whose true distance × H0 is below `reach` (Gair's inconsistency 2)."""
    with np.errstate(divide="ignore"):
        return np.log(sources.below(redshift_at(reach.ravel(), Om0))).reshape(-1, *reach.shape)


def require_detectable(found: NDArray[np.bool_], thresholds: Floats, H0: Floats) -> None:
    if not found.all():
        _, threshold, point = np.argwhere(~found)[0]
        raise InputError(
            f'With selection = "step" no host lies within {thresholds[threshold]:g} Mpc at '
            f"H0 = {H0[point]:.4g}, so the likelihood is infinite. Raise the threshold or H0.min."
        )
