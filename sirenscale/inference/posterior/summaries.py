"""The normalisation, rank, moments and median of many posteriors at once.

Every rank and moment comes from here: those of a run, and those of `reweight`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sirenscale.inference.posterior.cdf import JumpCdf, SmoothCdf
from sirenscale.inference.posterior.grid import JumpGrid, SmoothGrid
from sirenscale.numerics.arrays import AnyFloats, Floats


class PosteriorSummary(NamedTuple):
    """Each field has one value for each posterior."""

    #: ln ∫ L dH0, which normalises the posterior.
    log_evidence: Floats
    rank: Floats
    mean: Floats
    std: Floats
    median: Floats
    #: Whether the grid was fine enough.
    resolved: NDArray[np.bool_]


def summarise(
    log_likelihood: AnyFloats, grid: SmoothGrid | JumpGrid, H0_true: Floats
) -> PosteriorSummary:
    """Summarises the posteriors that a flat prior makes of `log_likelihood` (row, node).

    The rank is the probability below `H0_true` (Perna et al. 2025, Eq. 19).
    """
    log_mass = log_likelihood + np.log(grid.dH0).astype(log_likelihood.dtype)
    peak = log_mass.argmax(axis=1)
    top = log_mass[np.arange(len(peak)), peak]
    log_mass -= top[:, None]
    cdf = JumpCdf(grid, log_mass) if isinstance(grid, JumpGrid) else SmoothCdf(grid, log_mass, peak)
    total, first, second = grid.powers @ cdf.mass.T
    mean = first / total
    return PosteriorSummary(
        log_evidence=top + np.log(total),
        rank=(cdf.below(H0_true) / total).clip(0, 1),
        mean=grid.centre + mean,
        std=np.sqrt(np.maximum(second / total - mean**2, (1e-8 * grid.centre) ** 2)),
        median=cdf.inverse(total / 2),
        resolved=cdf.resolved,
    )
