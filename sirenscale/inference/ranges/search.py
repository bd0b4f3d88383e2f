"""Choosing the nodes at which ln L is computed, until its polynomial is good where it matters.

A few fixed nodes span the prior, and show roughly where the posterior lies. Each later coordinate
is put where the posterior is high and the earlier ones are far away (a weighted Leja sequence). So
the nodes close in on a narrow posterior, and more events do not need more of them.
"""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from sirenscale.inference.posterior.grid import Grid
from sirenscale.inference.ranges.integral import Integral, IntegralColumns, integrate
from sirenscale.inference.ranges.windows import Windows
from sirenscale.numerics.arrays import Bools, Floats, Ints
from sirenscale.numerics.sparse_polynomial import Degrees, SparsePolynomial

#: For one, two and three ranges, the most nodes of one search.
MAX_NODES = (20, 200, 600)

# The coordinates of the first nodes, which are the same for all posteriors.
_FIRST = (0.5, 0.125, 0.875, 0.3125, 0.6875)
# A search ends when each term that could come next is expected to have a smaller mean magnitude
# than this, under the posterior. `benchmarks/ranges.py` measures the error that is left in a CDF.
_TOLERANCE = 4e-4
# With several ranges there are many last terms. If together they move a CDF by less than this, they
# average out, as the likelihood's own small errors do. Otherwise each must be far smaller.
_JOINT_CHANGE, _STRICT_TOLERANCE = 2e-3, 1e-4
# What a term is expected to be of the one before it: at least, and where there is nothing to go by.
_LEAST_RATIO, _FIRST_RATIO = 0.05, 0.3
# The most of a posterior that may lie beyond the outer nodes, where the polynomial is untested.
_MOST_BEYOND = 0.04
# Beyond this degree it is quicker to cut the prior in two.
_MAX_DEGREE = 19
# The power of the posterior density that draws new coordinates toward its peak.
_LEJA_POWER = 0.6
_MAX_MOVES = 12  # of the windows, between one round of nodes and the next


class Solved(NamedTuple):
    """Some posteriors whose polynomial is good enough. It is valid until the search goes on."""

    posteriors: Ints
    #: Their rows in the `polynomial`, and their windows (row, parameter, end).
    polynomial: SparsePolynomial
    rows: Ints
    windows: Floats
    #: The points along each parameter that an accurate integral needs.
    counts: list[int]
    #: (posterior, node): ln ∫ L dH0 at each node, in the order in which they were computed.
    evidence: Floats


