"""The weight of a catalogue's galaxies towards an event, if their redshifts are uncertain.

As for one line of sight, the galaxies are first shared out among closely spaced observed redshifts,
the bins. Each bin's weight is then spread over ln D by the posterior of its redshift.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import csr_array, vstack

from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics import lattice, splines
from sirenscale.numerics.arrays import Floats, Ints, Singles
from sirenscale.numerics.panels import Panels
from sirenscale.numerics.quadrature import gauss_nodes, gauss_weights
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.redshift_posteriors import RedshiftModel, RedshiftPosteriors
from sirenscale.surveys.exact_galaxies import DistanceWindows
from sirenscale.surveys.pixel_tables import FINEST_LEVEL, NEGLIGIBLE
from sirenscale.surveys.scratch import Arrays, Scratch
from sirenscale.surveys.smooth_hosts import NEAREST_HOST, panel_edges
from sirenscale.surveys.sorted_galaxies import (
    NODES_PER_MARK,
    Runs,
    SortedGalaxies,
    Weighted,
    collect,
)

# A bin is numbered group × _GROUP + node, so that the bins of one group follow one another.
_GROUP = 2**40


class Posteriors(NamedTuple):
    """Each bin's posterior times the merger rate, shared out among the nodes of a level.

    After the bins comes a row for each class of luminosity, with the posterior of an outlier.
    """

    #: Row i has the values from starts[i] up to starts[i + 1], at the nodes from first[i] onwards.
    first: Ints
    starts: Ints
    values: Singles
    #: The factor on all values, as an array of one number.
    unit: Floats
    #: For each row: the probability that its galaxies are outliers, and the row of their posterior.
    outlier_share: Floats
    outlier_row: Ints


@dataclass(frozen=True, eq=False)
class UncertainRedshifts:
    """What an analysis assumes of its hosts' redshifts."""

    model: RedshiftModel
    rate: Callable[[Floats], Floats]
    z_max: float
    #: It gives the distance to each redshift.
    cosmology: Cosmology


