"""Resolving posteriors that are known as logarithms on an even grid.

A posterior can be narrower than the grid's step, but its logarithm is smooth. So each one is cut
to where it matters and interpolated, again and again, until the trapezoid rule is good enough.
Positions are in steps from the first node.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sirenscale.physics import lattice
from sirenscale.physics.arrays import Floats, Ints

# The trapezoid rule's cumulative distribution errs by at most this roughness / 12. A Gaussian has
# it at 7 steps to the standard deviation, where the error is 4e-4.
_ROUGH = 0.02
_NEGLIGIBLE = -18.0  # log density, relative to the peak
_FEWEST_NODES = 24  # for the width of a flat posterior
_ORDER = 6  # nodes under each interpolated point; more would ring at the ends of the grid
MARGIN = _ORDER // 2
WHOLE = slice(None)
_ZOOM = 4
_FINEST = float(_ZOOM) ** -8
_BLOCK = 2**19  # numbers handled at once, so that they stay in the processor's cache


def _blocks(rows: int, nodes: int) -> list[slice]:
    size = max(_BLOCK // nodes, 1)
    return [slice(at, at + size) for at in range(0, rows, size)]


def interpolate(log_p: Floats, positions: Floats) -> Floats:
    """Polynomials through the nearest nodes: (..., node) → (..., position).

    Beside a node of zero density the logarithm is not smooth, and the nearest node stands in.
    """
    nodes = log_p.shape[-1]
    order = min(nodes, _ORDER)
    before = order // 2 - 1
    first = np.clip(np.floor(positions).astype(np.intp) - before, 0, nodes - order)
    powers = np.vander(positions - first - before, order, increasing=True)
    weights = (powers @ lattice.basis(order)).astype(log_p.dtype)
    stencil = first[:, None] + np.arange(order)
    flat = log_p.reshape(-1, nodes)
    out = np.empty((len(flat), len(positions)), log_p.dtype)
    for part in _blocks(len(flat), 2 * len(positions)):
        by_node = np.ascontiguousarray(flat[part].T)
        values = np.einsum("pk,pkr->pr", weights, by_node[stencil])
        if np.isinf(by_node).any():
            nearest = by_node[np.rint(positions).astype(np.intp)]
            values = np.where(np.isfinite(values), values, nearest)
        out[part] = values.T
    return out.reshape(*log_p.shape[:-1], len(positions))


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
    return _resolve(log_p, inner, rows, rows, np.zeros(len(rows)), 1.0)


def _resolve(
    log_p: Floats, inner: slice, at: Ints, rows: Ints, start: Floats, step: float
) -> Iterator[Patch]:
    """`log_p[at]` are the posteriors that the caller knows as `rows`."""
    rough = np.zeros(len(rows), bool)
    for part in _blocks(len(rows), log_p.shape[1]):
        p = log_p[at[part], inner]
        peak = p.max(1)
        p -= peak[:, None]
        np.exp(p.clip(2 * _NEGLIGIBLE, 0, out=p), out=p)  # denormal numbers are slow
        total = trapezoid(p)
        # The sum of the squared steps in density, without forming them.
        steps = 2 * (np.vecdot(p, p) - np.vecdot(p[:, 1:], p[:, :-1]))
        rough[part] = steps - p[:, 0] ** 2 - p[:, -1] ** 2 > (_ROUGH * total) ** 2
        rough[part] |= (p.shape[1] < _FEWEST_NODES) & np.isfinite(peak)
        if step <= _FINEST or not rough[part].all():
            yield Patch(rows[part], start[part], step, peak, p, total)
    if step > _FINEST and rough.any():
        yield from _zoom(log_p[at[rough]], inner, rows[rough], start[rough], step)


def _zoom(log_p: Floats, inner: slice, rows: Ints, start: Floats, step: float) -> Iterator[Patch]:
    core, total = log_p[:, inner], log_p.shape[1]
    matters = core > core.max(1, keepdims=True) + _NEGLIGIBLE
    nodes, first = core.shape[1], matters.argmax(1) - 1
    needed = nodes - matters[:, ::-1].argmax(1) + 1 - first
    # Few distinct windows, so that rows go on together. Each is read with its margins.
    widths = np.minimum(2 ** np.ceil(np.log2(needed)), nodes).astype(np.intp)
    left = np.clip(first, 0, nodes - widths)
    reach, begin = np.minimum(widths + 2 * MARGIN, total), left + (inner.start or 0)
    read_from = np.clip(begin - MARGIN, 0, total - reach)
    kinds = widths * (2 * MARGIN + 1) + begin - read_from
    for kind in np.unique(kinds):
        (alike,) = np.nonzero(kinds == kind)
        width, margin = divmod(kind, 2 * MARGIN + 1)
        positions = margin + np.arange((width - 1) * _ZOOM + 1) / _ZOOM
        windows = sliding_window_view(log_p, reach[alike[0]], axis=1)
        for part in _blocks(len(alike), width):
            same = alike[part]
            finer = interpolate(windows[same, read_from[same]], positions)
            moved = start[same] + left[same] * step
            yield from _resolve(finer, WHOLE, np.arange(len(same)), rows[same], moved, step / _ZOOM)
