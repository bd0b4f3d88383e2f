"""A catalogue's weight, binned once by pixel and distance.

An event's weight is then a sum over the few dozen rows of its pixels, however many galaxies those
hold. There is a table for each HEALPix order and each level of `numerics.splines`, as far as they
fit in memory. An event that needs a finer one is near or well localised, so it has few galaxies,
and reads those.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Ints, Singles, batches
from sirenscale.physics.footprint import Footprint
from sirenscale.surveys.exact_galaxies import DistanceWindows
from sirenscale.surveys.scratch import Arrays, Scratch
from sirenscale.surveys.sorted_galaxies import SortedGalaxies

#: The finest level that has tables. At a threshold of 12, one event in 10,000 needs a finer one.
FINEST_LEVEL = 5
# The levels up to this one serve 97% of events at a threshold of 12, and have a table for the
# smallest pixels. Each finer level stops one order earlier, so that its tables are half as large.
_COMMON_LEVEL = 2
# The smallest pixels, the cells, hold at least this many galaxies on average. With four times as
# many, the few events that read galaxies took a sixth of an O5 run's time.
_GALAXIES_IN_CELL = 60
# The tables of so many cells take about 0.6 GB. They are the whole sky's at order 7.
_MOST_CELLS, _FINEST_CELLS = 200_000, 8
# A small catalogue gets cells with fewer galaxies, as long as its tables stay under 30 MB.
_FEW_CELLS, _FEW_GALAXIES = 8_192, 8
#: Smaller weights are dropped, because arithmetic below 1e-38 is very slow in single precision.
NEGLIGIBLE = 1e-30
_BATCH_NODES = 2**21
# An event that reads galaxies may bring 2 MB of each piece into memory, which is freed after each
# batch of events. This keeps that to about 0.5 GB.
_GALAXIES_TIMES_EVENTS = 500_000_000


def cell_order(galaxies: float, footprint: Footprint) -> int:
    """The order of the smallest pixels that are worth a table."""
    cells = max(
        min(galaxies / _GALAXIES_IN_CELL, _MOST_CELLS), min(galaxies / _FEW_GALAXIES, _FEW_CELLS), 1
    )
    return int(np.clip(np.log2(cells / (12 * footprint.sky_fraction)) // 2, 0, _FINEST_CELLS))


class CatalogGalaxies(Protocol):
    """Galaxies that can be read one by one."""

    sorted: SortedGalaxies
    #: The least and the greatest ln D.
    span: tuple[float, float]

    def add(self, discs: Discs, windows: DistanceWindows) -> None:
        """Adds Σ weight × sky factor."""


def nodes_over(span: tuple[float, float], level: int) -> tuple[int, int]:
    """The first node and the number of nodes that can get a share of hosts within `span`."""
    first, last = (int(x // splines.step(level)) for x in span)
    return first - 2, last - first + 6


class PixelTables:
    def __init__(self, scratch: Scratch, name: str, galaxies: CatalogGalaxies) -> None:
        self.span, self._galaxies = galaxies.span, galaxies
        # Single precision has a narrow range, so the tables count in units of the heaviest galaxy.
        self._unit = galaxies.sorted.heaviest
        cells, order = galaxies.sorted.occupied_cells(), galaxies.sorted.order
        #: For each order, the pixels that have a row.
        self._pixels = [np.unique(cells >> 2 * (order - each)) for each in range(order + 1)]
        self._events_at_once = max(_GALAXIES_TIMES_EVENTS // len(galaxies.sorted), 1)
        self._tables = scratch(f"{name}, in tables", self._binned)

    def _finest_order(self, level: int) -> int:
        if level > FINEST_LEVEL:
            return -1
        return max(len(self._pixels) - 1 - max(level - _COMMON_LEVEL, 0), 0)

    def _binned(self) -> Iterator[Arrays]:
        """Each level's tables, with the rows of the finest order first."""
        for level in range(FINEST_LEVEL, _COMMON_LEVEL - 1, -1):
            finest = self._read(self._finest_order(level), level)
            yield from self._merged(finest, level)
        for level in range(_COMMON_LEVEL - 1, -1, -1):
            finest = self._coarsened(finest, level)
            yield from self._merged(finest, level)

    def _read(self, order: int, level: int) -> Singles:
        """The table (pixel, node), from the galaxies themselves."""
        first, length = nodes_over(self.span, level)
        table = np.empty((len(self._pixels[order]), length), np.float32)
        for rows in batches(len(table), max(_BATCH_NODES // length, 1)):
            pixels = self._pixels[order][rows]
            each, nodes = np.arange(len(pixels) + 1), np.zeros(len(pixels) * length)
            discs = Discs(np.full(len(pixels), order), each, pixels, np.ones(len(pixels)))
            firsts, starts = np.full(len(pixels), first), each * length
            self._galaxies.add(
                discs, DistanceWindows(each[:-1], level, firsts, starts[:-1], starts[1:], nodes)
            )
            nodes /= self._unit
            table[rows] = np.where(nodes > NEGLIGIBLE, nodes, 0).reshape(-1, length)
        return table

    def _coarsened(self, finer: Singles, level: int) -> Singles:
        """The table of `level` from that of the next, since a B-spline is a sum of five finer."""
        first, length = nodes_over(self.span, level)
        before = nodes_over(self.span, level + 1)[0] - 2 * first
        table = np.empty((len(finer), length), np.float32)
        for rows in batches(len(table), max(_BATCH_NODES // length, 1)):
            padded = np.pad(finer[rows], ((0, 0), (before, 8)))
            smoothed = correlate1d(padded, np.array([1, 4, 6, 4, 1]) / 8, mode="constant")
            table[rows] = smoothed[:, : 2 * length : 2]
        return table

    def _merged(self, table: Singles, level: int) -> Iterator[Arrays]:
        """A level's finest table, and those of the lower orders that follow from it."""
        for order in range(self._finest_order(level), -1, -1):
            yield {str(level): table.ravel()}
            parents = self._pixels[order] >> 2
            table = _sum_rows(table, np.cumsum(np.diff(parents, prepend=parents[0]) > 0))

    @cached_property
    def _rows(self) -> NDArray[np.int32]:
        """For each pixel of one order after another: its row, counted back from a level's end.

        A pixel without galaxies has 0.
        """
        rows, after = [], 0
        for order, pixels in enumerate(self._pixels):
            rows.append(np.zeros(12 * 4**order, np.int32))
            after += len(pixels)
            rows[-1][pixels] = after - np.arange(len(pixels))
        return np.concatenate(rows)

    def add(self, discs: Discs, windows: DistanceWindows) -> None:
        """Adds Σ weight × sky factor."""
        tabled = discs.order[windows.events] <= self._finest_order(windows.level)
        if tabled.any():
            first, length = nodes_over(self.span, windows.level)
            table = self._tables[str(windows.level)].reshape(-1, length)
            _add_rows(windows.only(tabled), table, self._unit, first, self._rows, discs)
        others = np.flatnonzero(~tabled)
        for some in batches(len(others), self._events_at_once):
            self._galaxies.add(discs, windows.only(others[some]))


@numba.njit(cache=True)
def _sum_rows(table: Singles, group: Ints) -> Singles:
    """Adds up the rows of each group. `numpy.add.reduceat` is slow along the first axis."""
    sums = np.zeros((group[-1] + 1, table.shape[1]), np.float32)
    for row in range(len(table)):
        for node in range(table.shape[1]):
            sums[group[row], node] += table[row, node]
    return sums


@numba.njit(cache=True, fastmath=True)
def _add_rows(
    windows: DistanceWindows,
    table: Singles,
    unit: float,
    first: int,
    rows: NDArray[np.int32],
    discs: Discs,
) -> None:
    for number, event in enumerate(windows.events):
        own = windows.nodes[windows.starts[number] : windows.stops[number]]
        offset = windows.first[number] - first
        start, stop = max(offset, 0), min(offset + len(own), table.shape[1])
        if start >= stop:
            continue
        sums = np.zeros(stop - start, np.float32)
        lower_orders = 4 * (4 ** discs.order[event] - 1)
        for entry in range(discs.starts[event], discs.starts[event + 1]):
            from_end = rows[lower_orders + discs.pixels[entry]]
            if from_end:
                row = table[len(table) - from_end, start:stop]
                factor = np.float32(discs.factor[entry])
                for node in range(len(sums)):
                    sums[node] += factor * row[node]
        for node in range(len(sums)):
            own[start - offset + node] += unit * sums[node]