class NodeSearch:
    """For some `posteriors` that share their nodes. Each leaves the search when it is solved.

    `log_likelihood` takes a node and the numbers of some posteriors to ln L (posterior, H0). The
    first points of H0 are those of the `grid`. The search stays in a `box` (parameter, end).
    """

    def __init__(
        self,
        log_likelihood: Callable[[Floats, Ints], Floats],
        posteriors: Ints,
        box: Floats,
        grid: Grid,
    ) -> None:
        dimensions = len(box)
        self._log_likelihood, self._dimensions = log_likelihood, dimensions
        self._log_dH0 = np.log(grid.dH0)
        #: Those that are not yet solved.
        self.posteriors = posteriors
        self._windows = Windows.filling(box, len(posteriors))
        #: For each, whether the last terms together still move a CDF. `_locate` sets it.
        self._adds_up = np.zeros(len(posteriors), bool)
        self._nodes: list[Floats] = []
        #: (posterior, node): ln ∫ L dH0, and the greatest share of that which one point of H0 has.
        self._evidence, self._sharpness = np.empty((2, len(posteriors), 0))
        self._polynomial = SparsePolynomial(box[:, :1] + np.diff(box) * _FIRST)
        self._add(_up_to_total(len(_FIRST) - 1, dimensions))

    def keep(self, rows: Bools) -> None:
        """Goes on with only these of the `posteriors`."""
        self.posteriors, self._windows = self.posteriors[rows], self._windows[rows]
        self._evidence, self._sharpness = self._evidence[rows], self._sharpness[rows]
        self._polynomial.keep(rows)

    def solutions(self) -> Iterator[Solved]:
        """Ends when all are solved, or when the nodes are used up."""
        integral, settled = self._locate()
        if self._dimensions > 1 and self._windows.joint_volume() < 0.5:
            self._start_again(integral)
            integral, settled = self._locate()
        while True:
            wanted = self._wanted(integral)
            solved = settled & ~np.any(list(wanted.values()), axis=0)
            if solved.any():
                rows, windows = np.flatnonzero(solved), self._windows[solved]
                counts = windows.counts(self._polynomial.degrees, final=True)
                evidence = self._evidence[rows]
                yield Solved(
                    self.posteriors[rows], self._polynomial, rows, windows.ends, counts, evidence
                )
            unsolved = ~solved
            lacking = self._polynomial.lacking(
                degrees for degrees, who in wanted.items() if who.any() or not settled.all()
            )
            self.keep(unsolved)
            too_many = len(self._nodes) + len(lacking) > MAX_NODES[self._dimensions - 1]
            if solved.all() or not lacking or too_many or np.max(lacking) > _MAX_DEGREE:
                return
            self._extend(lacking, integral, unsolved)
            integral, settled = self._locate()

    def halves(self) -> Iterator[tuple[Ints, Floats]]:
        """Cuts the box across its highest degree. Each half comes with the unsolved posteriors
        that may reach into it. The cut is near their best nodes, where a corner would matter."""
        axis = int(self._polynomial.degrees.argmax())
        low, high = self._windows.ends[:, axis].T
        best = np.array(self._nodes)[self._evidence.argmax(axis=1), axis]
        margin = (high.max() - low.min()) / 10
        cut = np.clip(np.median(best), low.min() + margin, high.max() - margin)
        # The windows of a polynomial that has not converged may be too narrow, so they are tripled.
        for end, inside in ((1, 2 * low - high < cut), (0, 2 * high - low > cut)):
            half = self._windows.box.copy()
            half[axis, end] = cut
            if inside.any():
                yield self.posteriors[inside], half

    def _add(self, terms: list[Degrees]) -> None:
        found = []
        for degrees in terms:
            self._nodes.append(self._polynomial.node(degrees))
            values = self._log_likelihood(self._nodes[-1], self.posteriors)
            self._polynomial.add(degrees, values)
            log_mass = values[:, : len(self._log_dH0)] + self._log_dH0
            top = log_mass.max(axis=1)
            total = np.exp(np.maximum(log_mass - top[:, None], -60, dtype=np.float32)).sum(axis=1)
            found.append((top + np.log(total), 1 / total))
        evidence, sharpness = np.transpose(found, (1, 2, 0))
        self._evidence = np.hstack([self._evidence, evidence])
        self._sharpness = np.hstack([self._sharpness, sharpness])

    def _locate(self) -> tuple[Integral, Bools]:
        """Moves the windows onto the posteriors, and says which of them have come to rest."""
        rows = np.arange(len(self.posteriors))
        # One point for each standard deviation of H0 is enough here. That of a Gaussian, counted
        # in points, is 0.4 over the share of its highest point.
        stride = max(1, int(0.4 / self._sharpness[rows, self._evidence.argmax(axis=1)].max()))
        numbers = np.arange(0, len(self._log_dH0), stride)
        columns = IntegralColumns(numbers, self._log_dH0[numbers] + np.log(stride))
        for _ in range(_MAX_MOVES):
            ends = self._windows.ends
            counts = self._windows.counts(self._polynomial.degrees, final=False)
            integral = integrate(self._polynomial, rows, columns, ends, counts, with_sizes=True)
            self._windows, moved = self._windows.around(
                integral, np.array(self._nodes), self._evidence
            )
            if not moved.any():
                break
        self._adds_up = np.zeros(len(rows), bool)
        if self._dimensions > 1:
            earlier = self._polynomial.without_last_terms()
            before = integrate(earlier, rows, columns, ends, counts, with_sizes=False)
            change = np.abs(integral.cdfs(columns) - before.cdfs(columns)).max(axis=1)
            self._adds_up = change > _JOINT_CHANGE
        return integral, ~moved & self._windows.resolvable()

    def _wanted(self, integral: Integral) -> dict[Degrees, Bools]:
        """For each term that could be added next, the posteriors that need it."""
        terms, sizes = self._polynomial.terms, np.moveaxis(integral.term_sizes, 0, -1)
        wanted: dict[Degrees, Bools] = {}
        for degrees, axis in product(terms, range(self._dimensions)):
            if (higher := _moved(degrees, axis, 1)) not in terms:
                last = [sizes[_moved(degrees, axis, -k)] for k in range(min(degrees[axis] + 1, 3))]
                # A term changes sign along each parameter, and a marginal averages that out.
                averaged = _TOLERANCE * prod(k + 1 for k in sorted(higher)[:-1])
                tolerance = np.where(self._adds_up, _STRICT_TOLERANCE, averaged)
                wanted[higher] = wanted.get(higher, False) | ~(_next_size(last) <= tolerance)
        for axis, degree in enumerate(self._polynomial.degrees.tolist()):
            points, nodes = integral.points[axis], self._polynomial.coordinates[axis]
            beyond = (points < min(nodes)) | (points > max(nodes))
            higher = _moved((0,) * self._dimensions, axis, degree + 1)
            wanted[higher] |= np.vecdot(integral.masses(axis), beyond) > _MOST_BEYOND
        return wanted

    def _start_again(self, integral: Integral) -> None:
        """Begins a polynomial whose first node lies in the posterior.

        Its terms of low degree in one parameter are computed at the first coordinates of the
        others. If those lay far from the posterior, many more terms would be needed.
        """
        coordinates = []
        for axis, points in enumerate(integral.points):
            mass = integral.masses(axis)
            mean = np.average(points, weights=mass)
            spread = np.sqrt(np.average((points - mean) ** 2, weights=mass))
            coordinates.append([_rounded(mean, max(spread / 2, 1e-6))])
        self._polynomial = SparsePolynomial(coordinates)
        everyone = np.ones(len(self.posteriors), bool)
        self._extend(_up_to_total(2, self._dimensions), integral, everyone)

    def _extend(self, terms: list[Degrees], integral: Integral, rows: Bools) -> None:
        """Adds the `terms`, with new coordinates that serve these `rows` of the `integral`."""
        for axis, degree in enumerate(np.max(terms, axis=0)):
            coordinates = self._polynomial.coordinates[axis]
            points, density = integral.points[axis][rows], integral.densities[axis][rows]
            log_weight = _LEJA_POWER * np.log(density / density.max(axis=1)[:, None] + 1e-300)
            points, log_weight = _refined(points), _refined(log_weight).ravel()
            while len(coordinates) <= degree:
                gaps = np.abs(points.reshape(-1, 1) - coordinates) + 1e-300
                # At a false peak, coordinates would otherwise pile up until rounding spoils them.
                least = np.ptp(points, axis=1).repeat(points.shape[1]) / (2 * degree**2 + 8)
                crowded = gaps.min(axis=1) < least
                best = np.argmax(log_weight + np.log(gaps).sum(axis=1) - 1e6 * crowded)
                coordinates.append(_rounded(points.flat[best], gaps[best].min() / 4))
        self._add(terms)


