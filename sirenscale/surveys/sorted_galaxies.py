"""The analyst's galaxies, sorted by their place on the sky so that an event finds its own."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.footprint import FINEST_ORDER, Directions, shift_to
from sirenscale.surveys.scratch import Arrays, Scratch

# A galaxy's three numbers lie together, so that reading it from disk touches one page.
_RECORD = np.dtype([("depth", np.float32), ("weight", np.float32), ("direction", np.int32)])

#: `collect` marks where it has added weight, with one mark for so many nodes.
NODES_PER_MARK = 16


class Weighted(NamedTuple):
    """A piece of a catalogue. `depth` is any coordinate along the line of sight."""

    depth: Floats
    weight: Floats
    direction: Directions


class Runs(NamedTuple):
    """Galaxies in runs. A run is those of one piece in one cell, which is a pixel of `order`."""

    order: int
    galaxies: NDArray[Any]
    #: The cell of each run, which increases within a piece.
    cells: NDArray[np.int32]
    #: Run i has the galaxies from starts[i] up to starts[i + 1].
    starts: Ints
    #: Piece i has the runs from pieces[i] up to pieces[i + 1].
    pieces: Ints
    #: Weights are kept as shares of their piece's greatest, which is this.
    scales: Floats


class SortedGalaxies:
    """Sorts each of the `pieces` by cell. Within a cell, its galaxies keep their order."""

    def __init__(
        self, scratch: Scratch, name: str, order: int, pieces: Callable[[], Iterable[Weighted]]
    ) -> None:
        self.name, self.order = name, order
        self._arrays = scratch(name, lambda: _sorted(pieces(), order))
        arrays = self._arrays
        self.heaviest = float(arrays["scales"].max(initial=0))
        self.depths = (arrays["depths"].min(initial=np.inf), arrays["depths"].max(initial=-np.inf))

    def __len__(self) -> int:
        return len(self._arrays["galaxies"])

    def occupied_cells(self) -> Ints:
        return np.flatnonzero(np.bincount(self._arrays["cells"]))

    def runs(self) -> Runs:
        arrays = self._arrays
        return Runs(self.order, *(arrays[name] for name in Runs._fields[1:]))


def _sorted(pieces: Iterable[Weighted], order: int) -> Iterator[Arrays]:
    rows = runs = 0
    yield {"galaxies": np.empty(0, _RECORD), "cells": np.empty(0, np.int32)}
    yield {"starts": np.array([0]), "pieces": np.array([0])}
    yield {"scales": np.empty(0), "depths": np.empty(0)}
    for depth, weight, direction in pieces:
        if not weight.all():
            depth, weight, direction = depth[weight > 0], weight[weight > 0], direction[weight > 0]
        if len(depth):
            counts, heaviest = np.bincount(direction >> shift_to(order)), weight.max()
            galaxies, starts = np.empty(len(depth), _RECORD), np.cumsum(counts) - counts
            _place(galaxies, depth, weight / heaviest, direction.astype(np.int32), starts, order)
            cells = np.flatnonzero(counts).astype(np.int32)
            yield {"galaxies": galaxies, "cells": cells, "starts": rows + np.cumsum(counts[cells])}
            rows, runs = rows + len(galaxies), runs + len(cells)
            yield {"pieces": np.array([runs]), "scales": np.array([heaviest])}
            yield {"depths": np.array([depth.min(), depth.max()])}


@numba.njit(cache=True)
def _place(
    galaxies: NDArray[Any],
    depth: Floats,
    weight: Floats,
    direction: Directions,
    next_row: Ints,
    order: int,
) -> None:
    """A counting sort by cell."""
    for row in range(len(depth)):
        cell = direction[row] >> 2 * (FINEST_ORDER - order)
        galaxy = galaxies[next_row[cell]]
        galaxy["depth"], galaxy["weight"] = depth[row], weight[row]
        galaxy["direction"] = direction[row]
        next_row[cell] += 1


@numba.njit(cache=True, fastmath=True)
def collect(
    nodes: Floats,
    marks: NDArray[np.bool_],
    origin: float,
    step: float,
    basis: Floats,
    runs: Runs,
    discs: Discs,
    event: int,
) -> None:
    """Shares weight × sky factor among the four nodes around each galaxy in an event's disc.

    Node i lies at the depth `origin` + i × `step`. Column j of `basis` holds the share of the j-th
    of the four nodes, as a cubic in the galaxy's place between the middle two. Galaxies within
    1.5 steps of either end of `nodes`, or beyond, are left out. If there are any such, each run
    must be in order of depth.
    """
    disc = slice(discs.starts[event], discs.starts[event + 1])
    pixels, factors = _in_order(discs.pixels[disc], discs.factor[disc])
    # Either a pixel holds one or more cells, or a cell holds several pixels.
    finer = 2 * max(discs.order[event] - runs.order, 0)
    coarser = 2 * max(runs.order - discs.order[event], 0)
    shift = 2 * (FINEST_ORDER - discs.order[event])
    nearest, farthest = origin + 1.5 * step, origin + (len(nodes) - 2.5) * step
    last = 0
    while last < len(pixels):
        first = last
        while last < len(pixels) and pixels[last] >> finer == pixels[first] >> finer:
            last += 1
        first_cell = pixels[first] >> finer << coarser
        for piece, scale in enumerate(runs.scales):
            run, stop = runs.pieces[piece], runs.pieces[piece + 1]
            run += np.searchsorted(runs.cells[run:stop], first_cell)
            while run < stop and runs.cells[run] < first_cell + (1 << coarser):
                galaxies = runs.galaxies[runs.starts[run] : runs.starts[run + 1]]
                run += 1
                for row in range(np.searchsorted(galaxies["depth"], nearest), len(galaxies)):
                    galaxy = galaxies[row]
                    if galaxy["depth"] > farthest:
                        break
                    pixel, place, count = galaxy["direction"] >> shift, first, last - first
                    while count > 1:  # a binary search with no branch to mispredict
                        place += (count >> 1) * (pixels[place + (count >> 1)] <= pixel)
                        count -= count >> 1
                    if pixels[place] != pixel:
                        continue
                    weight = galaxy["weight"] * factors[place] * scale
                    position = (galaxy["depth"] - origin) / step
                    node = int(position) - 1
                    t = position - node - 1
                    marks[node // NODES_PER_MARK] = marks[(node + 3) // NODES_PER_MARK] = True
                    for j in range(4):
                        share = basis[0, j] + t * (
                            basis[1, j] + t * (basis[2, j] + t * basis[3, j])
                        )
                        nodes[node + j] += weight * share


@numba.njit(cache=True)
def _in_order(pixels: Ints, factors: Floats) -> tuple[Ints, Floats]:
    """A disc has about a hundred pixels at most, and `numpy.argsort` takes seconds to compile."""
    sorted_pixels, sorted_factors = np.empty_like(pixels), np.empty_like(factors)
    for entry in range(len(pixels)):
        place = 0
        for other in range(len(pixels)):
            place += pixels[other] < pixels[entry]
        sorted_pixels[place], sorted_factors[place] = pixels[entry], factors[entry]
    return sorted_pixels, sorted_factors
