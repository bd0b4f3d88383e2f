"""The likelihood of H0 for an observing run.

    L(H0) = Π_i N_i(H0) / Σ_j w_j P_det(z_j, H0)

Every event is first computed on a lattice that suits its SNR. That is enough unless it has few
possible hosts or lies far in the tail of a wrong model. So each curve comes with an estimate of its
error, and an event whose error is large where the posterior lies is computed again more finely.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sirenscale.inference.likelihood import Curves, H0Points, Likelihood
from sirenscale.inference.marginal import marginalised
from sirenscale.inference.observing_run.event_kernels import DEVIATIONS, LOUDEST, first_levels
from sirenscale.inference.observing_run.events import RunEvents
from sirenscale.inference.observing_run.numerator import EventCurves, Population
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Bools, Floats, Ints, batches, group_by
from sirenscale.numerics.lattice import Interpolation
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.snr_detector import SnrDetector

FAILURE = (
    "The likelihood is zero at every H0: an event has no possible host, or none at the H0 that the "
    "other events allow. The analysis excludes true hosts, by its completeness, hosts, z_max or "
    "masses."
)

# Of an event's estimated error in ln N, averaged over the posterior. With this, the largest error
# of a CDF in 400 random cases like those of the tests was 3e-4.
_TOLERANCE = 3e-4
_BATCH_NODES = 2**21  # of ln D, which bounds the memory of one call of the compiled loops
#: With ranges, realizations share their nodes up to so many events. Their sums at one node then
#: take about as long as its tables.
EVENTS_TOGETHER = 1000


def likelihood_of(
    analysis: Analysis, population: Callable[[Analysis], Population]
) -> Likelihood[RunEvents]:
    """`population` gives the mergers that the analysis expects, with its ranges fixed."""
    detector = analysis.snr_detector
    assert detector is not None
    return marginalised(
        analysis, lambda fixed: RunLikelihood(detector, lambda: population(fixed)), EVENTS_TOGETHER
    )


@dataclass(frozen=True)
class RunLikelihood(Likelihood[RunEvents]):
    detector: SnrDetector
    #: It is asked for only when it is needed, because a range has many and each is large.
    population: Callable[[], Population]

    def narrowest_width(self, events: RunEvents) -> float:
        """That of events whose hosts are known, rounded down so that many batches share a grid."""
        snr = np.minimum(events.observed.snr, LOUDEST)
        width = self.detector.distance_error(np.sqrt(np.max(np.vecdot(snr, snr))))
        return float(2 ** (np.floor(2 * np.log2(width)) / 2))

    def curves(self, events: RunEvents, points: H0Points) -> Curves:
        """The `points` decide where each posterior lies, and so which events are refined."""
        total = _Total(events, self.population(), points)
        numbers = np.arange(events.flat.snr.size)
        for level, members in group_by(first_levels(events.flat.snr, self.detector)).items():
            total.add(numbers[members], level, 0)
        while total.refine():
            pass
        failed = total.failed()
        failures = {FAILURE: failed} if failed.any() else {}
        return Curves(total.values, np.zeros((*events.shape, 1)), failures)


class _Try(NamedTuple):
    """The curves of some events, all at one level."""

    numbers: Ints
    level: int
    refinement: int
    curves: EventCurves

    def without(self, dropped: Ints) -> "_Try":
        kept = np.delete(np.arange(len(self.numbers)), dropped)
        curves = EventCurves(*(values[kept] for values in self.curves))
        return self._replace(numbers=self.numbers[kept], curves=curves)

    @property
    def is_last(self) -> bool:
        return self.refinement + 1 == len(DEVIATIONS)


class _Total:
    """ln L as (realization, threshold, n_gw, H0), while its events are added and replaced."""

    def __init__(self, events: RunEvents, population: Population, points: H0Points) -> None:
        self._events, self._population, self._points = events, population, points
        self._tries: list[_Try] = []
        selection = np.array(
            [population.selection.log_detected(each, points) for each in events.thresholds.tolist()]
        )
        self.values = np.empty((*events.shape, len(points.values)))
        self.values[...] = (population.log_unit - selection[:, None]) * events.n_gw[:, None]
        # The stretch of H0 that each point stands for. The points need not be in order.
        order, self._widths = points.values.argsort(), np.empty(len(points.values))
        padded = np.pad(points.values[order], 1, "edge")
        self._widths[order] = padded[2:] - padded[:-2] + 1e-12

    def _interpolation(self, level: int) -> Interpolation:
        return self._points.interpolation(splines.step(level))

    def add(self, numbers: Ints, level: int, refinement: int) -> None:
        """Computes the events with these increasing `numbers`, and adds them."""
        events, population = self._events, self._population
        nodes, (lowest, highest) = self._interpolation(level).nodes, population.host_nodes(level)
        extent = (int(nodes[0]) - highest, int(nodes[-1]) - lowest)
        size = _BATCH_NODES // (highest - lowest + len(nodes)) if refinement else len(numbers)
        for part in batches(len(numbers), max(size, 1)):
            some = numbers[part]
            kernels = events.kernels(some, population.detector, level, refinement, extent)
            curves = population.curves(kernels, events.discs, some, level, refinement, nodes)
            self._accumulate(some, curves.log_values, level)
            self._tries.append(_Try(some, level, refinement, curves))

    def _accumulate(self, numbers: Ints, curves: Floats, level: int) -> None:
        """Adds each curve (event, node) to its event's posterior, and to those of larger n_gw."""
        shells = len(self._events.n_gw)
        cell, shell = np.divmod(self._events.row_of(numbers), shells)
        cells, cell = np.unique(cell, return_inverse=True)
        starts = (cell * shells + shell).searchsorted(np.arange(len(cells) * shells + 1))
        members = csr_array((np.ones(len(numbers)), np.arange(len(numbers)), starts))
        summed = (members @ curves).reshape(len(cells), shells, -1).cumsum(axis=1)
        self.values.reshape(-1, *self.values.shape[2:])[cells] += self._interpolation(level)(summed)

    def _probabilities(self) -> Floats:
        """The probability that each posterior gives to the stretch around each point."""
        mass = np.exp((self.values - self.values.max(axis=-1, keepdims=True)).clip(-80))
        mass *= self._widths
        return np.asarray(mass / mass.sum(axis=-1, keepdims=True))

    def _matters(self, errors: Floats, level: int, rows: Ints, probability: Floats) -> Ints:
        """Which `errors` (event, node) pass the tolerance, under the probability of their rows."""
        suspects = np.flatnonzero(errors.max(axis=1) > _TOLERANCE)
        if not len(suspects):
            return suspects
        interpolation = self._interpolation(level)
        nearest = np.rint(interpolation.position).astype(np.intp) - interpolation.nodes[0]
        used, row = np.unique(rows[suspects], return_inverse=True)
        at_nodes = np.bincount(
            np.add.outer(errors.shape[1] * np.arange(len(used)), nearest).ravel(),
            probability.reshape(-1, len(nearest))[used].ravel(),
            errors.shape[1] * len(used),
        ).reshape(len(used), -1)
        return np.asarray(suspects[np.vecdot(errors[suspects], at_nodes[row]) > _TOLERANCE])

    def refine(self) -> bool:
        """Replaces the events whose errors matter with finer tries, and says if there were any."""
        # An event counts in its first posterior, and in those of all larger n_gw.
        probability = np.maximum.accumulate(self._probabilities()[:, :, ::-1], axis=2)[:, :, ::-1]
        tries, self._tries, refined = self._tries, [], False
        for each in tries:
            rows = self._events.row_of(each.numbers)
            doubted = self._matters(each.curves.errors, each.level, rows, probability)
            if len(doubted) and not each.is_last:
                numbers = each.numbers[doubted]
                self._accumulate(numbers, -each.curves.log_values[doubted], each.level)
                self.add(numbers, each.level + 1, each.refinement + 1)
                each, refined = each.without(doubted), True
            self._tries.append(each)
        return refined

    def failed(self) -> Bools:
        """Where a mere bound carries the posterior: the true term is zero, or too small to hold."""
        failed, shells = np.zeros(self._events.shape, bool), len(self._events.n_gw)
        for each in (each for each in self._tries if each.is_last):
            first, probability = self._events.row_of(each.numbers), self._probabilities()
            for later in range(shells):
                rows = np.minimum(first + later, first // shells * shells + shells - 1)
                matters = self._matters(each.curves.floor_share, each.level, rows, probability)
                failed.ravel()[rows[matters]] = True
        return failed
