"""Interpolating the logarithms of densities that are known on an even grid.

Positions are counted in steps from the first node. Each point is read from a polynomial through
the nearest nodes, its *stencil*. `lattice.interpolate` does the same for curves that are known
well past both ends. These densities stop at the ends of their grid, so there the stencil moves
inward.
"""

from collections.abc import Iterator

import numpy as np

from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import Floats, batches

_ORDER = 6  # nodes in a stencil; with more, the polynomial would oscillate at the ends of the grid
#: The number of nodes that a centred stencil needs on either side of its point.
MARGIN = _ORDER // 2
_BLOCK = 2**19  # numbers handled at once, so that they stay in the processor's cache


def blocks(rows: int, nodes: int) -> Iterator[slice]:
    """Cuts `rows` of `nodes` numbers each into pieces that fit the cache."""
    return batches(rows, max(_BLOCK // nodes, 1))


def resample(log_p: Floats, positions: Floats) -> Floats:
    """The logarithms `log_p` at other `positions`: (..., node) → (..., position).

    Beside a node of zero density the logarithm is not smooth, so the nearest node's value is used.
    """
    from scipy.sparse import csr_array

    nodes = log_p.shape[-1]
    order = min(nodes, _ORDER)
    before = order // 2 - 1  # nodes of a stencil to the left of its middle interval
    first = np.clip(np.floor(positions).astype(np.intp) - before, 0, nodes - order)
    powers = np.vander(positions - first - before, order, increasing=True)
    weights = (powers @ lattice.basis(order)).astype(log_p.dtype)
    stencils = first[:, None] + np.arange(order)
    starts = order * np.arange(len(positions) + 1)
    matrix = csr_array((weights.ravel(), stencils.ravel(), starts), (len(positions), nodes))

    flat = log_p.reshape(-1, nodes)
    out = np.empty((len(flat), len(positions)), log_p.dtype)
    for part in blocks(len(flat), 2 * len(positions)):
        by_node = np.ascontiguousarray(flat[part].T)
        values = matrix @ by_node
        if np.isinf(by_node).any():
            nearest = by_node[np.rint(positions).astype(np.intp)]
            values = np.where(np.isfinite(values), values, nearest)
        out[part] = values.T
    return out.reshape(*log_p.shape[:-1], len(positions))
