"""Averaging a likelihood over the redshifts of many galaxies, by adaptive importance sampling.

Draws come from the galaxies' own posteriors at first. The few galaxies that host many events have
redshifts that the events fix better, and plain draws seldom suit them all. So after each stage,
those galaxies' distributions are moved toward the draws that did best (population Monte Carlo with
clipped weights, Koblents and Míguez 2015). Only the last stage enters the result.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from sirenscale.physics.arrays import Floats, Ints
from sirenscale.physics.grid import Grid
from sirenscale.physics.sums import log_total

MAX_DRAWS = 1_023_000
MIN_EFFECTIVE_DRAWS = 400
#: How far the CDFs from the two halves of the draws may differ.
MAX_DISAGREEMENT = 0.03
FAILURE = (
    f"The full likelihood did not reach an effective sample size of {MIN_EFFECTIVE_DRAWS} and a "
    f"stable CDF in {MAX_DRAWS:,} draws: the events fix the redshifts far better than the "
    "catalogue does. Use fewer events, a larger sigma_dl or smaller redshift errors."
)

_FIRST_STAGE = 1000
_REMEMBERED = 1000  # of a stage's best draws
_CLIPPED = 30  # of those, so that a fit never rests on fewer
_NEGLIGIBLE = 14.0  # e-folds below the best draw
_COMPONENTS = 1.2 * ndtri((np.arange(15) + 0.5) / 15)  # in standard deviations of ln H0
_PLAIN_SHARE = 0.25  # of draws stay with the posteriors, which bounds every weight by 4


def _draw(chance: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Nodes (galaxy, draw). To count the draws at each node and shuffle them is to draw each."""
    nodes = np.tile(np.arange(chance.shape[1]), len(chance))
    drawn = np.repeat(nodes, rng.multinomial(count, chance).ravel()).reshape(-1, count)
    return rng.permuted(drawn, axis=1, out=drawn)


def _effective(log_weight: Floats) -> float:
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.sum() ** 2 / np.sum(weight**2))


@dataclass
class _Proposal:
    """Each galaxy's probability (galaxy, node), and for the `moved` ones better ones.

    Those galaxies can shift together, as H0 makes up for it. So `better` is a mixture with a
    component for each of several H0, and has the shape (component, moved galaxy, node).
    """

    chance: Floats
    moved: Ints
    better: Floats

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Nodes (galaxy, draw), and the logarithm of each draw's importance weight."""
        drawn = _draw(self.chance, count, rng)
        if not len(self.moved):
            return drawn, np.zeros(count)
        each = int((1 - _PLAIN_SHARE) * count / len(self.better))
        better = np.hstack([_draw(component, each, rng) for component in self.better])
        drawn[self.moved, : better.shape[1]] = better
        galaxy, node = np.arange(len(self.moved))[:, None], drawn[self.moved]
        log_ratio = np.log(self.better[:, galaxy, node] / self.chance[self.moved[galaxy], node])
        terms = np.log(each) + log_ratio.sum(axis=1)
        plain = np.full(count, np.log(count - better.shape[1]))
        return drawn, np.log(count) - log_total(np.vstack([terms, plain]))

    def refit(self, z: Floats, drawn: Ints, log_weight: Floats, log_H0: Floats) -> None:
        """To draws with these weights, whose likelihoods peak at `log_H0`."""
        log_weight = np.minimum(log_weight, np.sort(log_weight)[-min(_CLIPPED, len(log_weight))])
        weight = np.exp(log_weight - log_weight.max())
        weight /= weight.sum()
        centre = self.chance @ z
        width = np.sqrt(np.maximum(self.chance @ z**2 - centre**2, 1e-20))
        # Each redshift, in units of its own posterior, is fitted with a straight line in ln H0.
        values = (z[drawn] - centre[:, None]) / width[:, None]
        shift = log_H0 - log_H0 @ weight
        shift /= max(np.sqrt(shift**2 @ weight), 1e-9)
        mean, slope = values @ weight, values @ (weight * shift)
        variance = np.clip(values**2 @ weight - mean**2 - slope**2, 1e-4, 1)
        divergence = (mean**2 + slope**2 + variance - 1 - np.log(variance)) / 2
        self.moved = np.flatnonzero(divergence > 6 / _effective(log_weight))

        x = (z - centre[self.moved, None]) / width[self.moved, None]
        means = mean[self.moved] + np.outer(_COMPONENTS, slope[self.moved])
        broadened = np.minimum(1.3 * variance[self.moved, None], 1)
        own = self.chance[self.moved]
        tilt = np.where(own > 0, (x**2 - (x - means[..., None]) ** 2 / broadened) / 2, -np.inf)
        better = own * np.exp(tilt - tilt.max(axis=-1, keepdims=True))
        self.better = 0.95 * better / better.sum(axis=-1, keepdims=True) + 0.05 * own