def _next_size(last: list[Floats]) -> Floats:
    """Extrapolates the sizes of the `last` terms along a parameter, of which the latest is first.

    Any one of them may be small by accident, so the slower of two decays is taken.
    """
    if len(last) < 3:
        return _FIRST_RATIO * last[0]
    ratio = np.maximum(last[0] / (last[1] + 1e-300), last[1] / (last[2] + 1e-300))
    ratio = ratio.clip(_LEAST_RATIO, 0.7)
    return np.asarray(ratio * np.maximum(last[0], ratio * last[1]))


def _refined(values: Floats) -> Floats:
    """Each row, with two more values on the straight line between each pair of neighbours."""
    between = values[:, :-1, None] + np.diff(values)[..., None] * [0, 1 / 3, 2 / 3]
    return np.column_stack([between.reshape(len(values), -1), values[:, -1]])


def _rounded(value: float, within: float) -> float:
    """A multiple of a power of ½ nearby. Many searches then meet the same nodes, and the tables
    that were made for a node serve them all."""
    step = 2.0 ** min(np.floor(np.log2(2 * within)), 0)
    return float(step * np.rint(value / step))


def _up_to_total(degree: int, dimensions: int) -> list[Degrees]:
    return [own for own in product(range(degree + 1), repeat=dimensions) if sum(own) <= degree]


def _moved(degrees: Degrees, axis: int, by: int) -> Degrees:
    return (*degrees[:axis], degrees[axis] + by, *degrees[axis + 1 :])
