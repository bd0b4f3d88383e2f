"""The distribution from which `importance` draws the galaxies' redshifts, and fitting it anew."""

from functools import partial

import numpy as np
from scipy.special import ndtri

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.log_sums import log_total
from sirenscale.numerics.search import Search, evenly

#: The best draws get equal weights, so that a fit never rests on fewer than this.
CLIPPED = 30

# The mixture's values of ln H0, in standard deviations: quantiles of a slightly wider Gaussian.
_COMPONENTS = 1.2 * ndtri((np.arange(15) + 0.5) / 15)
_PLAIN_SHARE = 0.25  # of draws stay with the posteriors, which bounds every weight by 4


def effective_size(log_weight: Floats) -> float:
    """(Σ w)² / Σ w²."""
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.sum() ** 2 / np.sum(weight**2))


class _Lottery:
    """Draws nodes from many distributions (..., node) at once."""

    def __init__(self, probability: Floats) -> None:
        self._rows = np.arange(probability[..., 0].size, dtype=float).reshape(
            *probability.shape[:-1], 1
        )
        running, possible = probability.cumsum(axis=-1), probability > 0
        # Row k's distribution function runs from k to k + 1, so one search serves all.
        edges = (self._rows + running / running[..., -1:])[possible]
        self._search = Search(edges, partial(evenly, per_unit=256))
        self._nodes = possible.nonzero()[-1]

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """So many nodes from each distribution, with the shape (..., draw)."""
        keys = rng.uniform(0, 1 - 1e-9, (*self._rows.shape[:-1], count))
        keys += self._rows
        return self._nodes.take(self._search.count_below(keys.ravel())).reshape(keys.shape)


class Proposal:
    """Each galaxy's probability (galaxy, node), and after `refit` better ones for some galaxies.

    Those can shift together, as H0 makes up for it. So their probabilities are a mixture, with a
    component for each of several H0.
    """

    def __init__(self, probability: Floats) -> None:
        self._probability, self._moved = probability, np.empty(0, np.intp)
        self._plain = _Lottery(probability)
        self._set_better(np.empty((len(_COMPONENTS), 0, probability.shape[1])))

    def _set_better(self, better: Floats) -> None:
        """`better` has the shape (component, moved galaxy, node)."""
        self._better = _Lottery(better.swapaxes(0, 1))
        own = self._probability[self._moved]
        ratio = np.divide(better, own, out=np.ones_like(better), where=better > 0)
        self._log_ratio = np.log(ratio).reshape(len(better), -1).T.astype(np.float32, order="C")

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Nodes (galaxy, draw), and the logarithm of each draw's importance weight."""
        drawn = self._plain.draw(count, rng)
        if not len(self._moved):
            return drawn, np.zeros(count)
        each = int((1 - _PLAIN_SHARE) * count / len(_COMPONENTS))
        better = self._better.draw(each, rng).reshape(len(self._moved), -1)
        drawn[self._moved, : better.shape[1]] = better
        first = np.arange(len(self._moved))[:, None] * self._probability.shape[1]
        terms = np.log(each) + self._log_ratio.take(first + drawn[self._moved], axis=0).sum(axis=0)
        plain = np.full(count, np.log(count - better.shape[1]))
        return drawn, np.log(count) - log_total(np.vstack([terms.T, plain]))

    def refit(self, z: Floats, drawn: Ints, log_weight: Floats, log_H0: Floats) -> None:
        """Fits the proposal to some draws, given their weights and the ln H0 of their peaks."""
        log_weight = np.minimum(log_weight, np.sort(log_weight)[-min(CLIPPED, len(log_weight))])
        weight = np.exp(log_weight - log_weight.max())
        weight /= weight.sum()
        centre = self._probability @ z
        width = np.sqrt(np.maximum(self._probability @ z**2 - centre**2, 1e-20))
        # Each redshift, in units of its own posterior, is fitted with a straight line in ln H0.
        values = (z[drawn] - centre[:, None]) / width[:, None]
        shift = log_H0 - log_H0 @ weight
        shift /= max(np.sqrt(shift**2 @ weight), 1e-9)
        mean, slope = values @ weight, values @ (weight * shift)
        variance = np.clip(values**2 @ weight - mean**2 - slope**2, 1e-4, 1)
        divergence = (mean**2 + slope**2 + variance - 1 - np.log(variance)) / 2
        # Noise alone gives a divergence of about 1.5 / (effective size). This is four times that.
        self._moved = np.flatnonzero(divergence > 6 / effective_size(log_weight))

        x = (z - centre[self._moved, None]) / width[self._moved, None]
        means = mean[self._moved] + np.outer(_COMPONENTS, slope[self._moved])
        broadened = np.minimum(1.3 * variance[self._moved, None], 1)
        own = self._probability[self._moved]
        tilt = np.where(own > 0, (x**2 - (x - means[..., None]) ** 2 / broadened) / 2, -np.inf)
        better = own * np.exp(tilt - tilt.max(axis=-1, keepdims=True))
        # A twentieth stays with the galaxy's own posterior, so that no redshift is ruled out.
        self._set_better(0.95 * better / better.sum(axis=-1, keepdims=True) + 0.05 * own)
