"""Integrating the exponential of the polynomial that stands for ln L.

Far from its nodes a polynomial can rise to a false peak. Its last terms are then large. Where their
magnitudes add up to more than 1, ln L is therefore lowered by twice the excess.
"""

from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from sirenscale.numerics.arrays import Bools, Floats, Ints, batches
from sirenscale.numerics.quadrature import gauss_nodes, gauss_weights
from sirenscale.numerics.sparse_polynomial import SparsePolynomial, contract

_BATCH_VALUES = 2**16  # of the dense grid at one time, which then stay in the processor's cache
_LEAST_COLUMNS = 8  # With fewer at a time, the products of matrices are slow.


class IntegralColumns(NamedTuple):
    """Some of the points of H0, and ln of the weight of each in an integral over H0."""

    numbers: Ints
    log_weights: Floats


class Integral(NamedTuple):
    """The first axis of each array is that of the posteriors."""

    #: ln ∫ L over the parameters at each column, and ln of the integral of that over H0.
    curves: Floats
    log_evidence: Floats
    #: For each parameter, its Gauss-Legendre points and its normalised marginal density there.
    points: list[Floats]
    densities: list[Floats]
    #: Each parameter's standard deviation if H0 and the other parameters are held fixed.
    widths: Floats
    #: (posterior, degrees, ...): the mean magnitude of each term under the posterior.
    term_sizes: Floats

    def masses(self, parameter: int) -> Floats:
        """The probability that each of a parameter's `points` stands for."""
        mass = self.densities[parameter] * gauss_rule(self.points[parameter].shape[1])[1]
        return np.asarray(mass / mass.sum(axis=1, keepdims=True))

    def cdfs(self, columns: IntegralColumns) -> Floats:
        """The CDF of H0, followed by that of each parameter."""
        of_H0 = np.exp(self.curves + columns.log_weights - self.log_evidence[:, None])
        masses = [of_H0, *map(self.masses, range(len(self.points)))]
        return np.hstack([own.cumsum(axis=1) for own in masses])


@cache
def gauss_rule(count: int) -> tuple[Floats, Floats]:
    """The points and weights of Gauss-Legendre quadrature from 0 to 1."""
    ends = np.array([0.0, 1.0])
    return gauss_nodes(ends, count), gauss_weights(ends, count)