class SpreadGalaxies:
    """`pieces` gives galaxies whose depths are observed redshifts, and each galaxy's class."""

    def __init__(
        self,
        scratch: Scratch,
        name: str,
        order: int,
        pieces: Callable[[], Iterable[tuple[Weighted, Ints | None]]],
        assumed: UncertainRedshifts,
    ) -> None:
        self._assumed, self._pieces = assumed, pieces
        self._bins = np.array(scratch(f"{name}, bins", self._used_bins)["bins"])
        self.sorted = SortedGalaxies(scratch, name, order, self._by_bin)
        self._levels = scratch(f"{name}, posteriors", self._tabled_posteriors)
        #: The least and the greatest ln D.
        self.span = (float(self._levels["span"][0]), float(self._levels["span"][1]))

    def _located(self) -> Iterator[tuple[Weighted, Ints]]:
        """Each piece with the bin below each galaxy. Its depths are their places past that bin."""
        for piece, classes in self._pieces():
            position, group = self._assumed.model.locate(piece.depth, classes)
            node = np.floor(position)
            bins = node.astype(np.intp) + (0 if group is None else group * _GROUP)
            yield piece._replace(depth=position - node), bins

    def _used_bins(self) -> Iterator[Arrays]:
        below = np.empty(0, np.intp)
        for _, bins in self._located():
            below = np.union1d(below, bins)
        yield {"bins": np.unique(np.add.outer(below, np.arange(-1, 3)))}

    def _by_bin(self) -> Iterator[Weighted]:
        for piece, bins in self._located():
            yield piece._replace(depth=self._bins.searchsorted(bins) + piece.depth)

    @cached_property
    def _posteriors(self) -> tuple[RedshiftPosteriors, Ints]:
        """They are in order of observed redshift. The second array puts them in the bins' order."""
        group, node = np.divmod(self._bins + _GROUP // 2, _GROUP)
        by_redshift = np.argsort(node, stable=True)
        nodes, groups = node[by_redshift] - _GROUP // 2, group[by_redshift]
        return self._assumed.model.posteriors(nodes, groups), np.argsort(by_redshift)

    @cached_property
    def _breaks(self) -> Floats:
        """Redshifts so close together that three Gauss nodes between them integrate a posterior."""
        model, posteriors = self._assumed.model, self._posteriors[0]
        low, high = posteriors.z_range
        # A wide posterior reaches down to z = 0, but has nothing of weight there.
        low = max(low, min(NEAREST_HOST, model.error.width(np.array([NEAREST_HOST])).item() / 10))
        high = min(high, self._assumed.z_max)
        if high <= low:
            return np.array([low, low])
        return Panels.spanning(low, high, lambda z: model.scale(z) / 2.5, posteriors.breaks).edges

    def _tabled_posteriors(self) -> Iterator[Arrays]:
        if not len(self.sorted):
            yield {"span": np.array([np.inf, -np.inf])}
            return
        yield {"span": np.log(self._assumed.cosmology.scaled_distance(self._breaks[[0, -1]]))}
        for level, shared in enumerate(self._shared_out(self._breaks, range(FINEST_LEVEL + 1))):
            yield {f"{key} {level}": values for key, values in shared._asdict().items()}

    def _shared_out(self, breaks: Floats, levels: range) -> Iterator[Posteriors]:
        """The posteriors between the first and the last of `breaks`, at each of some levels."""
        (posteriors, as_bins), cosmology = self._posteriors, self._assumed.cosmology
        edges = panel_edges(breaks, levels[-1], cosmology)
        z = gauss_nodes(edges, 3)
        weight, x = (
            gauss_weights(edges, 3) * self._assumed.rate(z),
            np.log(cosmology.scaled_distance(z)),
        )
        if_outlier = posteriors.if_outlier(z)
        density = vstack([posteriors.if_ordinary(z)[as_bins], csr_array(if_outlier)], "csr")
        no_outliers = np.zeros(len(if_outlier), np.intp)
        share = np.append(posteriors.outlier_share[as_bins], no_outliers)
        row = np.append(posteriors.classes[as_bins], no_outliers) + len(as_bins)
        for level in levels:
            first, shares = splines.shares(x / splines.step(level))
            lowest = int(first.min(initial=0))
            columns = np.add.outer(first - lowest, np.arange(4)).ravel()
            onto_nodes = csr_array(
                ((shares * weight).T.ravel(), columns, 4 * np.arange(len(z) + 1)),
                shape=(len(z), columns.max(initial=0) + 1),
            )
            yield Posteriors(*_as_bands(density @ onto_nodes, lowest), share, row)

    def add(self, discs: Discs, windows: DistanceWindows) -> None:
        """Adds Σ weight × sky factor."""
        level, basis, runs = windows.level, lattice.basis(4), self.sorted.runs()
        if level <= FINEST_LEVEL:
            arrays = self._levels
            posteriors = Posteriors(*(arrays[f"{key} {level}"] for key in Posteriors._fields))
            _add(windows, posteriors, basis, runs, discs)
            return
        # Over all distances these would be too large, so each event gets those of its own window.
        for number in range(len(windows.events)):
            own = windows.only(np.array([number]))
            ends = own.first + np.append(-3, own.stops - own.starts + 3)
            z = self._assumed.cosmology.redshift_at(np.exp(ends * splines.step(level)))
            breaks = self._breaks.clip(*z.clip(*self._breaks[[0, -1]]))
            for posteriors in self._shared_out(breaks, range(level, level + 1)):
                _add(own, posteriors, basis, runs, discs)


def _as_bands(matrix: csr_array, lowest: int) -> tuple[Ints, Ints, Singles, Floats]:
    """The first four fields of `Posteriors`, from a matrix whose first column is node `lowest`."""
    unit = matrix.data.max(initial=0) or 1.0
    matrix.data[matrix.data < NEGLIGIBLE * unit] = 0
    matrix.eliminate_zeros()
    matrix.sort_indices()
    counts, columns = np.diff(matrix.indptr), np.append(matrix.indices, 0).astype(np.intp)
    first = columns[matrix.indptr[:-1]]
    starts = np.append(0, np.cumsum((columns[matrix.indptr[1:] - 1] + 1 - first) * (counts > 0)))
    values = np.zeros(starts[-1], np.float32)
    values[matrix.indices + np.repeat(starts[:-1] - first, counts)] = matrix.data / unit
    return first + lowest, starts, values, np.array([unit])


@numba.njit(cache=True, fastmath=True)
def _add(
    windows: DistanceWindows, posteriors: Posteriors, basis: Floats, runs: Runs, discs: Discs
) -> None:
    # Row i is at place i + NODES_PER_MARK, since `collect` leaves out the ends.
    rows = len(posteriors.first)
    marks = np.zeros(rows // NODES_PER_MARK + 3, np.bool_)
    binned = np.zeros(len(marks) * NODES_PER_MARK)
    for number, event in enumerate(windows.events):
        collect(binned, marks, -float(NODES_PER_MARK), 1.0, basis, runs, discs, event)
        sums = np.zeros(windows.stops[number] - windows.starts[number])
        for mark in range(1, len(marks)):
            if not marks[mark]:
                continue
            for row in range((mark - 1) * NODES_PER_MARK, min(mark * NODES_PER_MARK, rows)):
                weight, binned[row + NODES_PER_MARK] = binned[row + NODES_PER_MARK], 0
                if weight == 0:
                    continue
                if posteriors.outlier_share[row]:
                    place = posteriors.outlier_row[row] + NODES_PER_MARK
                    binned[place] += weight * posteriors.outlier_share[row]
                    marks[place // NODES_PER_MARK] = True
                values = posteriors.values[posteriors.starts[row] : posteriors.starts[row + 1]]
                offset = posteriors.first[row] - windows.first[number]
                values, within = values[max(-offset, 0) :], sums[max(offset, 0) :]
                for node in range(min(len(values), len(within))):
                    within[node] += weight * values[node]
            marks[mark] = False
        for node in range(len(sums)):
            # Interpolation weights can be negative, which shows only in the farthest tails.
            windows.nodes[windows.starts[number] + node] += max(sums[node], 0) * posteriors.unit[0]
