"""Detected events, and their histogram in ln distance."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import Floats, Ints, batches, group_by

_SMALLEST_DISTANCE = 1e-12  # Mpc; nearer to zero, an event's likelihood no longer changes
_NEGATIVE = 2**40  # sets the nodes of negative distances apart from the others


@dataclass(frozen=True)
class Histogram:
    """Events shared out among nodes at ±exp(step × integer), with cubic interpolation weights.

    A sum over events of any smooth function is then `weight` times its values at the nodes. The
    rows are (realization, threshold, n_gw).
    """

    nodes: Ints
    weight: Floats | csr_array
    #: The number of events, (realization, threshold, n_gw).
    count: Floats

    def products(self, H0_nodes: Ints, step: float) -> tuple[Floats, Ints]:
        """All products of a node's distance and an H0, and where each node's products start.

        The values H0 = exp(step × H0_nodes) have the same step as the distances. So neighbouring
        nodes share all their products but one, and the products form a Toeplitz matrix.
        """
        negative = self.nodes > _NEGATIVE // 2
        values: list[Floats] = []
        starts = []
        for sign, nodes in ((1, self.nodes[~negative]), (-1, self.nodes[negative] - _NEGATIVE)):
            if len(nodes):
                covered, start = lattice.compact(nodes + H0_nodes[0], len(H0_nodes))
                starts.append(start + sum(map(len, values)))
                values.append(sign * np.exp(step * covered))
        return np.concatenate(values), np.concatenate(starts)

    def rows(self, realizations: slice) -> Floats | csr_array:
        start, stop, _ = realizations.indices(len(self.count))
        if stop - start == len(self.count):
            return self.weight
        return self.weight[start * self.count[0].size : stop * self.count[0].size]

    def dense(self, realizations: slice) -> Floats:
        weight = self.rows(realizations)
        return weight if isinstance(weight, np.ndarray) else np.asarray(weight.toarray())


@dataclass(eq=False)
class DistanceEvents:
    """Observed distances `dl` in Mpc, with the shape (realization, threshold, event)."""

    dl: Floats
    #: The line of sight that each came from, as a position in a list of catalogues.
    los: Ints
    realizations: Ints
    thresholds: Floats
    #: The numbers of events, in increasing order. A posterior takes so many of the first events.
    n_gw: Ints
    #: For bright sirens, the redshifts of their hosts.
    z_host: Floats | None = None
    _histograms: dict[float, dict[int, Histogram]] = field(default_factory=dict, init=False)

    @classmethod
    def single(cls, dl: Floats, threshold: float) -> Self:
        """The events of one posterior, on one line of sight."""
        los, first = np.zeros((1, 1, len(dl)), np.intp), np.zeros(1, np.intp)
        return cls(dl[None, None], los, first, np.array([threshold]), np.array([len(dl)]))

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the posteriors: (realization, threshold, n_gw)."""
        return len(self.realizations), len(self.thresholds), len(self.n_gw)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, **self._events_at(rows), realizations=self.realizations[rows])

    def by_threshold(self) -> Iterator[Self]:
        for one in batches(len(self.thresholds), 1):
            yield replace(self, **self._events_at(np.s_[:, one]), thresholds=self.thresholds[one])

    def _events_at(self, index: Any) -> dict[str, Any]:
        z_host = None if self.z_host is None else self.z_host[index]
        return {"dl": self.dl[index], "los": self.los[index], "z_host": z_host}

    def histograms(self, step: float) -> dict[int, Histogram]:
        """A histogram for each line of sight that has events. All analyses share them."""
        if step not in self._histograms:
            shell = np.searchsorted(self.n_gw, np.arange(self.dl.shape[-1]), side="right")
            row = np.add.outer(np.arange(0, prod(self.shape), len(self.n_gw)), shell).ravel()
            self._histograms[step] = {
                los: self._histogram(self.dl.ravel()[mine], row[mine], step)
                for los, mine in group_by(self.los).items()
            }
        return self._histograms[step]

    def _histogram(self, dl: Floats, row: Ints, step: float) -> Histogram:
        # Single precision moves an event by less than a millionth of its distance.
        size = np.abs(dl.astype(np.float32)).clip(_SMALLEST_DISTANCE, 1e30)
        position = np.divide(np.log(size), step, dtype=float)
        first = lattice.first_node(position)
        low, span = first.min(), np.ptp(first) + 4
        first[dl < 0] += span
        nodes, column = lattice.compact(first, 4)
        nodes[nodes >= low + span] += _NEGATIVE - span

        shape = prod(self.shape), len(nodes)
        # In timings, a sparse matrix was faster below one event in 40 of its elements.
        add_up = _sparse if 40 * len(dl) < prod(shape) else _dense
        weight = add_up(row, column, position, shape, len(self.n_gw))
        count = np.diff(row.searchsorted(np.arange(shape[0] + 1))).reshape(self.shape)
        return Histogram(nodes, weight, count.cumsum(axis=-1, dtype=float))


def _dense(
    row: Ints, column: Ints, position: Floats, shape: tuple[int, int], shells: int
) -> Floats:
    """Adds each event to four nodes from its `column`, in its `row` and those of larger n_gw.

    `shells` is the number of values of n_gw.
    """
    flat = np.zeros(prod(shape))
    for events in batches(len(row), 2**13):
        index = row[events] * shape[1] + column[events]
        for node, shares in enumerate(lattice.weights(position[events])):
            np.add.at(flat[node:], index, shares)
    nested = flat.reshape(-1, shells, shape[1])
    for shell in range(1, shells):
        nested[:, shell] += nested[:, shell - 1]
    return flat.reshape(shape)


def _sparse(
    row: Ints, column: Ints, position: Floats, shape: tuple[int, int], shells: int
) -> csr_array:
    """The same as `_dense`, as a sparse matrix."""
    later = shells - row % shells
    event = np.repeat(np.arange(len(row)), later)
    row = row[event] + np.arange(len(event)) - np.repeat(np.cumsum(later) - later, later)
    index = np.repeat(row, 4), np.add.outer(column[event], np.arange(4)).ravel()
    return csr_array((lattice.weights(position).T[event].ravel(), index), shape=shape)
