"""What `Inference` asks of a likelihood of H0."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from sirenscale.inference.posterior.grid import Grid
from sirenscale.numerics.arrays import AnyFloats, Bools, Floats, Ints
from sirenscale.numerics.lattice import Interpolation


class EventSets(Protocol):
    """The events of many posteriors. What one event is, only its likelihood knows."""

    #: The numbers of events that are analysed, in increasing order.
    n_gw: Ints

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the posteriors: (realization, threshold, n_gw)."""

    def __getitem__(self, rows: Ints | slice) -> Self:
        """The events of some realizations."""

    def by_threshold(self) -> Iterator[Self]:
        """The events of one threshold after another."""


#: Smaller jumps of ln L are not worth a cut in the grid, as their errors average out.
SMALLEST_JUMP = 0.02

E = TypeVar("E", bound=EventSets)


@dataclass(frozen=True, eq=False)
class H0Points:
    """The values of H0 at which a likelihood is wanted. Many analyses share one such object."""

    values: Floats
    #: If there is a grid, its nodes are the first of the `values`.
    grid: Grid | None = None
    _interpolations: dict[float, Interpolation] = field(default_factory=dict, init=False)

    def interpolation(self, step: float) -> Interpolation:
        """Takes a curve from the nodes H0 = exp(`step` × whole number) to these points."""
        if step not in self._interpolations:
            self._interpolations[step] = Interpolation(np.log(self.values) / step)
        return self._interpolations[step]


@lru_cache(maxsize=4)
def with_grid(points: H0Points, grid: Grid) -> H0Points:
    """The nodes of the `grid`, and after them the `points`."""
    return H0Points(np.append(grid.H0, points.values), grid)


@dataclass(frozen=True)
class Curves:
    """ln L at some points of H0, as the sum of `values` and `level`.

    With its level kept apart, the peak of a curve is exact enough in single precision.
    """

    #: (realization, threshold, n_gw, H0)
    values: AnyFloats
    #: (realization, threshold, n_gw, 1)
    level: Floats
    #: For each reason why a posterior cannot be computed, the posteriors (realization, threshold,
    #: n_gw) to which it applies. Their `values` mean nothing.
    failures: Mapping[str, Bools] = field(default_factory=dict)
    #: The effective sample size of each curve, if it is an average over random draws.
    ess: Floats | None = None
    #: (realization, threshold, n_gw, range, number): the posterior of each parameter that was
    #: marginalised, in the form of `ranges.densities`.
    densities: Floats | None = None

    def whole(self) -> Floats:
        return np.asarray(self.values + self.level)

    def failed(self) -> Bools:
        """Which posteriors failed, for any reason."""
        return np.asarray(
            np.any([np.zeros(self.level.shape[:3], bool), *self.failures.values()], 0)
        )


class Jumps(NamedTuple):
    """The values of H0 at which ln L drops at once, and the size of each drop."""

    H0: Floats
    size: Floats


class Likelihood(ABC, Generic[E]):
    """ln L(H0) + const under one analysis, for events of the type `E`."""

    @abstractmethod
    def curves(self, events: E, points: H0Points) -> Curves:
        """The likelihood of each set of events at the `points`."""

    @abstractmethod
    def narrowest_width(self, events: E) -> float:
        """The least standard deviation of ln H0 to expect. It sizes the first grid."""

    @property
    def needs_grid(self) -> bool:
        """Whether `curves` needs points with a grid, on which it tests its own convergence."""
        return False

    @property
    def has_jumps(self) -> bool:
        """Whether ln L has jumps, so that its grid must be cut at each."""
        return False

    @property
    def jumps_vary(self) -> bool:
        """Whether the jumps differ from one realization to the next."""
        return False

    def jumps(self, events: E) -> Jumps:
        """The jumps above `SMALLEST_JUMP`, for one threshold and if they vary one realization."""
        return Jumps(np.empty(0), np.empty(0))
