"""From PP curves to verdicts, with the error rate controlled over a whole table."""

import numpy as np
from numpy.typing import NDArray

from sirenscale.diagnostics.bands import BINS, LEVELS
from sirenscale.numerics.arrays import Floats

#: The default probability that a table of correct analyses shows any fault.
ALPHA = 0.05
#: Posteriors wider than this share of the prior's standard deviation have learnt next to nothing.
#: The prior itself has uniform ranks whatever the analysis assumes, so they prove nothing either.
UNINFORMATIVE_WIDTH = 0.9

CALIBRATED, UNINFORMATIVE, NO_VERDICT = "calibrated", "uninformative", "no verdict"
FAULTS = ("biased low", "biased high", "overconfident", "underconfident")


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values, over all of `p` that is not NaN.

    If every test whose adjusted p-value is below α is rejected, the probability of any false
    rejection is at most α, however the tests are correlated.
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
    move, the shift is the noisier of the two, so it is named only if it is the larger by a fifth.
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
    adjusted: Floats, faults: NDArray[np.intp], n: Floats, relative_width: Floats, alpha: float
) -> NDArray[np.object_]:
    """The verdicts of a whole table, from its `adjusted` p-values.

    `faults` is what `fault` gives, `n` counts each row's draws, and `relative_width` is the width
    of its posteriors over that of the prior. A row gets no verdict if it has no p-value, or so few
    draws that even the most extreme ranks would pass.
    """
    untested = np.isnan(adjusted)
    smallest_p = 2 * (1 / BINS) ** np.minimum(n, 100)  # with all ranks in one of the outer bins
    too_few = untested | (np.count_nonzero(~untested) * smallest_p > alpha)
    verdicts = np.select(
        [adjusted <= alpha, too_few, relative_width > UNINFORMATIVE_WIDTH],
        [np.array(FAULTS)[faults], NO_VERDICT, UNINFORMATIVE],
        CALIBRATED,
    )
    return verdicts.astype(object)
