"""Averaging a likelihood over the redshifts of many galaxies, by adaptive importance sampling.

Draws come from the galaxies' own posteriors at first. The few galaxies that host many events have
redshifts that the events fix better, and plain draws seldom suit them all. So after each stage,
those galaxies' distributions are moved toward the draws that did best (population Monte Carlo with
clipped weights, Koblents and Míguez 2015). Only the last stage enters the result.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sirenscale.inference.distance_only.full_likelihood.proposal import (
    CLIPPED,
    Proposal,
    effective_size,
)
from sirenscale.inference.posterior.grid import Grid
from sirenscale.numerics.arrays import AnyFloats, Floats, Ints
from sirenscale.numerics.log_sums import log_total

MAX_DRAWS = 1_023_000
#: The most terms that one posterior may sum, which take about 40 s. A posterior cannot be saved in
#: parts. The terms are counted, and not timed, so that every run gives up at the same draw.
MAX_WORK = 7e11
MIN_EFFECTIVE_DRAWS = 400
#: How far the CDFs from the two halves of the draws may differ.
MAX_DISAGREEMENT = 0.03
FAILURE = (
    f"The full likelihood did not reach an effective sample size of {MIN_EFFECTIVE_DRAWS} and a "
    f"stable CDF in {MAX_DRAWS:,} draws, or in as many as take most of a minute: the events fix "
    "the redshifts far better than the catalogue does. "
    "Use fewer events, a larger sigma_dl or smaller redshift errors."
)

_FIRST_STAGE = 1000  # draws. Each stage has twice as many, so that ten add up to MAX_DRAWS.
_REMEMBERED = 1000  # So many of a stage's best draws are kept, to fit the next proposal to.
_NEGLIGIBLE = 14.0  # e-folds below the best draw, where a million draws weigh less than it does


class GalaxiesToDraw(NamedTuple):
    """Galaxies that may each lie at any of the redshifts `z`."""

    z: Floats
    #: (galaxy, z)
    probability: Floats
    #: The host weight of each galaxy, and the merger rate at each z.
    weight: Floats
    rate: Floats


@dataclass
class _Stage:
    """The sums over the draws from one proposal."""

    grid: Grid
    best: Ints
    best_log_weight: Floats = field(default_factory=lambda: np.empty(0))
    best_log_H0: Floats = field(default_factory=lambda: np.empty(0))
    log_weights: Floats = field(default_factory=lambda: np.empty(0))
    halves: list[Floats] = field(default_factory=list)

    def add(self, drawn: Ints, curves: AnyFloats) -> None:
        peak = curves[:, : len(self.grid)].argmax(axis=1)
        height = curves[np.arange(len(curves)), peak]
        # Most draws of a hard case add nothing to any sum. Enough are kept for a fit.
        floor = max(height.max(), self.best_log_weight.max(initial=-np.inf)) - _NEGLIGIBLE
        matter = np.flatnonzero(height >= min(floor, np.sort(height)[-min(CLIPPED, len(height))]))
        drawn, curves, log_H0 = drawn[:, matter], curves[matter], np.log(self.grid.H0[peak[matter]])
        log_dH0 = np.log(self.grid.dH0).astype(curves.dtype)
        log_weight = log_total((curves[:, : len(self.grid)] + log_dH0).T)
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
        if not self.halves or effective_size(self.log_weights) < MIN_EFFECTIVE_DRAWS:
            return False
        both = self.halves[0][:, : len(self.grid)]
        cdf = np.cumsum(np.exp(both - both.max(axis=1, keepdims=True)) * self.grid.dH0, axis=1)
        return bool(np.ptp(cdf / cdf[:, -1:], axis=0).max() <= MAX_DISAGREEMENT)


def average(
    log_likelihood: Callable[[Floats], AnyFloats],
    galaxies: GalaxiesToDraw,
    grid: Grid,
    rng: np.random.Generator,
    work: Callable[[], float],
) -> tuple[Floats, float]:
    """ln of the mean likelihood, and its effective sample size; NaN if it does not converge.

    `log_likelihood` takes host weights (draw, z) to curves (draw, H0), whose first points are the
    nodes of the `grid`. `work` gives the number of terms that it has summed so far.
    """
    z, probability, weight, rate = galaxies
    placed = probability.any(axis=1)
    probability, weight = (
        probability[placed] / probability[placed].sum(axis=1, keepdims=True),
        weight[placed],
    )
    proposal = Proposal(probability)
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
                curves = log_likelihood(hosts[possible])
                curves += log_weight[possible, None].astype(curves.dtype)
                stage.add(drawn.take(possible, axis=1), curves)
            if stage.converged:
                return log_total(stage.halves[0]) - np.log(count), effective_size(stage.log_weights)
            if work() > MAX_WORK:
                return np.array(np.nan), np.nan
        if stage.halves:
            proposal.refit(z, stage.best, stage.best_log_weight, stage.best_log_H0)
        spent += size
        size *= 2
    return np.array(np.nan), np.nan
