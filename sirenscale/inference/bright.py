"""Dark sirens together with bright ones, whose hosts and their exact redshifts are known.

The two are separate populations, each with its own selection, so their likelihoods multiply.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, Self

import numpy as np

from sirenscale.inference.likelihood import Curves, E, H0Points, Jumps, Likelihood
from sirenscale.numerics.arrays import Bools, Ints


def dark_counts(n_gw: Ints) -> Ints:
    """The values of `n_gw` but 0. If there is no other, one event is drawn and never used."""
    return n_gw[n_gw > 0] if n_gw[-1] else np.ones(1, np.intp)


@dataclass(eq=False)
class Sirens(Generic[E]):
    """Each posterior takes all the `bright` events, and the first `n_dark` of the `dark` ones."""

    #: Their `n_gw` is `dark_counts(n_dark)`.
    dark: E
    bright: E | None
    #: In increasing order. The first may be 0.
    n_dark: Ints
    #: The events of both kinds in each posterior, but at least 1, as grids are sized by it.
    n_gw: Ints = field(init=False)

    def __post_init__(self) -> None:
        self.n_gw = np.maximum(self.n_dark + (self.bright.n_gw[-1] if self.bright else 0), 1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return *self.dark.shape[:2], len(self.n_dark)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return type(self)(self.dark[rows], self.bright[rows] if self.bright else None, self.n_dark)

    def by_threshold(self) -> Iterator[Self]:
        bright = self.bright.by_threshold() if self.bright else iter(())
        for dark in self.dark.by_threshold():
            yield type(self)(dark, next(bright, None), self.n_dark)


@dataclass(frozen=True)
class BothKinds(Likelihood[Sirens[E]]):
    dark: Likelihood[E]
    bright: Likelihood[E]

    def _parts(self, events: Sirens[E]) -> Iterator[tuple[Likelihood[E], E, Bools]]:
        """Each likelihood that has events, with those and with the values of n_gw that use it."""
        if events.n_dark[-1]:
            yield self.dark, events.dark, events.n_dark > 0
        if events.bright:
            yield self.bright, events.bright, np.ones(len(events.n_dark), bool)

    def narrowest_width(self, events: Sirens[E]) -> float:
        widths = [likelihood.narrowest_width(own) for likelihood, own, _ in self._parts(events)]
        return float(sum(width**-2 for width in widths) ** -0.5) if widths else 1.0

    @property
    def needs_grid(self) -> bool:
        return self.dark.needs_grid

    @property
    def has_jumps(self) -> bool:
        return self.dark.has_jumps

    @property
    def jumps_vary(self) -> bool:
        return self.dark.jumps_vary

    def jumps(self, events: Sirens[E]) -> Jumps:
        found = [likelihood.jumps(own) for likelihood, own, _ in self._parts(events)]
        return Jumps(*np.hstack([np.empty((2, 0)), *found]))

    def curves(self, events: Sirens[E], points: H0Points) -> Curves:
        """Without any event, the likelihood is flat."""
        values, ess = np.zeros((*events.shape, len(points.values))), np.full(events.shape, np.inf)
        failures: dict[str, Bools] = {}
        for likelihood, own, used in self._parts(events):
            curves = likelihood.curves(own, points)
            values[:, :, used] += curves.whole()
            if curves.ess is not None:
                ess[:, :, used] = curves.ess
            for reason, where in curves.failures.items():
                failures.setdefault(reason, np.zeros(events.shape, bool))[:, :, used] |= where
        return Curves(values, np.zeros((*events.shape, 1)), failures, ess)
