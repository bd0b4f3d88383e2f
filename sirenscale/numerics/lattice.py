"""Lagrange interpolation on evenly spaced nodes. Positions are in units of the step."""

from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats, Ints, batches

#: The number of nodes from which `Interpolation` finds each point of a smooth curve.
CURVE_ORDER = 8

Real = TypeVar("Real", bound=np.floating)


@cache
def basis(order: int) -> Floats:
    """Takes the values at `order` nodes to polynomial coefficients, lowest first.

    The polynomial's variable runs from 0 to 1 between the two middle nodes.
    """
    nodes = np.arange(order, dtype=float) - (order // 2 - 1)
    return np.linalg.inv(np.vander(nodes, increasing=True)).astype(float)


def first_node(position: Floats, order: int = 4) -> Ints:
    """The first of the `order` nodes around each position."""
    return np.floor(position).astype(np.intp) - (order // 2 - 1)


def weights(position: Floats, order: int = 4) -> Floats:
    """The interpolation weights of the `order` nodes around each position, as (node, point)."""
    powers = np.empty((order, len(position)))
    powers[0] = 1
    np.subtract(position, np.floor(position), out=powers[1])
    for power in range(2, order):
        np.multiply(powers[power - 1], powers[1], out=powers[power])
    return basis(order).T @ powers


def compact(first: Ints, length: int) -> tuple[Ints, Ints]:
    """Lists the nodes in runs of `length` that begin at each of `first`, and skips all others.

    Returns that list, and the place in it at which each run begins. A wide gap between two points
    then costs nothing.
    """
    low = first.min()
    offset = first - low
    starts = np.zeros(offset.max() + 2 * length, bool)
    starts[length:][offset] = True
    begun = starts.cumsum()
    covered = begun[length:] > begun[:-length]
    return covered.nonzero()[0] + low, (covered.cumsum() - 1).take(offset)


class Interpolation:
    """Takes smooth curves from their values at `nodes` to their values at some positions."""

    def __init__(self, position: Floats) -> None:
        self.position = position
        first, shares = first_node(position, CURVE_ORDER), weights(position, CURVE_ORDER)
        self.nodes = np.arange(first.min(), first.max() + CURVE_ORDER)
        first -= first.min()
        # The matrix is a narrow band. Dense blocks of 96 points along it were fastest in timings.
        self._blocks = []
        for points in batches(len(first), 96):
            low, high = first[points].min(), first[points].max() + CURVE_ORDER
            block = np.zeros((len(first[points]), high - low))
            columns = first[points, None] - low + np.arange(CURVE_ORDER)
            np.put_along_axis(block, columns, shares[:, points].T, axis=1)
            by_size = {size: block.T.astype(f"f{size}", order="C") for size in (4, 8)}
            self._blocks.append((points, slice(low, high), by_size))

    def __call__(self, curves: NDArray[Real]) -> NDArray[Real]:
        """From (..., node) to (..., position), in the curves' own precision."""
        rows = curves.reshape(-1, curves.shape[-1])
        values = np.empty((len(rows), len(self.position)), curves.dtype)
        for points, nodes, by_size in self._blocks:
            np.matmul(rows[:, nodes], by_size[curves.itemsize], out=values[:, points])
        return values.reshape(*curves.shape[:-1], -1)
