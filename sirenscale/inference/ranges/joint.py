"""The joint posterior of H0 and the fitted parameters, on an even grid around its peak."""

import numpy as np

from sirenscale.errors import RunError
from sirenscale.inference.inference import Inference
from sirenscale.inference.likelihood import E, H0Points, Likelihood, with_grid
from sirenscale.inference.marginal import Marginalised
from sirenscale.inference.ranges.integral import evaluate
from sirenscale.numerics.arrays import Floats

_H0_POINTS = 121
_POINTS = (121, 81, 41)  # along each of one, two or three ranges: at most 8 million in all
_DEPTH = 12.0  # The grid spans the H0 whose ln posterior is within so much of its peak: 4.9σ.


def log_joint(
    likelihood: Likelihood[E], events: E, low: float, high: float
) -> tuple[Floats, list[Floats], Floats]:
    """For the `events` of one posterior, and a flat prior on H0 from `low` to `high`.

    Returns the values of H0, the quantiles of each range, and ln L + const (H0, range, ...).
    """
    inference, stored = Inference(likelihood), H0Points(np.geomspace(low, high, 2001))
    found = inference.posteriors(events, stored, np.array([low]))
    if reason := found["failure"].item():
        raise RunError(reason)
    log_p = found["log_posterior"].ravel()
    first, last = np.flatnonzero(log_p > log_p.max() - _DEPTH)[[0, -1]]
    start, stop = stored.values.take([first - 1, last + 1], mode="clip")
    H0 = np.linspace(start, stop, _H0_POINTS)
    points = with_grid(H0Points(H0), inference.grid(events, low, high))
    columns = np.arange(len(points.values) - len(H0), len(points.values))
    if not isinstance(likelihood, Marginalised):
        return H0, [], likelihood.curves(events, points).whole().ravel()[columns]

    windows = found["densities"][0, 0, 0, :, :2]
    quantiles = [np.linspace(a, b, _POINTS[len(windows) - 1]) for a, b in windows]
    values = np.full((*map(len, quantiles), len(H0)), -np.inf)
    for part in likelihood.solutions(events, points, np.empty(1, object)):
        inside = [
            (a <= own) & (own <= b) for own, (a, b) in zip(quantiles, part.windows[0], strict=True)
        ]
        if all(map(np.any, inside)):
            own = [each[kept] for each, kept in zip(quantiles, inside, strict=True)]
            values[np.ix_(*inside)] = evaluate(part.polynomial, part.rows[0], columns, own)
    return H0, quantiles, np.moveaxis(values, -1, 0)
