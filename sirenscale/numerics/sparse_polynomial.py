"""Polynomials of several variables that grow by one node at a time (sparse-grid interpolation)."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod

import numpy as np

from sirenscale.numerics.arrays import Bools, Floats, Ints

#: The degree of a term in each variable. It also names the node that was added with the term.
Degrees = tuple[int, ...]


class SparsePolynomial:
    """Interpolates a table (row, column) of functions that all share their nodes.

    Each variable has a list of coordinates, and the node (i, j) lies at the i-th of the first list
    and the j-th of the second. The terms are in Newton's form: each is zero at all earlier nodes.
    So a new node changes no other term, and the size of its own term is the error that the
    polynomial had before.
    """

    def __init__(self, coordinates: Iterable[Iterable[float]]) -> None:
        #: The caller appends to these lists before it adds a term of a higher degree.
        self.coordinates = [list(own) for own in coordinates]
        self.terms: dict[Degrees, Floats] = {}

    @property
    def degrees(self) -> Ints:
        """The highest degree in each variable."""
        return np.asarray(np.max(list(self.terms), axis=0))

    def node(self, degrees: Degrees) -> Floats:
        return np.array([own[k] for own, k in zip(self.coordinates, degrees, strict=True)])

    def basis(self, variable: int, x: Floats, degree: int) -> Floats:
        """The factors (..., degree + 1) at `x`. The k-th is 1 at the k-th coordinate."""
        nodes = np.array(self.coordinates[variable][: degree + 1])
        factors = np.ones((*x.shape, degree + 1))
        np.cumprod(x[..., None] - nodes[:-1], axis=-1, out=factors[..., 1:])
        earlier = np.tri(degree + 1, k=-1, dtype=bool)
        return np.asarray(factors / np.prod(nodes[:, None] - nodes, axis=1, where=earlier))

    def lacking(self, wanted: Iterable[Degrees]) -> list[Degrees]:
        """The terms to add, in this order, so that it has the `wanted` ones and all below them."""
        below = {own for degrees in wanted for own in _up_to(degrees)}
        return sorted(below - self.terms.keys())

    def last_terms(self) -> Bools:
        """For all degrees up to its highest: whether some term just above that one is lacking."""
        has = np.zeros(self.degrees + 2, bool)
        has[tuple(np.transpose(list(self.terms)))] = True
        is_last = has & ~np.all([np.roll(has, -1, axis) for axis in range(has.ndim)], axis=0)
        return np.asarray(is_last[(slice(-1),) * has.ndim])

    def without_last_terms(self) -> "SparsePolynomial":
        earlier, is_last = SparsePolynomial(self.coordinates), self.last_terms()
        earlier.terms = {own: term for own, term in self.terms.items() if not is_last[own]}
        return earlier

    def add(self, degrees: Degrees, values: Floats) -> None:
        """Makes it pass through the `values` at this node. It must have all lower terms."""
        node = self.node(degrees)
        factors = [self.basis(variable, node[variable], k) for variable, k in enumerate(degrees)]
        term = values.astype(float)
        for lower in _up_to(degrees)[:-1]:
            term -= prod(own[k] for own, k in zip(factors, lower, strict=True)) * self.terms[lower]
        self.terms[degrees] = term

    def keep(self, rows: Bools) -> None:
        """Forgets the other rows."""
        self.terms = {degrees: term[rows] for degrees, term in self.terms.items()}

    def coefficients(self, rows: Ints, columns: Ints) -> Floats:
        """As (row, degree of the first variable, ..., column), with 0 for the terms it lacks."""
        table = np.zeros((len(rows), *self.degrees + 1, len(columns)))
        by_term = np.moveaxis(table, 0, -2)
        for degrees, term in self.terms.items():
            by_term[degrees] = term.take(rows, axis=0).take(columns, axis=1)
        return table


def _up_to(degrees: Degrees) -> list[Degrees]:
    return list(product(*(range(k + 1) for k in degrees)))


def contract(table: Floats, matrices: Sequence[Floats | None]) -> Floats:
    """Multiplies each middle axis of `table` (row, ..., column) by its matrix (row, new, old).

    An axis whose matrix is None stays as it is.
    """
    for axis, matrix in enumerate(matrices, 1):
        if matrix is not None:
            shape = table.shape
            stacked = table.reshape(len(table), prod(shape[1:axis]), shape[axis], -1)
            table = (matrix[:, None] @ stacked).reshape(*shape[:axis], -1, *shape[axis + 1 :])
    return table