def integrate(
    polynomial: SparsePolynomial,
    rows: Ints,
    columns: IntegralColumns,
    windows: Floats,
    counts: list[int],
    *,
    with_sizes: bool,
) -> Integral:
    """Over the `windows` (row, parameter, end), with `counts` points along the parameters."""
    size = max(1, _BATCH_VALUES // (prod(counts) * len(columns.numbers)))
    is_last = polynomial.last_terms()[..., None]
    parts = [
        _integrate(polynomial, is_last, rows[some], columns, windows[some], counts, with_sizes)
        for some in batches(len(rows), size)
    ]
    return Integral(
        *(
            [np.concatenate(own) for own in zip(*field, strict=True)]  # type: ignore[arg-type]
            if isinstance(field[0], list)
            else np.concatenate(field)
            for field in zip(*parts, strict=True)
        )
    )


def _integrate(
    polynomial: SparsePolynomial,
    is_last: Bools,
    rows: Ints,
    columns: IntegralColumns,
    windows: Floats,
    counts: list[int],
    with_sizes: bool,
) -> Integral:
    lengths, axes = np.diff(windows), range(len(counts))
    points = [windows[:, a, :1] + lengths[:, a] * gauss_rule(counts[a])[0] for a in axes]
    weights = [(lengths[:, a] * gauss_rule(counts[a])[1])[:, None] for a in axes]
    coefficients = polynomial.coefficients(rows, columns.numbers)
    bases = [polynomial.basis(a, points[a], coefficients.shape[a + 1] - 1) for a in axes]

    # The sums to take at each column: each parameter's density, and each term's mean magnitude.
    sums: list[list[Floats | None]] = [
        [None if a == kept else weights[a] for a in axes] for kept in axes
    ]
    if with_sizes:
        sums.append([np.abs(bases[a].mT) * weights[a] for a in axes])
    tops, parts = [], []
    size = max(_LEAST_COLUMNS, _BATCH_VALUES // (prod(counts) * len(rows)))
    for some in batches(len(columns.numbers), size):
        values = _lowered(np.ascontiguousarray(coefficients[..., some]), is_last, bases)
        flat = values.reshape(len(rows), prod(counts), -1)
        tops.append(flat.max(axis=1))
        flat -= tops[-1][:, None]
        np.exp(np.maximum(values, -60, out=values), out=values)  # Underflow is slow.
        parts.append([contract(values, matrices) for matrices in sums])
    top = np.concatenate(tops, axis=-1)
    found = [np.concatenate(own, axis=-1) for own in zip(*parts, strict=True)]

    marginals = [found[a].reshape(len(rows), counts[a], -1) for a in axes]
    total = (weights[0] @ marginals[0])[:, 0]
    curves = top + np.log(total)
    log_mass = curves + columns.log_weights
    peak = log_mass.max(axis=1, keepdims=True)
    mass = np.exp(log_mass - peak)
    evidence = mass.sum(axis=1, keepdims=True)
    share = mass / evidence / total
    densities = [np.vecdot(own, share[:, None]) for own in marginals]

    sizes = np.empty((len(rows), 0))
    if with_sizes:
        share = np.expand_dims(share, tuple(a + 1 for a in axes))
        sizes = np.vecdot(found[-1] * np.abs(coefficients), share)
    masses = [weights[a][:, 0] * densities[a] for a in axes]
    means = [np.vecdot(points[a], masses[a]) for a in axes]
    spreads = np.sqrt([np.vecdot((points[a] - means[a][:, None]) ** 2, masses[a]) for a in axes])
    at_peak = coefficients[np.arange(len(rows)), ..., log_mass.argmax(axis=1), None]
    widths = _widths(polynomial, at_peak, means, lengths[..., 0] / 50)
    widths = np.minimum(widths, spreads.T + 1e-12)  # Against a prior's edge, ln L may be straight.
    return Integral(curves, (peak + np.log(evidence))[:, 0], points, densities, widths, sizes)


def evaluate(polynomial: SparsePolynomial, row: int, columns: Ints, points: list[Floats]) -> Floats:
    """ln L of one posterior at all combinations of `points`, as (parameter, ..., column)."""
    bases = [polynomial.basis(a, points[a][None], k) for a, k in enumerate(polynomial.degrees)]
    coefficients = polynomial.coefficients(np.array([row]), columns)
    return np.asarray(_lowered(coefficients, polynomial.last_terms()[..., None], bases)[0])


def _lowered(coefficients: Floats, is_last: Bools, bases: list[Floats]) -> Floats:
    """The polynomial, lowered where its last terms are large."""
    values = contract(coefficients, bases)
    doubt = contract(2 * np.abs(coefficients) * is_last, [np.abs(own) for own in bases])
    values -= np.maximum(doubt, 2, out=doubt)
    values += 2
    return values


def _widths(
    polynomial: SparsePolynomial, coefficients: Floats, means: list[Floats], steps: Floats
) -> Floats:
    """From the second differences of ln L around the `means`."""
    bases = [
        polynomial.basis(a, mean[:, None] + steps[:, a, None] * [-1, 0, 1], degrees - 1)
        for a, (mean, degrees) in enumerate(zip(means, coefficients.shape[1:-1], strict=True))
    ]
    bends = [
        contract(
            coefficients,
            [np.diff(own, 2, axis=1) if a == bent else own[:, 1:2] for a, own in enumerate(bases)],
        ).ravel()
        for bent in range(len(means))
    ]
    return np.asarray(steps / np.sqrt(np.maximum(-np.transpose(bends), 1e-12)))
