"""The weight of a catalogue's galaxies towards an event, if their redshifts are taken as exact."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numba
import numpy as np

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Bools, Floats, Ints, apply_in_batches
from sirenscale.physics.cosmology import Cosmology
from sirenscale.surveys.scratch import Scratch
from sirenscale.surveys.sorted_galaxies import (
    NODES_PER_MARK,
    Runs,
    SortedGalaxies,
    Weighted,
    collect,
)

# ln D is kept less this value, that at z = 0.07. Single precision is then good to 2e-7.
_MIDDLE = 10.0
# The shares of `splines.shares`, as polynomials with their lowest power first.
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


class DistanceWindows(NamedTuple):
    """For each of some `events`, the nodes from `first` onwards of one `level`.

    The weights at those of the i-th event go into `nodes[starts[i] : stops[i]]`.
    """

    events: Ints
    level: int
    first: Ints
    starts: Ints
    stops: Ints
    nodes: Floats

    def only(self, which: Bools | Ints) -> "DistanceWindows":
        """Those of some of the events, in the same `nodes`."""
        events, level, first, starts, stops, nodes = self
        return DistanceWindows(
            events[which], level, first[which], starts[which], stops[which], nodes
        )


class ExactGalaxies:
    """The depths of the `pieces` are positive redshifts, in increasing order."""

    def __init__(
        self,
        scratch: Scratch,
        name: str,
        order: int,
        pieces: Callable[[], Iterable[Weighted]],
        cosmology: Cosmology,
    ) -> None:
        def depth(z: Floats) -> Floats:
            return np.asarray(np.log(cosmology.scaled_distance(z)) - _MIDDLE)

        def by_distance() -> Iterator[Weighted]:
            for piece in pieces():
                yield piece._replace(depth=apply_in_batches(depth, piece.depth))

        self.sorted = SortedGalaxies(scratch, name, order, by_distance)
        #: The least and the greatest ln D.
        self.span = (self.sorted.depths[0] + _MIDDLE, self.sorted.depths[1] + _MIDDLE)

    def add(self, discs: Discs, windows: DistanceWindows) -> None:
        """Adds Σ weight × sky factor."""
        _add(windows, splines.step(windows.level), _B_SPLINE, self.sorted.runs(), discs)


@numba.njit(cache=True)
def _add(windows: DistanceWindows, step: float, basis: Floats, runs: Runs, discs: Discs) -> None:
    for number, event in enumerate(windows.events):
        own = windows.nodes[windows.starts[number] : windows.stops[number]]
        # Galaxies just outside the window have a share in it, so the window is widened.
        padded = np.zeros(len(own) + 8)
        marks = np.zeros(len(padded) // NODES_PER_MARK + 1, np.bool_)
        origin = (windows.first[number] - 4) * step - _MIDDLE
        collect(padded, marks, origin, step, basis, runs, discs, event)
        for node in range(len(own)):
            own[node] += max(padded[node + 4], 0)  # Rounding can leave a share just below zero.
