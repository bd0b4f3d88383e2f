"""Integrals of posteriors that are known as logarithms on an even grid.

A posterior can be narrower than the grid's step, but its logarithm is smooth. So each one is cut
to where it matters and interpolated, again and again, until the trapezoid rule is good enough.
Positions are in steps from the first node.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sirenscale.physics import lattice
from sirenscale.physics.arrays import Floats, Ints

_TOLERANCE = 4e-4  # of the cumulative distribution
_NEGLIGIBLE = -18.0  # log density, relative to the peak
_ZOOM = 4
_DEEPEST = float(_ZOOM) ** -8
_BLOCK = 2**19  # numbers handled at once, so that they stay in the processor's cache


def interpolate(log_p: Floats, positions: Floats) -> Floats:
    """Cubics through the four nearest nodes: (..., node) → (..., position).

    Beside a node of zero density the logarithm is not smooth, and the nearest node stands in.
    """
    nodes = log_p.shape[-1]
    order = min(nodes, 4)
    before = order // 2 - 1
    first = np.clip(np.floor(positions).astype(np.intp) - before, 0, nodes - order)
    powers = np.vander(positions - first - before, order, increasing=True)
    weights = (powers @ lattice.basis(order)).astype(log_p.dtype)
    by_node = np.ascontiguousarray(log_p.reshape(-1, nodes).T)
    values = np.zeros((len(positions), by_node.shape[1]), log_p.dtype)
    with np.errstate(invalid="ignore"):
        for k in range(order):
            term = by_node[first + k]
            term *= weights[:, k, None]
            values += term
    if np.isinf(by_node).any():
        values = np.where(np.isfinite(values), values, by_node[np.rint(positions).astype(np.intp)])
    return np.ascontiguousarray(values.T).reshape(*log_p.shape[:-1], len(positions))


@dataclass(frozen=True)
class Patch:
    """Some posteriors, each on a stretch of grid that holds and resolves it."""

    rows: Ints
    start: Floats  # the position of each row's first node
    step: float
    log_peak: Floats
    density: Floats  # (row, node), relative to the peak

    def locate(self, position: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        """The interval that holds each row's position, how far into it, and its two densities."""
        last = self.density.shape[1] - 1
        place = np.clip((position - self.start) / self.step, 0, last)
        node = np.minimum(place.astype(np.intp), last - 1)
        row = np.arange(len(node))
        return node, place - node, self.density[row, node], self.density[row, node + 1]


def _trapezoid(density: Floats) -> Floats:
    total: Floats = np.einsum("ij->i", density) - (density[:, 0] + density[:, -1]) / 2
    return total


def _resolve(log_p: Floats, rows: Ints, start: Floats, step: float) -> Iterator[Patch]:
    """Patches that together hold each of the finished `rows` once."""
    nodes = log_p.shape[1]
    size = max(_BLOCK // nodes, 1)
    for at in range(0, len(rows), size):
        part = slice(at, at + size)
        peak = log_p[part].max(1)
        with np.errstate(invalid="ignore"):
            relative = log_p[part] - peak[:, None]
        density = np.maximum(relative, 2 * _NEGLIGIBLE)
        np.exp(density, out=density)
        # The trapezoid rule errs by step² · slope / 12.
        slope = np.diff(density)
        error = np.abs(slope, out=slope).max(1) / (12 * _trapezoid(density))
        rough = (error > _TOLERANCE) & (step > _DEEPEST)
        if (ready := ~rough & np.isfinite(peak)).any():
            yield Patch(rows[part][ready], start[part][ready], step, peak[ready], density[ready])
        if rough.any():
            matters = (relative > _NEGLIGIBLE)[rough]
            yield from _zoom(
                log_p[part][rough], matters, rows[part][rough], start[part][rough], step
            )


def _zoom(
    log_p: Floats, matters: Floats, rows: Ints, start: Floats, step: float
) -> Iterator[Patch]:
    nodes = log_p.shape[1]
    first = matters.argmax(1) - 2
    needed = nodes - matters[:, ::-1].argmax(1) + 2 - first
    # Few distinct widths, so that rows go on together.
    widths = np.minimum(2 ** np.ceil(np.log2(needed)), nodes).astype(np.intp)
    for width in np.unique(widths):
        (same,) = np.nonzero(widths == width)
        left = np.clip(first[same], 0, nodes - width)
        windows = np.lib.stride_tricks.sliding_window_view(log_p, width, axis=1)[same, left]
        finer = interpolate(windows, np.arange((width - 1) * _ZOOM + 1) / _ZOOM)
        yield from _resolve(finer, rows[same], start[same] + left * step, step / _ZOOM)


def _patches(log_p: Floats, truth: Floats) -> Iterator[tuple[Patch, Floats]]:
    """The patches of (..., node), each with its rows' true positions; rows count in C order."""
    truth = np.broadcast_to(np.nan_to_num(truth), log_p.shape[:-1]).ravel()
    flat = log_p.reshape(-1, log_p.shape[-1])
    for patch in _resolve(flat, np.arange(len(flat)), np.zeros(len(flat)), 1.0):
        yield patch, truth[patch.rows]


def summarize(log_p: Floats, truth: Floats) -> Floats:
    """ln ∫p, the rank of `truth`, mean, standard deviation and median: (..., node) → (..., 5)."""
    out = np.full((*log_p.shape[:-1], 5), np.nan)
    for patch, position in _patches(log_p, truth):
        p, row = patch.density, np.arange(len(patch.rows))
        cdf = np.cumsum(p, axis=1)  # less half of each end, which is taken off where it is read
        cdf -= p / 2
        first, total = cdf[:, 0], cdf[:, -1] - cdf[:, 0]

        node, into, left, right = patch.locate(position)
        rank = (cdf[row, node] - first + into * (left + (right - left) * into / 2)) / total

        half = first + total / 2
        node = (cdf >= half[:, None]).argmax(1) - 1
        median = node + (half - cdf[row, node]) / (cdf[row, node + 1] - cdf[row, node])

        # About the median, single precision is enough for the moments.
        offset = np.arange(p.shape[1], dtype=p.dtype) - node.astype(p.dtype)[:, None]
        weighted = p * offset
        mean = _trapezoid(weighted) / total
        weighted *= offset
        std = np.sqrt(_trapezoid(weighted) / total - mean**2)
        out.reshape(-1, 5)[patch.rows] = np.column_stack(
            [
                patch.log_peak + np.log(total * patch.step, dtype=float),
                np.clip(rank, 0, 1),
                patch.start + patch.step * (node + mean),
                patch.step * std,
                patch.start + patch.step * median,
            ]
        )
    out[..., 1] += 0 * truth
    return out


def mass_above(log_p: Floats, truth: Floats) -> Floats:
    """The probability where the density exceeds that at `truth`: (..., node) → (...).

    It is the level of the smallest highest-density region that holds the truth.
    """
    out = np.full(log_p.shape[:-1], np.nan)
    for patch, position in _patches(log_p, truth):
        p = patch.density
        _, into, left, right = patch.locate(position)
        floor = (left + (right - left) * into).astype(p.dtype)
        above = p > floor[:, None]
        # The trapezoid rule ends the region halfway along an interval; move each end to its place.
        row, node = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), p.shape[1] - 1)
        low, high = np.sort([p[row, node], p[row, node + 1]], axis=0)
        ends = ((high - floor[row]) / (high - low) * (high + floor[row]) - high) / 2
        mass = _trapezoid(p * above) + np.bincount(row, ends, len(p))
        out.reshape(-1)[patch.rows] = np.clip(mass / _trapezoid(p), 0, 1)
    return np.asarray(out + 0 * truth)
