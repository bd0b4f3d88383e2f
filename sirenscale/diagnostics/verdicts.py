"""From PP curves to verdicts, with the error rate controlled over a whole table."""

import numpy as np
from numpy.typing import NDArray

from sirenscale.diagnostics.bands import BINS, LEVELS
from sirenscale.numerics.arrays import Floats

ALPHA = 0.05
CALIBRATED = "calibrated"
FAULTS = ("biased low", "biased high", "overconfident", "underconfident")
NO_VERDICT = "no verdict"


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values, over all of `p` that is not NaN.

    Rejecting those below α makes any false rejection rarer than α, however the tests are
    correlated.
    """
    flat = p.ravel()
    order = np.argsort(flat)  # NaN comes last
    remaining = np.count_nonzero(~np.isnan(flat)) - np.arange(flat.size)
    adjusted = np.empty(flat.size)
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * remaining), 1)
    return adjusted.reshape(p.shape)


def fault(fraction: Floats) -> NDArray[np.intp]:
    """The index of the one of `FAULTS` that best describes each PP curve (..., level).

    A shift moves the mean rank from 1/2, and a wrong width moves the mean of |rank - 1/2| from
    1/4. A pure shift also moves the second, by at most half as much as the first. Where both
    move, the shift is named unless they are about equal, since it is the noisier of the two.
    """
    excess = fraction - LEVELS
    shift = -excess.sum(-1) / BINS
    spread = excess @ np.sign(0.5 - LEVELS) / BINS
    low, high, overconfident, underconfident = range(len(FAULTS))
    return np.where(
        abs(shift) > 1.2 * abs(spread),
        np.where(shift < 0, high, low),
        np.where(spread < 0, underconfident, overconfident),
    )


def judge(
    adjusted: Floats, faults: NDArray[np.intp], n: Floats, alpha: float
) -> NDArray[np.object_]:
    """The verdicts of a whole table, from its `adjusted` p-values.

    There is none without a p-value, or where even the most extreme `n` ranks would pass.
    """
    untested = np.isnan(adjusted)
    smallest_p = 2 * (1 / BINS) ** np.minimum(n, 100)  # of all ranks in one of the outer bins
    powerless = untested | (np.count_nonzero(~untested) * smallest_p > alpha)
    names = np.array([*FAULTS, CALIBRATED, NO_VERDICT], dtype=object)
    passed = np.where(powerless, len(FAULTS) + 1, len(FAULTS))
    return np.asarray(names[np.where(adjusted <= alpha, faults, passed)], dtype=object)
