"""Cutting densities on an even grid down to the stretch, or *window*, that holds their mass.

A density can be far narrower than its grid is long, or even than one step. Its logarithm is still
smooth, so it can be interpolated onto finer nodes, and only the window needs them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.resampling import MARGIN, blocks

#: ln of the density, relative to its peak, below which it is left out. A Gaussian has it at 6σ.
NEGLIGIBLE = -18.0
ALL_NODES = slice(None)


@dataclass(frozen=True)
class DensityWindows:
    """Windows of the same length, each on another density."""

    #: The row of each density, and the position of its window's first node.
    rows: Ints
    start: Ints
    #: The greatest logarithm of each.
    peak: Floats
    #: The number of steps from a window's first node to its last.
    steps: int
    #: The logarithms (row, node), with the neighbouring nodes that interpolation needs.
    log_p: Floats
    #: How many of those neighbours come before the window.
    margin: int


def row_maxima(values: Floats) -> Floats:
    """The greatest value of each row. For short rows NumPy's `argmax` is faster than its `max`."""
    return np.asarray(values[np.arange(len(values)), values.argmax(axis=1)])


def find_windows(log_p: Floats, inner: slice = ALL_NODES) -> Iterator[DensityWindows]:
    """The windows of the densities `log_p` (row, node), in batches that have the same shape.

    The densities lie on the `inner` nodes, and positions count from the first of these. Nodes
    beyond them only serve the interpolation. A row that is NaN, or zero everywhere, gets no window.
    """
    first, last = np.empty((2, len(log_p)), np.intp)
    peak = np.empty(len(log_p), log_p.dtype)
    nodes = log_p[:, inner].shape[1]
    for part in blocks(len(log_p), nodes):
        values = log_p[part, inner]
        peak[part] = row_maxima(values)
        matters = values > peak[part, None] + NEGLIGIBLE
        first[part] = matters.argmax(axis=1) - 1  # with a spare node on either side
        last[part] = nodes - matters[:, ::-1].argmax(axis=1)
    # Widths are powers of two, so that many rows have the same one and can be handled together.
    widths = np.minimum(2 ** np.ceil(np.log2(last + 1 - first)), nodes).astype(np.intp)
    start = np.clip(first, 0, nodes - widths)

    # A window is read with a margin on either side. At an end of the grid both are on one side.
    first = start + (inner.start or 0)
    lengths = np.minimum(widths + 2 * MARGIN, log_p.shape[1])
    read_from = np.clip(first - MARGIN, 0, log_p.shape[1] - lengths)
    margins = first - read_from
    shapes = widths * (2 * MARGIN + 1) + margins  # one number for each pair of width and margin
    usable = np.isfinite(peak)
    for shape in np.unique(shapes[usable]):
        alike = np.flatnonzero(usable & (shapes == shape))
        width, margin, length = (int(each[alike[0]]) for each in (widths, margins, lengths))
        views = sliding_window_view(log_p, length, axis=1)
        for part in blocks(len(alike), width):
            rows = alike[part]
            yield DensityWindows(
                rows, start[rows], peak[rows], width - 1, views[rows, read_from[rows]], margin
            )
