"""A faster `numpy.searchsorted` for many keys in random order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Search:
    """Finds the places of keys among the sorted `edges`.

    `bucket` is a non-decreasing function that gives most edges a small whole number of their own.
    A table of the first edge in each bucket (Chen and Asau's guide table) then settles most keys.
    """

    edges: Floats
    bucket: Callable[[Floats], Ints]

    @cached_property
    def _guide(self) -> tuple[Ints, Floats]:
        """The number of edges before each bucket, and the edges with a last one that stops all."""
        buckets = self.bucket(self.edges)
        before = np.arange(len(buckets) + 1).repeat(
            np.diff(buckets, prepend=-1, append=buckets[-1] + 1)
        )
        return before, np.append(self.edges, np.inf)

    def count_below(self, keys: Floats) -> Ints:
        """The number of edges at or below each key."""
        if len(self.edges) > max(8 * len(keys), 2**13):
            # A table would take longer to build than it saves. Sorted keys are faster to find.
            order, count = np.argsort(keys), np.empty(len(keys), np.intp)
            count[order] = self.edges.searchsorted(keys[order], "right")
            return count
        if len(keys) < 1000 or not len(self.edges):
            return self.edges.searchsorted(keys, "right")
        before, edges = self._guide
        count = before.take(self.bucket(keys), mode="clip")
        count += edges.take(count) <= keys
        unsettled = np.flatnonzero(edges.take(count) <= keys)
        count[unsettled] = edges.searchsorted(keys[unsettled], "right")
        return count


def evenly(values: Floats, per_unit: int) -> Ints:
    return (values * per_unit).astype(np.intp)


def logarithmically(values: Floats, floor: float) -> Ints:
    """1,024 buckets to a factor of two above `floor`, read from the leading bits of each number."""
    return (np.maximum(values, floor).view(np.intp) - np.float64(floor).view(np.intp)) >> 42
