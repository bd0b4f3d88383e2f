"""Summarising posteriors of which only the stored points are left.

The logarithm of each is interpolated onto a `SmoothGrid` that spans its window, and is then
integrated by `summarise`, just as in a run. Positions are counted in stored steps.
"""

from functools import cache

import numpy as np

from sirenscale.inference.posterior.grid import BLOCK, MAX_INTERVALS, SmoothGrid
from sirenscale.inference.posterior.summaries import summarise
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.resampling import blocks, resample
from sirenscale.numerics.windows import (
    ALL_NODES,
    NEGLIGIBLE,
    DensityWindows,
    find_windows,
    row_maxima,
)

#: What `summarise_stored` returns along its last axis.
STORED_SUMMARIES = ("log_evidence", "rank", "mean", "std", "median")

# A `SmoothGrid` is even in the logarithm. From this number to the next it is even to 1% in the
# number too, so one such grid can be stretched over any window.
_ORIGIN = 100.0
# A drop to zero counts as this bend, which gives 64 nodes to a step and so places it well enough.
_BEND_OF_A_DROP = 1024
_NODES_PER_WIDTH = 2  # as in `SmoothGrid.resolving`


def summarise_stored(log_p: Floats, truth: Floats, inner: slice = ALL_NODES) -> Floats:
    """The `STORED_SUMMARIES` of posteriors on an even grid: (..., node) → (..., summary).

    The prior covers the `inner` nodes, and all positions count from the first of these. Nodes
    beyond them only serve the interpolation. An unfinished posterior gives NaN throughout, and a
    `truth` that is NaN leaves only `log_evidence`.
    """
    truths = np.broadcast_to(truth, log_p.shape[:-1]).ravel()
    found = np.full((len(truths), len(STORED_SUMMARIES)), np.nan)
    for windows in find_windows(log_p.reshape(-1, log_p.shape[-1]), inner):
        found[windows.rows] = _summarise_windows(windows, np.nan_to_num(truths[windows.rows]))
    found[np.isnan(truths), 1:] = np.nan
    return found.reshape(*log_p.shape[:-1], -1)


def _summarise_windows(windows: DensityWindows, truth: Floats) -> Floats:
    """Gives each posterior the grid that it seems to need, and a finer one where that fails."""
    found = np.empty((len(truth), len(STORED_SUMMARIES)))
    truth_on_grid = _ORIGIN + ((truth - windows.start) / windows.steps).clip(0, 1)
    intervals = _intervals_needed(windows)
    while intervals.any():  # it is set to 0 for a posterior that is done
        grid = _grid(int(intervals[intervals > 0].min()))
        positions = windows.margin + windows.steps * (grid.H0 - _ORIGIN)
        due = np.flatnonzero(intervals == grid.intervals)
        for part in blocks(len(due), len(grid)):
            rows = due[part]
            summary = summarise(resample(windows.log_p[rows], positions), grid, truth_on_grid[rows])
            start, steps = windows.start[rows], windows.steps
            found[rows] = np.column_stack(
                [
                    summary.log_evidence + np.log(steps),
                    summary.rank,
                    start + steps * (summary.mean - _ORIGIN),
                    steps * summary.std,
                    start + steps * (summary.median - _ORIGIN),
                ]
            )
            done = summary.resolved | (grid.intervals >= MAX_INTERVALS)
            intervals[rows] = np.where(done, 0, 4 * grid.intervals)
    return found


def _intervals_needed(windows: DensityWindows) -> Ints:
    """How many intervals resolve the sharpest bend of each posterior, as a power of two.

    The second difference of a Gaussian's logarithm is -1 / width², which gives the width of the
    narrowest peak, even if that is not the highest.
    """
    log_p = windows.log_p[:, windows.margin : windows.margin + windows.steps + 1]
    with np.errstate(invalid="ignore"):
        bend = np.diff(log_p, 2)
    bend[~(log_p[:, 1:-1] > windows.peak[:, None] + NEGLIGIBLE / 2)] = 0
    # Next to a node of zero density the bend is infinite.
    sharpest = np.nan_to_num(row_maxima(np.negative(bend, out=bend)), posinf=_BEND_OF_A_DROP).clip(
        0
    )
    needed = np.clip(_NODES_PER_WIDTH * windows.steps * np.sqrt(sharpest), 2 * BLOCK, MAX_INTERVALS)
    return np.asarray(2 ** np.ceil(np.log2(needed)), np.intp)


@cache
def _grid(intervals: int) -> SmoothGrid:
    return SmoothGrid(_ORIGIN, _ORIGIN + 1, intervals)