@dataclass
class _Stage:
    """The sums over the draws from one proposal."""

    grid: Grid
    best: Ints
    best_log_weight: Floats = field(default_factory=lambda: np.empty(0))
    best_log_H0: Floats = field(default_factory=lambda: np.empty(0))
    log_weights: Floats = field(default_factory=lambda: np.empty(0))
    halves: list[Floats] = field(default_factory=list)

    def add(self, drawn: Ints, curves: Floats) -> None:
        peak = curves[:, : len(self.grid)].argmax(axis=1)
        height = curves[np.arange(len(curves)), peak]
        # Most draws of a hard case add nothing to any sum. Enough are kept for a fit.
        floor = max(height.max(), self.best_log_weight.max(initial=-np.inf)) - _NEGLIGIBLE
        matter = np.flatnonzero(height >= min(floor, np.sort(height)[-min(_CLIPPED, len(height))]))
        drawn, curves, log_H0 = drawn[:, matter], curves[matter], np.log(self.grid.H0[peak[matter]])
        log_weight = log_total((curves[:, : len(self.grid)] + np.log(self.grid.dH0)).T)
        self.log_weights = np.append(self.log_weights, log_weight)
        self.halves.append(np.array([log_total(curves[::2]), log_total(curves[1::2])]))
        self.halves = [log_total(np.array(self.halves))]
        log_weight = np.append(self.best_log_weight, log_weight)
        keep = np.argsort(log_weight, kind="stable")[-_REMEMBERED:]
        self.best = np.hstack([self.best, drawn.astype(np.int32)]).take(keep, axis=1)
        self.best_log_weight = log_weight[keep]
        self.best_log_H0 = np.append(self.best_log_H0, log_H0)[keep]

    @property
    def converged(self) -> bool:
        if not self.halves or _effective(self.log_weights) < MIN_EFFECTIVE_DRAWS:
            return False
        both = self.halves[0][:, : len(self.grid)]
        cdf = np.cumsum(np.exp(both - both.max(axis=1, keepdims=True)) * self.grid.dH0, axis=1)
        return bool(np.ptp(cdf / cdf[:, -1:], axis=0).max() <= MAX_DISAGREEMENT)


def average(
    log_likelihood: Callable[[Floats], Floats],
    z: Floats,
    chance: Floats,
    weight: Floats,
    rate: Floats,
    grid: Grid,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """ln of the mean likelihood, and its effective sample size; NaN if it does not converge.

    Galaxies of some `weight` lie at the nodes `z` with a `chance` (galaxy, node). `log_likelihood`
    takes host weights (draw, node) to curves (draw, H0), whose first points are the `grid`.
    """
    placed = chance.any(axis=1)
    chance, weight = chance[placed] / chance[placed].sum(axis=1, keepdims=True), weight[placed]
    proposal = _Proposal(chance, np.empty(0, np.intp), chance[:0])
    batch = 1000 if len(weight) <= 2000 else 200
    spent, size = 0, _FIRST_STAGE
    while spent + size <= MAX_DRAWS:
        stage = _Stage(grid, np.empty((len(weight), 0), np.int32))
        for count in range(batch, size + 1, batch):
            drawn, log_weight = proposal.draw(batch, rng)
            cells = (drawn + len(z) * np.arange(batch)).ravel()
            placed_weight = np.bincount(cells, np.repeat(weight, batch), batch * len(z))
            hosts: Floats = rate * placed_weight.reshape(batch, len(z))
            possible = np.flatnonzero(hosts.any(axis=1))
            if len(possible) > 1:
                curves = log_likelihood(hosts[possible]) + log_weight[possible, None]
                stage.add(drawn.take(possible, axis=1), curves)
            if stage.converged:
                return log_total(stage.halves[0]) - np.log(count), _effective(stage.log_weights)
        if stage.halves:
            proposal.refit(z, stage.best, stage.best_log_weight, stage.best_log_H0)
        spent += size
        size *= 2
    return np.array(np.nan), np.nan
