"""The likelihood's sums over hosts: its numerator ln F, and its denominator."""

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.physics.arrays import Floats
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import redshift_at
from sirenscale.physics.detector import (
    detection_probability,
    log_detection_probability,
    log_distance_likelihood,
)
from sirenscale.physics.sources import Sources, log_sum

_NEGLIGIBLE = 25.0  # e-folds below the largest term at which a source is left out of a sum


def log_event_density(
    u: Floats, distance: Floats, weight: Floats, sigma_dl: float, analysis: Analysis
) -> Floats:
    """ln F(u) for sources at `distance` with `weight` (row, source), as (row, u)."""
    normalized = analysis.gw_likelihood == "exact"

    def kernel(u: Floats | float, distance: Floats) -> Floats:
        return log_distance_likelihood(u, distance, sigma_dl, normalized=normalized)

    with np.errstate(divide="ignore"):
        least, most = np.log(weight.min(axis=0)), np.log(weight.max(axis=0))
    table = np.empty((len(weight), len(u)))
    for start in range(0, len(u), 96):
        block = u[start : start + 96]
        low, high = block.min(), block.max()
        # Each term is concave in u, which bounds it over the block from below and above.
        floor = np.max(least + np.minimum(kernel(low, distance), kernel(high, distance)))
        near = most + kernel(np.clip(distance, low, high), distance) >= floor - _NEGLIGIBLE
        table[:, start : start + 96] = log_sum(
            kernel(block[:, None], distance[near]), weight[:, near]
        )
    return table


def log_detected_weight(distance: Floats, weight: Floats, reach: Floats, sigma_dl: float) -> Floats:
    """ln Σ w P_det for thresholds `reach` in the units of `distance`, as (row, *reach.shape)."""
    table = []
    for block in np.array_split(reach.reshape(-1, 1), 1 + reach.size * len(distance) // 2**18):
        total = weight @ detection_probability(distance, block, sigma_dl).T
        if np.all(total > 1e-200 * max(weight.max(), 1)):
            table.append(np.log(total))
        else:
            table.append(log_sum(log_detection_probability(distance, block, sigma_dl), weight))
    return np.asarray(np.hstack(table).reshape(len(weight), *reach.shape))


def log_weight_within(
    sources: Sources, thresholds: Floats, H0: Floats, analysis: Analysis
) -> Floats:
    """ln Σ w over hosts whose true distance is below the threshold (Gair's inconsistency 2)."""
    edge = redshift_at(np.outer(thresholds, H0).ravel(), analysis.Om0)
    with np.errstate(divide="ignore"):
        return np.log(sources.below(edge)).reshape(-1, len(thresholds), len(H0))


def require_detectable(found: NDArray[np.bool_], thresholds: Floats, H0: Floats) -> None:
    if not found.all():
        _, threshold, point = np.argwhere(~found)[0]
        raise InputError(
            f'With selection = "step" no host lies within {thresholds[threshold]:g} Mpc at '
            f"H0 = {H0[point]:.4g}, so the likelihood is infinite. Raise the threshold or H0.min."
        )
