"""Lagrange interpolation on evenly spaced nodes. Positions are in units of the step."""

from functools import cache, lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sirenscale.numerics.arrays import AnyFloats, Floats, Ints, batches

#: Nodes under each point of a smooth curve that `interpolate` reads.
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
    """Those of the `order` nodes around each position, as (node, point)."""
    powers = np.empty((order, len(position)))
    powers[0] = 1
    np.subtract(position, np.floor(position), out=powers[1])
    for power in range(2, order):
        np.multiply(powers[power - 1], powers[1], out=powers[power])
    return basis(order).T @ powers


def compact(first: Ints, length: int) -> tuple[Ints, Ints]:
    """The nodes that runs of `length` from each of `first` cover, and where each run starts there.

    Leaving out the other nodes keeps the cost of a gap between the points at nothing.
    """
    low = first.min()
    offset = first - low
    starts = np.zeros(offset.max() + 2 * length, bool)
    starts[length:][offset] = True
    begun = starts.cumsum()
    covered = begun[length:] > begun[:-length]
    return covered.nonzero()[0] + low, (covered.cumsum() - 1).take(offset)


def curve_nodes(position: Floats) -> Ints:
    """The nodes at which `interpolate` needs a curve to give it at `position`."""
    low, high = np.floor([position.min(), position.max()]).astype(np.intp)
    return np.arange(low - (CURVE_ORDER // 2 - 1), high + CURVE_ORDER // 2 + 1)


def interpolate(curves: NDArray[Real], position: Floats) -> NDArray[Real]:
    """Curves (..., node) on `curve_nodes(position)`, at `position`, in their own precision."""
    rows = curves.reshape(-1, curves.shape[-1])
    values = np.empty((len(rows), len(position)), curves.dtype)
    for points, nodes, band in _bands(position.tobytes(), curves.dtype):
        np.matmul(rows[:, nodes], band, out=values[:, points])
    return values.reshape(*curves.shape[:-1], -1)


@lru_cache(maxsize=8)
def _bands(positions: bytes, dtype: DTypeLike) -> list[tuple[slice, slice, AnyFloats]]:
    """The interpolation matrix, as small dense blocks along its band."""
    position = np.frombuffer(positions)
    first, shares = first_node(position, CURVE_ORDER), weights(position, CURVE_ORDER)
    first -= first.min()
    bands = []
    for points in batches(len(first), 96):
        low, high = first[points].min(), first[points].max() + CURVE_ORDER
        block = np.zeros((len(first[points]), high - low), dtype)
        columns = first[points, None] - low + np.arange(CURVE_ORDER)
        np.put_along_axis(block, columns, shares[:, points].T, axis=1)
        bands.append((points, slice(low, high), block.T.copy()))
    return bands
