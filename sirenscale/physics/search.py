"""`numpy.searchsorted` for many keys in random order, where it spends its time on wrong guesses."""

from collections.abc import Callable

import numpy as np

from sirenscale.physics.arrays import Floats, Ints


def count_below(edges: Floats, keys: Floats, bucket: Callable[[Floats], Ints]) -> Ints:
    """The number of sorted `edges` at or below each key.

    `bucket` is a non-decreasing function that gives most edges a whole number of their own. A
    table of the first edge in each bucket (Chen and Asau's guide table) then settles most keys.
    """
    if len(edges) > max(
        len(keys), 2**12
    ):  # too many for a table; in order, the keys at least share the cache
        order, count = np.argsort(keys), np.empty(len(keys), np.intp)
        count[order] = np.searchsorted(edges, keys[order], side="right")
        return count
    if len(keys) < 2000:
        return np.searchsorted(edges, keys, side="right")
    own = bucket(keys)
    low, high = own.min(), own.max()
    own -= low
    guide = np.cumsum(
        np.bincount(np.clip(bucket(edges) - low + 1, 0, high - low + 1), minlength=high - low + 1)
    )
    edges = np.append(edges, np.inf)
    count = guide.take(own)
    count += edges.take(count) <= keys
    unsettled = np.flatnonzero(edges.take(count) <= keys)
    count[unsettled] = np.searchsorted(edges, keys[unsettled], side="right")
    return count


def evenly(values: Floats, per_unit: int) -> Ints:
    return (values * per_unit).astype(np.intp)


def logarithmically(values: Floats, floor: float) -> Ints:
    """2,048 buckets to a factor of two, read from the leading bits of each number."""
    return np.maximum(values, floor).view(np.intp) >> 41
