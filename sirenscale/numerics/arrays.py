"""Names for the array types, and working through arrays in batches."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
#: In single or double precision.
AnyFloats = NDArray[np.floating]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

#: So many numbers, with a few intermediate results, fit into a processor's second-level cache.
CACHE_BATCH = 2**14


def batches(total: int, length: int) -> Iterator[slice]:
    """Slices of at most `length` that cover `total` items, in order."""
    return (slice(start, min(start + length, total)) for start in range(0, total, length))


def apply_in_batches(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    """`function(values)`, several times faster on millions of values as it stays in the cache."""
    result = np.empty(len(values))
    for batch in batches(len(values), CACHE_BATCH):
        result[batch] = function(values[batch])
    return result


def reuse_freed_memory() -> None:
    """Makes the C library keep freed memory for NumPy's next arrays.

    glibc does so for arrays up to the size of the largest that it has freed, to at most 32 MiB.
    Otherwise each batch would have to ask the operating system for all its memory again.
    """
    np.empty(2**25 - 2**16, np.uint8)


def group_by(labels: Ints) -> dict[int, Ints | slice]:
    """For each whole number in `labels`, the places where it stands in the flattened array."""
    if not any(labels.strides) or not labels.any():
        return {0: slice(None)}
    order = np.argsort(labels.ravel().astype(np.min_scalar_type(labels.max())), kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(labels.ravel()))[:-1])
    return {number: part for number, part in enumerate(parts) if len(part)}
