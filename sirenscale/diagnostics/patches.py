"""Resolving posteriors that are known as logarithms on an even grid.

A posterior can be narrower than the grid's step, but its logarithm is smooth. So each one is cut
to where it matters and interpolated, again and again, until the trapezoid rule is good enough.
Positions are in steps from the first node.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sirenscale.diagnostics.resampling import MARGIN, blocks, resample
from sirenscale.numerics.arrays import Floats, Ints

# The trapezoid rule's cumulative distribution errs by at most this roughness / 12. A Gaussian has
# it at 7 steps to the standard deviation, where the error is 4e-4.
_ROUGH = 0.02
_NEGLIGIBLE = -18.0  # log density, relative to the peak
_FEWEST_NODES = 24  # for the width of a flat posterior
_ZOOM = 4  # each patch's step is this much finer than the last
_FINEST = float(_ZOOM) ** -8
WHOLE = slice(None)


@dataclass(frozen=True)
class Patch:
    """Some posteriors, each on a stretch of grid that holds it."""

    rows: Ints
    start: Floats  # the position of each row's first node
    step: float
    log_peak: Floats
    density: Floats  # (row, node), relative to the peak
    total: Floats  # its integral, in this patch's steps

    def locate(self, position: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """The interval that holds each row's position, how far into it, and its two densities."""
        last = self.density.shape[1] - 1
        place = np.clip((position - self.start) / self.step, 0, last)
        node = np.minimum(place.astype(np.intp), last - 1)
        row = np.arange(len(node))
        return node, place - node, self.density[row, node], self.density[row, node + 1]


def trapezoid(values: Floats, factor: Floats | float = 1) -> Floats:
    """The integral of each row times `factor` (node), at unit steps."""
    weights = np.ones(values.shape[1], values.dtype)
    weights[[0, -1]] = 0.5
    return np.asarray(np.vecdot(values, weights * factor))


def resolve(log_p: Floats, rows: Ints, inner: slice = WHOLE) -> Iterator[Patch]:
    """Ever finer patches of some `rows` of (row, node). The last that holds a row resolves it.

    The posteriors lie on the `inner` nodes, from which positions count. Up to `MARGIN` nodes on
    either side keep the interpolation centred where a new prior cuts through a posterior.
    """
    return _resolve(log_p, inner, at=rows, rows=rows, start=np.zeros(len(rows)), step=1.0)


def _resolve(
    log_p: Floats, inner: slice, at: Ints, rows: Ints, start: Floats, step: float
) -> Iterator[Patch]:
    """`log_p[at]` are the posteriors that the caller knows as `rows`."""
    rough = np.zeros(len(rows), bool)
    for part in blocks(len(rows), log_p.shape[1]):
        p = log_p[at[part], inner]
        peak = p.max(1)
        p -= peak[:, None]
        np.exp(p.clip(2 * _NEGLIGIBLE, 0, out=p), out=p)  # denormal numbers are slow
        patch = Patch(rows[part], start[part], step, peak, p, trapezoid(p))
        rough[part] = _is_rough(patch)
        if step <= _FINEST or not rough[part].all():
            yield patch
    if step > _FINEST and rough.any():
        yield from _zoom(log_p[at[rough]], inner, rows[rough], start[rough], step)


def _is_rough(patch: Patch) -> NDArray[np.bool_]:
    """Which rows need a finer step. The roughness is √Σ(p[i+1] - p[i])² / ∫p."""
    p = patch.density
    # The sum, multiplied out, so that the differences need no array.
    squares = 2 * (np.vecdot(p, p) - np.vecdot(p[:, 1:], p[:, :-1])) - p[:, 0] ** 2 - p[:, -1] ** 2
    too_short = (p.shape[1] < _FEWEST_NODES) & np.isfinite(patch.log_peak)
    return np.asarray((squares > (_ROUGH * patch.total) ** 2) | too_short)


def _windows(log_p: Floats) -> tuple[Ints, Ints]:
    """The first node and the width of a stretch that holds all that matters of each row.

    Widths are powers of two, so that many rows have the same one and go on together.
    """
    nodes = log_p.shape[1]
    matters = log_p > log_p.max(1, keepdims=True) + _NEGLIGIBLE
    first = matters.argmax(1) - 1  # with a spare node on either side
    last = nodes - matters[:, ::-1].argmax(1)
    widths = np.minimum(2 ** np.ceil(np.log2(last + 1 - first)), nodes).astype(np.intp)
    return np.clip(first, 0, nodes - widths), widths


def _zoom(log_p: Floats, inner: slice, rows: Ints, start: Floats, step: float) -> Iterator[Patch]:
    """Resolve each row on its window, at a step that is `_ZOOM` times finer."""
    first, widths = _windows(log_p[:, inner])
    start, first = start + first * step, first + (inner.start or 0)
    # A window is read with a margin on either side. At an end of the grid both are on one side.
    lengths = np.minimum(widths + 2 * MARGIN, log_p.shape[1])
    read_from = np.clip(first - MARGIN, 0, log_p.shape[1] - lengths)
    margins = first - read_from
    shapes = widths * (2 * MARGIN + 1) + margins  # one number for each pair of width and margin
    for shape in np.unique(shapes):
        (alike,) = np.nonzero(shapes == shape)
        width, margin, length = widths[alike[0]], margins[alike[0]], lengths[alike[0]]
        positions = margin + np.arange((width - 1) * _ZOOM + 1) / _ZOOM
        windows = sliding_window_view(log_p, length, axis=1)
        for part in blocks(len(alike), width):
            some = alike[part]
            finer = resample(windows[some, read_from[some]], positions)
            at = np.arange(len(some))
            yield from _resolve(finer, WHOLE, at, rows[some], start[some], step / _ZOOM)
